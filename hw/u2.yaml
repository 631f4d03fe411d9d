# A U.2 NVMe drive on a Quarch HD or HD Plus, over the network. Wiring: u2.md
version: 1
name: U.2 bench
meter:
  url: quarch+tcp://192.0.2.10  # your module's address
rails:
  12V: {}
  3V3: {}  # the auxiliary rail
limits:  # from your drive's data sheet, with room for its start-up
  power: 35W
  current: {3V3: 500mA}
targets:
  drive: {file: /mnt/dut/powerrig.bin, size: 64GiB}

# A PCIe add-in card on a Quarch HD or HD Plus, through a riser fixture. Wiring: add-in-card.md
version: 1
name: add-in card bench
meter:
  url: quarch+tcp://192.0.2.10  # your module's address
rails:
  12V: {min: 11.04V, max: 12.96V}
  3V3: {min: 3.003V, max: 3.597V}
limits:  # what a slot may give
  current: {12V: 5.5A, 3V3: 3A}
  over: 10ms
targets:
  drive: {file: /mnt/dut/powerrig.bin, size: 64GiB}

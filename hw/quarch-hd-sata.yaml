# A 2.5" SATA drive on a Quarch HD module, with a test file on its mounted filesystem.
version: 1
name: SATA bench
meter:
  url: quarch+tcp://192.0.2.10   # your module's address
rails:
  5V: {min: 4.75V, max: 5.25V}
targets:
  drive:
    file: /mnt/dut/powerrig.bin  # made and filled on first use
    size: 8GiB

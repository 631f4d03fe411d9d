# A 2.5" SATA drive on a Quarch XLC, through QIS. Wiring: sata.md
version: 1
name: SATA bench
meter:
  url: quarch+qis://127.0.0.1/USB::QTL1824-03-161  # `rig qis` lists yours
rails:
  5V: {min: 4.75V, max: 5.25V}
limits: {power: 15W}  # from your drive's data sheet, with room for its start-up
targets:
  drive: {file: /mnt/dut/powerrig.bin, size: 8GiB}  # made and filled on first use

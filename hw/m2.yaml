# An M.2 drive on a Quarch HD, with its sideband lines on a logic analyser. Wiring: m2.md
version: 1
name: M.2 bench
meter:
  url: quarch+tcp://192.0.2.10  # your module's address
rails:
  3V3: {min: 3.135V, max: 3.465V}
limits: {power: 15W}  # from your drive's data sheet, with room for its start-up
logic:  # optional
  url: sigrok://fx2lafw
  rate: 250kHz
  lines: {"CLKREQ#": D0, "PERST#": D1, DEVSLP: D2}
targets:
  drive: {file: /mnt/dut/powerrig.bin, size: 16GiB}

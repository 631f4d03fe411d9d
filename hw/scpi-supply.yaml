# A drive on two outputs of a SCPI supply. Wiring: other-meters.md
version: 1
name: SCPI bench
meter:
  url: visa://TCPIP::192.0.2.5::INSTR  # your supply's VISA resource
rails:
  12V: {channel: 1}
  5V: {channel: 2}
limits: {power: 30W}  # this also arms the supply's own protection, where its profile has one
targets:
  drive: {file: /mnt/dut/powerrig.bin, size: 8GiB}

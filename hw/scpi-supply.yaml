# A drive on two outputs of a SCPI supply. Wiring: other-meters.md
version: 1
name: SCPI bench
meter:
  url: visa://TCPIP::192.0.2.5::INSTR  # your supply's VISA resource
rails:
  12V: {channel: 1}
  5V: {channel: 2}
limits: {power: 30W}  # set the supply's own current limits too: they are far faster
targets:
  drive: {file: /mnt/dut/powerrig.bin, size: 8GiB}

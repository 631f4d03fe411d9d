# A 5 V drive measured across a shunt by a sigrok device. Wiring: other-meters.md
version: 1
name: shunt bench
meter:
  url: sigrok://fx2lafw  # one with an analog input. `sigrok-cli --scan` names yours
  rate: 100kHz
rails:
  5V:
    current: {channel: A0, shunt: 20mohm, scale: 0.01, range: 9.9}  # behind a gain of 100
    # voltage: {channel: A1}  # if it has a second input
targets:
  drive: {file: /mnt/dut/powerrig.bin, size: 8GiB}

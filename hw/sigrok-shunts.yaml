# A 5 V drive measured across a shunt by a sigrok device. Wiring: other-meters.md
version: 1
name: shunt bench
meter:
  url: sigrok://hantek-6xxx  # `sigrok-cli --scan` names yours
  rate: 100kHz
rails:
  5V:
    current: {channel: CH1, shunt: 20mohm, scale: 0.02}  # behind an amplifier with a gain of 50
    voltage: {channel: CH2}
targets:
  drive: {file: /mnt/dut/powerrig.bin, size: 8GiB}

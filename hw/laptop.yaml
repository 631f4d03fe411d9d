# A drive in a laptop, on a Quarch PAM that measures the laptop's own rails. Wiring: laptop.md
# It has no `limits`, as cutting a laptop's drive crashes it.
version: 1
name: laptop bench
meter:
  url: quarch+qis://127.0.0.1/USB::QTL2312-01-001  # `rig qis` lists yours
rails: [3V3]
# host: ssh://root@laptop  # with the PAM and powerrig on another computer
targets:
  drive: {device: /dev/disk/by-id/nvme-EXAMPLE_S4EV0001, serial: "S4EV0001"}

version: 1
name: power-caps
description: Any suite under each NVMe power cap, with the change from the first.
simulation: {profile: enterprise-nvme}
keep: ${keep}
temperature_every: 0s
parameters:
  scale: full
  suite: corners  # its own parameters are set like suite.duration=30s
  caps: [PS0, PS1]  # or in watts: 25W,10W
  keep: 125ms
scales:
  quick: {keep: full}
steps:
  - suite: ${suite}
    with: {scale: "${scale}"}
    matrix: {power_cap: "${caps}"}
    summary: change

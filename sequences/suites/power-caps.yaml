version: 1
name: power-caps
description: Any suite under each NVMe power cap, with the change from the first.
simulation: {profile: enterprise-nvme}
keep: ${keep}
temperature_every: 0s
parameters:
  scale: full
  suite: corners
  caps: [PS0, PS1]
  keep: 125ms
help:
  scale: Use full for figures to publish, and quick for a rehearsal of seconds a point.
  suite: The suite to run under each cap. Set its own parameters like suite.duration=30s.
  caps: The power caps, as states like PS0,PS1 or in watts like 25W,10W.
  keep: The finest detail of the trace that stays on disk. It is full, 1ms or 125ms.
scales:
  quick: {keep: full}
steps:
  - suite: ${suite}
    with: {scale: "${scale}"}
    matrix: {power_cap: "${caps}"}
    summary: change

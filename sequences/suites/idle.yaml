version: 1
name: idle
description: Every idle condition that the drive and its host have, with wake latency. Only reads.
parameters:
  scale: full
  duration: 60s
  settle_limit: 5min
  wakes: 15
scales:
  quick: {duration: 3s, settle_limit: 20s, wakes: 5}
defaults:
  duration: ${duration}
  settle_limit: ${settle_limit}
steps:
  - idle: {condition: active}
  - idle:
      wakes: ${wakes}
    matrix:
      condition: [partial, slumber, devsleep, apst, apst-l1, apst-l1.2]

version: 1
name: idle
description: Every idle condition that the drive and its host have, with wake latency. Only reads.
parameters:
  scale: full
  duration: 60s
  settle_limit: 5min
  wakes: 15
help:
  scale: Use full for figures to publish, and quick for a rehearsal of seconds a point.
  duration: How long each idle condition is measured.
  settle_limit: The longest wait for the power to settle before each measurement.
  wakes: How many reads time the wake-up from each sleep state. It is 0, or 3 or more.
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

version: 1
name: datasheet
description: Idle, read and write power against the rated figures. Overwrites the target.
simulation:
  profile: enterprise-nvme
  parameters: {rated_idle: 5.6W, rated_read: 9W, rated_write: 9.5W}
keep: ${keep}
parameters:
  scale: full
  rated_idle:
  rated_read:
  rated_write:
  tolerance: 5%
  idle_condition:
  duration: 60s
  queue_depth: 32
  span:
  engine: auto
  keep: 125ms
help:
  scale: Use full for figures to publish, and quick for a rehearsal of seconds a point.
  rated_idle: The data sheet's idle power, like 5W. Empty sets no limit.
  rated_read: The data sheet's power while reading. Empty sets no limit.
  rated_write: The data sheet's power while writing. Empty sets no limit.
  tolerance: A figure this far over its rating is marginal, and does not fail.
  idle_condition: The power saving for the idle test, like slumber. Empty leaves it as it is.
  duration: How long each point is measured.
  queue_depth: How many I/Os are under way at once.
  span: How much of the target to use, from its start, like 64GiB. Empty is all of it.
  engine: What sends the I/O. It is fio, builtin, or auto for fio where it is installed.
  keep: The finest detail of the trace that stays on disk. It is full, 1ms or 125ms.
scales:
  quick: {duration: 2s, queue_depth: 8, span: 32MiB, keep: full}
defaults:
  duration: ${duration}
  queue_depth: ${queue_depth}
  span: ${span}
  engine: ${engine}
steps:
  - idle: {condition: "${idle_condition}"}
    limits:
      mean_power: {max: "${rated_idle}", tolerance: "${tolerance}", claim: idle_power}
  - precondition: {pattern: sequential, passes: 1}
  - steps:
      - workload: {pattern: sequential, block_size: 128k, read: 100%}
      - workload: {pattern: random, block_size: 4k, read: 100%}
    limits:
      mean_power: {max: "${rated_read}", tolerance: "${tolerance}", claim: active_power}
  - steps:
      - workload: {pattern: sequential, block_size: 128k, read: 0%}
      - workload: {pattern: random, block_size: 4k, read: 0%}
    limits:
      mean_power: {max: "${rated_write}", tolerance: "${tolerance}", claim: active_power}

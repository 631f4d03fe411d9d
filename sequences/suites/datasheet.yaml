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
  tolerance: 5%  # so far over a rating is marginal
  idle_condition:
  duration: 60s
  queue_depth: 32
  span:
  engine: auto
  keep: 125ms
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
      mean_power: {max: "${rated_idle}", tolerance: "${tolerance}"}
  - precondition: {pattern: sequential, passes: 1}
  - steps:
      - workload: {pattern: sequential, block_size: 128k, read: 100%}
      - workload: {pattern: random, block_size: 4k, read: 100%}
    limits:
      mean_power: {max: "${rated_read}", tolerance: "${tolerance}"}
  - steps:
      - workload: {pattern: sequential, block_size: 128k, read: 0%}
      - workload: {pattern: random, block_size: 4k, read: 0%}
    limits:
      mean_power: {max: "${rated_write}", tolerance: "${tolerance}"}

version: 1
name: ocp-power
description: OCP's idle test and five loads, in every working power state. Overwrites the target.
simulation:
  profile: enterprise-nvme
  parameters: {idle_limit: 6W}
keep: ${keep}
parameters:
  scale: full
  duration: 15min
  average_limit: declared
  peak_limit:
  idle_limit: 5W
  idle_duration: 30s
  power_cap:
  span:
  depth: 128
  io_engine:
  engine: auto
  keep: 125ms
help:
  scale: Use full for figures to publish, and quick for a rehearsal of seconds a point.
  duration: How long each load is measured.
  average_limit: The limit on the highest 1 s mean, in watts or `declared` for the drive's own.
  peak_limit: The limit on the 100 µs peak, from the data sheet. Empty sets no limit.
  idle_limit: The limit on the mean idle power. Up to 5% over is marginal. Empty sets no limit.
  idle_duration: How long the idle power is measured.
  power_cap: The only power state to test, like 20W or PS1. Empty tests every working state.
  span: How much of the target to use, from its start, like 64GiB. Empty is all of it.
  depth: How many I/Os are under way at once, over all threads.
  io_engine: How a depth is made. Empty uses threads, and io_uring or libaio uses a queue.
  engine: What sends the I/O. It is fio, builtin, or auto for fio where it is installed.
  keep: The finest detail of the trace that stays on disk. It is full, 1ms or 125ms.
scales:
  quick: {duration: 3s, idle_duration: 2s, span: 32MiB, depth: 16, keep: full}
defaults:
  duration: ${duration}
  span: ${span}
  depth: ${depth}
  power_cap: ${power_cap}
  io_engine: ${io_engine}
  engine: ${engine}
steps:
  - idle: {duration: "${idle_duration}"}
    each_power_state: true
    limits:
      mean_power: {max: "${idle_limit}", tolerance: 5%}
  - precondition: {pattern: sequential}
  - each_power_state: true
    limits: &limits
      peak_1s: {max: "${average_limit}", marginal: 5%}
      peak_100us: {max: "${peak_limit}", marginal: 5%}
    steps:
      - workload: {pattern: sequential, block_size: 128k}
        matrix: {read: [100%, 0%]}
      - workload: {pattern: random, block_size: 4k, read: 100%}
  - precondition: {pattern: random}
  - each_power_state: true
    limits: *limits
    steps:
      - workload: {pattern: random, block_size: 4k}
        matrix: {read: [0%, 70%]}

version: 1
name: ocp-power
description: The 100 µs peak and the highest 1 s mean under OCP's loads, against the drive's limits.
simulation: {profile: enterprise-nvme}
keep: ${keep}
parameters:
  scale: full
  duration: 15min
  average_limit: declared
  peak_limit:  # from the data sheet. What a drive declares is a sustained power
  idle_limit:
  idle_duration: 60s
  power_cap:
  span:
  depth: 128
  io_engine:
  engine: auto
  keep: 125ms
scales:
  quick: {duration: 4s, idle_duration: 2s, span: 32MiB, depth: 16, keep: full}
defaults:
  duration: ${duration}
  span: ${span}
  depth: ${depth}
  power_cap: ${power_cap}
  io_engine: ${io_engine}
  engine: ${engine}
steps:
  - idle: {duration: "${idle_duration}"}
    limits:
      mean_power: {max: "${idle_limit}"}
  - precondition: {pattern: sequential}
  - workload: {pattern: sequential, block_size: 128k}
    matrix: {read: [100%, 0%]}
    limits: &limits
      peak_1s: {max: "${average_limit}", marginal: 5%}
      peak_100us: {max: "${peak_limit}", marginal: 5%}
  - workload: {pattern: random, block_size: 4k, read: 100%}
    limits: *limits
  - precondition: {pattern: random}
  - workload: {pattern: random, block_size: 4k}
    matrix: {read: [0%, 70%]}
    limits: *limits

version: 1
name: claims
description: Holds an NVMe drive to what it declares for each power state. Overwrites the target.
simulation:
  profile: honest-nvme
  parameters: {span: 16MiB}
keep: ${keep}
temperature_every: ${read_every}
parameters:
  scale: full
  duration: 60s
  latency_duration: 20s
  idle_duration: 30s
  idle_tolerance: 10%
  wakes: 15
  shortened: false
  read_every: 5s
  span: 16GiB
  queue_depth: 32
  engine: auto
  keep: 125ms
help:
  scale: Use full for figures to publish, and quick for a rehearsal of seconds a point.
  duration: How long each heavy load is measured, in each power state.
  latency_duration: How long each load of lone I/Os is measured.
  idle_duration: How long each power state is left idle. NVMe's claim is about 30 s.
  idle_tolerance: How far the idle power may be above the typical figure that the drive declares.
  wakes: How many exits are timed from each sleep state.
  shortened: Whether the load that each state names for its active power is cut short.
  read_every: How often the drive's own meter and its temperature are read under load.
  span: How much of the target is filled and used, from its start.
  queue_depth: How many I/Os are under way at once in the heavy loads.
  engine: What sends the I/O. It is fio, builtin, or auto for fio where it is installed.
  keep: The finest detail of the trace that stays on disk. It is full, 1ms or 125ms.
scales:
  quick:
    duration: 3500ms
    latency_duration: 1500ms
    idle_duration: 2s
    shortened: true
    read_every: 400ms
    span: 16MiB
    queue_depth: 4
    keep: full
defaults:
  condition: active
  span: ${span}
  engine: ${engine}
steps:
  - claims: {idle_tolerance: "${idle_tolerance}"}
    steps:
      - idle: {duration: "${idle_duration}"}
        each_power_state: true
      - sleep_states: {duration: "${idle_duration}", wakes: "${wakes}"}
      - precondition: {pattern: sequential, passes: 1}
      - each_power_state: true
        steps:
          - workload: {pattern: random, block_size: 4k, duration: "${latency_duration}"}
            matrix: {read: [100%, 0%]}
          - workload:
              {pattern: sequential, block_size: 128k, queue_depth: "${queue_depth}", duration: "${duration}"}
            matrix: {read: [100%, 0%]}
          - declared_load: {shortened: "${shortened}"}

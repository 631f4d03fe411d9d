version: 1
name: review
description: All that a client drive's power review needs, in under an hour. Overwrites the target.
simulation:
  profile: client-nvme
  parameters: {span: 64MiB, copy_size: 32MiB}
keep: ${keep}
reconnects: 3
parameters:
  scale: full
  span: 32GiB
  duration: 30s
  idle_duration: 60s
  wakes: 15
  speeds: [50 MB/s, 500 MB/s, 2000 MB/s]
  copy_size: 10GB
  quiet: 30s
  heat_duration: 10min
  day_length: 8h
  day_wakeups: 2000
  day_copied: 20GB
  engine: auto
  keep: 125ms
help:
  scale: Use full for figures to publish, and quick for a rehearsal of seconds a point.
  span: How much of the target is filled and used, from its start.
  duration: How long each load is measured.
  idle_duration: How long each idle condition is measured.
  wakes: How many reads time the wake-up from each of a laptop's sleep states.
  speeds: The fixed speeds at which reads and writes are measured.
  copy_size: How much the fixed job copies. The span must hold twice as much.
  quiet: How long the drive must rest before the copy counts as done.
  heat_duration: How long the drive writes flat out, to see whether it throttles.
  day_length: The length of a laptop's day.
  day_wakeups: How often the drive is woken in that day.
  day_copied: How much is copied in that day.
  engine: What sends the I/O. It is fio, builtin, or auto for fio where it is installed.
  keep: The finest detail of the trace that stays on disk. It is full, 1ms or 125ms.
scales:
  quick:
    span: 64MiB
    duration: 1200ms
    idle_duration: 3s
    wakes: 5
    copy_size: 32MiB
    quiet: 1s
    heat_duration: 6s
    keep: full
defaults:
  span: ${span}
  engine: ${engine}
steps:
  - summary: highest_power
    day: {length: "${day_length}", wakeups: "${day_wakeups}", copied: "${day_copied}"}
    steps:
      - part: idle
        defaults: {duration: "${idle_duration}"}
        steps:
          - idle: {}
            matrix: {condition: [active, apst]}
          - idle: {wakes: "${wakes}"}
            matrix: {condition: [slumber, devsleep, apst-l1.2]}

      - precondition: {pattern: sequential, passes: 1}
      - copy: {size: "${copy_size}", quiet: "${quiet}", condition: active}
        part: copy

      - part: loads
        summary: typical_load
        sweep: depths
        defaults: {duration: "${duration}"}
        steps:
          - workload: {pattern: random, block_size: 4k}
            matrix: {read: [100%, 0%], queue_depth: [1, 2, 4, 32]}
          - workload: {pattern: sequential, block_size: 128k}
            matrix: {read: [100%, 0%], queue_depth: [1, 2, 4, 32]}

      - part: speeds
        sweep: speeds
        workload: {pattern: sequential, block_size: 128k, queue_depth: 8, duration: "${duration}"}
        matrix: {read: [100%, 0%], rate: "${speeds}"}

      - part: heat
        tag: sustained
        summary: heat
        workload:
          {pattern: sequential, block_size: 128k, read: 0%, queue_depth: 8, duration: "${heat_duration}"}

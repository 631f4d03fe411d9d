version: 1
name: margining
description: A workload at each supply voltage, with the change from the first. Overwrites the target.
keep: ${keep}
parameters:
  scale: full
  margins: [0%, -5%, +5%]
  pattern: random
  block_size: 4k
  read: 70%
  queue_depth: 32
  duration: 60s
  span:
  engine: auto
  keep: 125ms
help:
  scale: Use full for figures to publish, and quick for a rehearsal of seconds a point.
  margins: How far the supply is set off its nominal voltages, with a test at each.
  pattern: The workload's pattern, random or sequential.
  block_size: The size of each I/O.
  read: The share of reads. The rest are writes.
  queue_depth: How many I/Os are under way at once.
  duration: How long each point is measured.
  span: How much of the target to use, from its start, like 64GiB. Empty is all of it.
  engine: What sends the I/O. It is fio, builtin, or auto for fio where it is installed.
  keep: The finest detail of the trace that stays on disk. It is full, 1ms or 125ms.
scales:
  quick: {duration: 2s, queue_depth: 8, span: 32MiB, keep: full}
defaults:
  span: ${span}
  engine: ${engine}
steps:
  - precondition: {pattern: "${pattern}"}
  - matrix: {margin: "${margins}"}
    summary: change
    steps:
      - supply: {margin: "${margin}"}
      - tag: margin ${margin}
        workload:
          pattern: ${pattern}
          block_size: ${block_size}
          read: ${read}
          queue_depth: ${queue_depth}
          duration: ${duration}

version: 1
name: corners
description: Idle, then random and sequential reads and writes, on any bench. Overwrites the target.
keep: ${keep}
parameters:
  scale: full
  duration: 60s
  queue_depth: 32
  span:
  engine: auto
  keep: 125ms
help:
  scale: Use full for figures to publish, and quick for a rehearsal of seconds a point.
  duration: How long each point is measured.
  queue_depth: How many I/Os are under way at once.
  span: How much of the target to use, from its start, like 64GiB. Empty is all of it.
  engine: What sends the I/O. It is fio, builtin, or auto for fio where it is installed.
  keep: The finest detail of the trace that stays on disk. It is full, 1ms or 125ms.
scales:
  quick: {duration: 2s, span: 64MiB, keep: full}
defaults:
  duration: ${duration}
  queue_depth: ${queue_depth}
  span: ${span}
  engine: ${engine}
steps:
  - idle: {}
  - precondition: {pattern: sequential, passes: 1}
  - workload: {pattern: random, block_size: 4k, read: 100%}
  - workload: {pattern: sequential, block_size: 128k, read: 100%}
  - workload: {pattern: sequential, block_size: 128k, read: 0%}
  - workload: {pattern: random, block_size: 4k, read: 0%}

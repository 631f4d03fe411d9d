version: 1
name: corners
description: Idle, then random and sequential reads and writes, on any bench. Overwrites the target.
parameters:
  duration: 10s
  queue_depth: 32
  engine: auto
steps:
  - name: idle
    idle:
      duration: ${duration}
  - name: 4k random read QD${queue_depth}
    workload:
      pattern: random
      block_size: 4k
      read: 100%
      queue_depth: ${queue_depth}
      duration: ${duration}
      engine: ${engine}
  - name: 128k sequential read QD${queue_depth}
    workload:
      pattern: sequential
      block_size: 128k
      read: 100%
      queue_depth: ${queue_depth}
      duration: ${duration}
      engine: ${engine}
  - name: 128k sequential write QD${queue_depth}
    workload:
      pattern: sequential
      block_size: 128k
      read: 0%
      queue_depth: ${queue_depth}
      duration: ${duration}
      engine: ${engine}
  - name: 4k random write QD${queue_depth}
    workload:
      pattern: random
      block_size: 4k
      read: 0%
      queue_depth: ${queue_depth}
      duration: ${duration}
      engine: ${engine}

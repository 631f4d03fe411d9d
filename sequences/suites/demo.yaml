version: 1
name: demo
description: Idle, slumber and the four corners of the simulated client drive.
parameters:
  duration: 2s
  engine: auto
steps:
  - name: active idle
    idle:
      condition: active
      settle: 200ms
      duration: ${duration}
  - name: slumber
    idle:
      condition: slumber
      settle: 300ms
      settle_limit: 30s
      duration: ${duration}
  - name: 4k random read
    workload:
      pattern: random
      block_size: 4k
      read: 100%
      duration: ${duration}
      engine: ${engine}
  - name: 4k random write
    workload:
      pattern: random
      block_size: 4k
      read: 0%
      duration: ${duration}
      engine: ${engine}
  - name: 128k sequential read
    workload:
      pattern: sequential
      block_size: 128k
      read: 100%
      duration: ${duration}
      engine: ${engine}
  - name: 128k sequential write
    workload:
      pattern: sequential
      block_size: 128k
      read: 0%
      duration: ${duration}
      engine: ${engine}

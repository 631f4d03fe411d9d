version: 1
name: demo
description: Idle, slumber and the four corners of the simulated client drive.
parameters:
  duration: 2s
  engine: auto
help:
  duration: How long each point is measured.
  engine: What sends the I/O. It is fio, builtin, or auto for fio where it is installed.
defaults:
  duration: ${duration}
  engine: ${engine}
steps:
  - name: active idle
    idle: {condition: active, settle: 200ms}
  - name: slumber
    idle: {condition: slumber, settle: 300ms, settle_limit: 30s}
  - name: 4k random read
    workload: {pattern: random, block_size: 4k, read: 100%}
  - name: 4k random write
    workload: {pattern: random, block_size: 4k, read: 0%}
  - name: 128k sequential read
    workload: {pattern: sequential, block_size: 128k, read: 100%}
  - name: 128k sequential write
    workload: {pattern: sequential, block_size: 128k, read: 0%}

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

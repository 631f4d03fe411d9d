version: 1
name: io-energy
description: The energy of one read or write, by size, from each idle condition. Overwrites the target.
keep: ${keep}
parameters:
  scale: full
  conditions: [active, partial, slumber, devsleep, apst, apst-l1, apst-l1.2]
  block_sizes: [4k, 128k, 1M]
  count: 50
  span: 64MiB
  keep: 125ms
help:
  scale: Use full for figures to publish, and quick for a rehearsal of seconds a point.
  conditions: The idle conditions that the I/Os start from. Those that the drive lacks are left out.
  block_sizes: The sizes of the I/Os.
  count: How many I/Os are averaged for each point.
  span: How much of the target is filled and used, from its start.
  keep: The finest detail of the trace that stays on disk. It is full, 1ms or 125ms.
scales:
  quick: {conditions: [active, slumber, apst-l1.2], block_sizes: [4k, 128k], count: 9, span: 8MiB, keep: full}
defaults:
  span: ${span}
  count: ${count}
setup:
  - precondition: {pattern: sequential, passes: 1}
steps:
  - single_ios: {}
    matrix:
      operation: [read, write]
      condition: ${conditions}
      block_size: ${block_sizes}

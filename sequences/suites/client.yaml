version: 1
name: client
description: A client SSD review, from the four corners to the write cache. Erases the drive.
simulation:
  profile: client-nvme
  parameters: {random_span: 32MiB}
keep: ${keep}
wear: true
reconnects: 3
parameters:
  scale: full
  span:
  random_span: 8GB
  random_duration: 3min
  duration: 60s
  depths: [1, 3, 32]
  block_sizes: [512, 1k, 2k, 4k, 8k, 16k, 32k, 64k, 128k, 256k, 512k, 1M]
  consistency_duration: 2000s
  spares: [0%, 25%]
  torture_duration: 30min
  fill_depth: 32
  trace:
  longest_gap:
  wrap: false
  unfreeze: false
  engine: auto
  keep: 125ms
help:
  scale: Use full for figures to publish, and quick for a rehearsal of seconds a point.
  span: How much of the target to use, from its start, like 64GiB. Empty is all of it.
  random_span: The span of the 4k random corners.
  random_duration: How long each 4k random corner is measured.
  duration: How long each point is measured, unless it has a duration below.
  depths: The queue depths of the 4k random corners.
  block_sizes: The block sizes of the sweep at QD1.
  consistency_duration: How long the random writes of the consistency test last.
  spares: The shares of the drive left unused, with a consistency test for each.
  torture_duration: How long the random writes before the TRIM last.
  fill_depth: The queue depth of the fill that finds the write cache.
  trace: A fio iolog or a blktrace to replay. Empty leaves the replay out.
  longest_gap: Longer pauses in that trace are cut to this. Empty keeps them as recorded.
  wrap: If true, the trace's offsets beyond the target are folded back into it.
  unfreeze: If true, a frozen SATA drive has its power cycled so that it can be erased.
  engine: What sends the I/O. It is fio, builtin, or auto for fio where it is installed.
  keep: The finest detail of the trace that stays on disk. It is full, 1ms or 125ms.
scales:
  quick:
    span: 128MiB
    random_span: 32MiB
    random_duration: 1s
    duration: 1s
    depths: [1, 32]
    block_sizes: [4k, 1M]
    consistency_duration: 4s
    torture_duration: 2s
    fill_depth: 1
    keep: full
defaults:
  duration: ${duration}
  span: ${span}
  unfreeze: ${unfreeze}
  engine: ${engine}

steps:
  - part: corners
    matrix: {compressible: [0%, 100%]}
    steps:
      - precondition: {pattern: sequential, passes: 1}
      - workload: {pattern: sequential, block_size: 128k}
        matrix: {read: [100%, 0%]}
      - workload:
          pattern: random
          block_size: 4k
          span: ${random_span}
          duration: ${random_duration}
        matrix: {read: [100%, 0%], queue_depth: "${depths}"}

  - part: sizes
    sweep: sizes
    steps:
      - precondition: {pattern: sequential, passes: 1}
      - workload: {pattern: sequential}
        matrix: {read: [100%, 0%], block_size: "${block_sizes}"}

  - part: replay
    steps:
      - precondition: {pattern: sequential, passes: 1}
      - replay: {file: "${trace}", longest_gap: "${longest_gap}", wrap: "${wrap}"}

  - part: cache
    together: true
    steps:
      - erase: {}
      - name: write cache
        tag: cache
        summary: write_cache
        workload: &fill
          pattern: sequential
          block_size: 128k
          read: 0%
          queue_depth: ${fill_depth}
          duration: one pass

  - part: consistency
    together: true
    matrix: {spare: "${spares}"}
    steps:
      - erase: {}
      - precondition: {pattern: sequential, passes: 1}
      - name: consistency
        tag: consistency
        summary: consistency
        workload:
          pattern: random
          block_size: 4k
          read: 0%
          queue_depth: 32
          duration: ${consistency_duration}

  - part: trim
    name: TRIM recovery
    summary: recovery
    steps:
      - erase: {}
      - {name: first fill, tag: fresh, workload: *fill}
      - name: random writes before the TRIM
        tag: torture
        role: support
        workload:
          pattern: random
          block_size: 4k
          read: 0%
          queue_depth: 32
          duration: ${torture_duration}
      - {name: fill before the TRIM, tag: before-trim, workload: *fill}
      - trim: {}
      - {name: fill after the TRIM, tag: after-trim, workload: *fill}

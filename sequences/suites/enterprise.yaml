version: 1
name: enterprise
description: A data-centre SSD review, from QD1 to ACT. Overwrites the target.
simulation:
  profile: enterprise-nvme
  parameters: {act_latency_scale: 32, act_step: 70%, act_lowest: 0.1x}  # it is that much slower
keep: ${keep}
wear: true
reconnects: 3
temperature_every: 0s  # a SMART command can add to the tail latencies
parameters:
  scale: full
  duration: 60s
  span:
  steady_state: false
  block_sizes: [512, 1k, 2k, 4k, 8k, 16k, 32k, 64k, 128k, 256k, 512k, 1M]
  depths: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512]
  io_engine:
  mixed_depths: [32, 128]
  reads: [100%, 95%, 90%, 85%, 80%, 75%, 70%, 65%, 60%, 55%, 50%, 45%, 40%, 35%, 30%, 25%, 20%,
          15%, 10%, 5%, 0%]
  act_start: 150x
  act_step: 5x
  act_lowest: 1x
  act_duration: 1h
  act_latency_scale: 1
  engine: auto
  keep: 125ms
help:
  scale: Use full for figures to publish, and quick for a rehearsal of seconds a point.
  duration: How long each point is measured.
  span: How much of the target to use, from its start, like 64GiB. Empty is all of it.
  steady_state: If true, conditioning goes on until SNIA's rule for a steady state is met.
  block_sizes: The block sizes of the sweep at QD1.
  depths: The queue depths of the sweeps for peak speed.
  io_engine: How a depth is made. Empty uses threads, and io_uring or libaio uses a queue.
  mixed_depths: The queue depths of the sweep over read and write mixes.
  reads: The shares of reads in that sweep.
  act_start: The ACT load that the search starts from.
  act_step: The step between ACT loads, as a multiple like 5x or a share like 50%.
  act_lowest: The lowest ACT load that is tried.
  act_duration: How long each ACT load runs. A true score takes an hour.
  act_latency_scale: A power of two that multiplies ACT's latency limits. A true score takes 1.
  engine: What sends the I/O. It is fio, builtin, or auto for fio where it is installed.
  keep: The finest detail of the trace that stays on disk. It is full, 1ms or 125ms.
scales:
  quick:
    duration: 1s
    span: 32MiB
    block_sizes: [512, 4k, 128k]
    depths: [1, 4, 8, 16, 32]
    mixed_depths: [8, 32]
    reads: [100%, 70%, 0%]
    act_step: 70%
    act_lowest: 0.1x
    act_duration: 1s
    keep: full
defaults:
  duration: ${duration}
  round: ${duration}
  span: ${span}
  steady_state: ${steady_state}
  io_engine: ${io_engine}
  engine: ${engine}

# Each part asks for its own conditioning. In this order, the drive is conditioned only twice.
steps:
  - part: qd1
    steps:
      - precondition: {pattern: sequential}
      - workload: {pattern: random, read: 100%}
        matrix: {block_size: "${block_sizes}"}
        headline: {block_size: 4k}
      - workload: {pattern: sequential}
        matrix: {read: [100%, 0%], block_size: "${block_sizes}"}
        headline: {block_size: 128k}

  - part: peak
    steps:
      - precondition: {pattern: sequential}
      - workload: {pattern: random, block_size: 4k, read: 100%}
        sweep: sweep
        matrix: {depth: "${depths}"}
        summary: knee
      - workload: {pattern: sequential, block_size: 128k}
        sweep: sweep
        matrix: {read: [100%, 0%], depth: "${depths}"}
        summary: knee

  - part: peak
    steps:
      - precondition: {pattern: random}
      - workload: {pattern: random, block_size: 4k, read: 0%}
        sweep: sweep
        matrix: {depth: "${depths}"}
        summary: knee

  - part: mixed
    steps:
      - precondition: {pattern: random}
      - workload: {pattern: random, block_size: 4k}
        sweep: mixed
        matrix: {depth: "${mixed_depths}", read: "${reads}"}
        headline: {read: 70%}

  # After the other 4k writes, as large writes undo some of the conditioning.
  - part: qd1
    steps:
      - precondition: {pattern: random}
      - workload: {pattern: random, read: 0%}
        matrix: {block_size: "${block_sizes}"}
        headline: {block_size: 4k}

  - part: act
    steps:
      - precondition: {pattern: random}
      - act:
          start: ${act_start}
          step: ${act_step}
          lowest: ${act_lowest}
          duration: ${act_duration}
          latency_scale: ${act_latency_scale}

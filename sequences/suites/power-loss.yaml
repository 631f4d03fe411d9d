version: 1
name: power-loss
description: Cuts and dips the power under writes, and checks the data. It can ruin the drive.
simulation: {profile: honest-nvme}
parameters:
  scale: full
  cuts: 20
  dips: [10%, 20%, 30%, 50%, 100%]
  dip_lengths: [100us, 1ms, 10ms, 100ms]
  seed: 1
  writing: 5s
  off: 5s
  return_limit: 2min
  span: 128MiB
  block_size: 4k
  queue_depth: 4
  flush_every: 200
help:
  scale: Use full for figures to publish, and quick for a rehearsal of seconds a point.
  cuts: How often the power is cut. Add only=cuts to leave out the dips.
  dips: How far the rails fall in each brown-out. Add only=dips to leave out the cuts.
  dip_lengths: How long they stay down. Every depth is tried at every length.
  seed: Picks the moment of each cut, and the blocks that are written.
  writing: The longest time for which the drive writes before it loses its power.
  off: How long each cut lasts.
  return_limit: How long to wait for the drive before the run stops.
  span: How much of the drive is written and checked, from its start.
  block_size: The size of each write.
  queue_depth: How many writes are under way at once.
  flush_every: How many writes come between two flushes.
scales:
  quick: {cuts: 5, dips: [10%, 50%], dip_lengths: [500us, 50ms], writing: 1s, off: 500ms, span: 2MiB}
defaults:
  seed: ${seed}
  writing: ${writing}
  off: ${off}
  return_limit: ${return_limit}
  span: ${span}
  block_size: ${block_size}
  queue_depth: ${queue_depth}
  flush_every: ${flush_every}
steps:
  - power_loss: {}
    repeat: ${cuts}
    part: cuts
  - power_loss: {}
    matrix: {dip: "${dips}", dip_length: "${dip_lengths}"}
    part: dips

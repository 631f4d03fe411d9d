# Reads at each queue depth. With no bench, `--set drive=client-nvme` simulates another drive.
name: depths
simulation: {profile: "${drive}"}
parameters: {drive: enterprise-nvme}
steps:
  - workload: {pattern: random, block_size: 4k, read: 100%, duration: 3s}
    matrix: {queue_depth: [1, 2, 4, 8, 16, 32, 64, 128]}
    summary: knee

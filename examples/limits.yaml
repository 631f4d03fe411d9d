# yaml-language-server: $schema=../docs/sequence.schema.json
# rig run examples/limits.yaml --junit power.xml
name: power budget
parameters:
  duration: 2s
  budget: 4W
defaults:
  duration: ${duration}
  span: 16MiB
setup:
  - precondition: {pattern: sequential, passes: 1}
steps:
  - workload: {pattern: random, block_size: 4k, read: 70%}
    matrix: {queue_depth: [1, 4]}
    repeat: 2
    limits:
      mean_power: {max: "${budget}", marginal: 10%}
      peak_100us: {max: 8W}
teardown:
  - trim: {}

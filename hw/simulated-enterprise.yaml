# No hardware: rig run corners --bench hw/simulated-enterprise.yaml
version: 1
name: simulated enterprise bench
simulator:
  profile: enterprise-nvme

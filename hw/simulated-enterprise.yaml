# No hardware: rig run corners --bench hw/simulated-enterprise.yaml --set scale=quick
version: 1
name: simulated enterprise bench
simulator:
  profile: enterprise-nvme

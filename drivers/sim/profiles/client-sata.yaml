# A 2.5" client SSD. Speeds are scaled down to what a Python NBD server can serve.
model: Simulated client SATA SSD
interface: sata
capacity: 256MiB
rails: {5V: 1.0}
channels: 4
idle_w: 0.62
linger: 1ms
spike: 40us
read:
  {service: 350us, channel_mb_per_s: 160, active_w: 0.55, channel_w: 0.45,
   spike_w: 1.2, spike_chance: 0.01}
write:
  {service: 250us, channel_mb_per_s: 110, active_w: 0.85, channel_w: 0.70,
   spike_w: 2.5, spike_chance: 0.02}
sleep:
  - {name: partial, watts: 0.21, after: 20ms, exit: 10us, needs: [partial]}
  - {name: slumber, watts: 0.045, after: 200ms, exit: 8ms, needs: [slumber]}
background: {watts: 0.9, share: 0.5, longest: 20s}
power_loss: {cache: 256KiB}

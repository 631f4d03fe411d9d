# An M.2 SATA SSD, which has DevSleep. Speeds are scaled down to what a Python NBD server can serve.
model: Simulated M.2 SATA SSD
interface: sata
capacity: 256MiB
rails: {3V3: 1.0}
channels: 4
idle_w: 0.45
linger: 1ms
spike: 40us
read:
  {service: 350us, channel_mb_per_s: 160, active_w: 0.5, channel_w: 0.35,
   spike_w: 1.0, spike_chance: 0.01}
write:
  {service: 250us, channel_mb_per_s: 110, active_w: 0.7, channel_w: 0.55,
   spike_w: 2.0, spike_chance: 0.02}
sleep:
  - {name: partial, watts: 0.16, after: 20ms, exit: 10us, needs: [partial]}
  - {name: slumber, watts: 0.032, after: 200ms, exit: 6ms, needs: [slumber]}
  - {name: devsleep, watts: 0.004, after: 1s, exit: 20ms, needs: [devsleep], line: DEVSLP}
background: {watts: 0.8, share: 0.5, longest: 20s}
power_loss: {cache: 256KiB}

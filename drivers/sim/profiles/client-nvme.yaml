# An M.2 client SSD. Speeds are scaled down, and timers shortened, to suit a simulator.
model: Simulated client NVMe SSD
interface: nvme
capacity: 256MiB
rails: {3V3: 1.0}
channels: 4
idle_w: 1.1
linger: 1ms
spike: 40us
read:
  {service: 300us, channel_mb_per_s: 200, active_w: 1.2, channel_w: 0.5,
   spike_w: 1.5, spike_chance: 0.01}
write:
  {service: 250us, channel_mb_per_s: 150, active_w: 1.6, channel_w: 0.7,
   spike_w: 2.5, spike_chance: 0.02}
power_states:
  - {max_w: 6}
  - {max_w: 4, speed: 0.6}
  - {max_w: 2.5, speed: 0.3}
sleep:
  - {name: PS3, watts: 0.42, after: 100ms, exit: 2ms, needs: [apst]}
  - {name: PS3 + L1, watts: 0.11, after: 100ms, exit: 2500us, needs: [apst, l1]}
  - {name: PS3 + L1.2, watts: 0.035, after: 100ms, exit: 3ms, needs: [apst, l1.2], line: CLKREQ#,
     declares: {max_w: 0.05, exit: 5ms}}
  - {name: PS4, watts: 0.38, after: 400ms, exit: 12ms, needs: [apst]}
  - {name: PS4 + L1, watts: 0.075, after: 400ms, exit: 13ms, needs: [apst, l1]}
  - {name: PS4 + L1.2, watts: 0.005, after: 400ms, exit: 22ms, needs: [apst, l1.2], line: CLKREQ#,
     declares: {max_w: 0.008}}
background: {watts: 1.4, share: 0.5, longest: 20s}
housekeeping: {watts: 0.4, every: 3s, lasts: 20ms}
heat: {c_per_w: 11, time: 30s, throttle_c: 75}
cache: {size: 64MiB, speed: 0.4, drain_mb_per_s: 10}
steady_state: {after: 4MiB, speed: 0.5}
endurance: 20GB
power_loss: {cache: 256KiB}

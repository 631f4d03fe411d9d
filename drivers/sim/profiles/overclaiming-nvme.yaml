# The same drive as honest-nvme, with one false claim of each kind. It also ignores flushes.
model: Simulated overclaiming NVMe SSD
interface: nvme
capacity: 256MiB
rails: {3V3: 1.0}
channels: 4
idle_w: 1.0
linger: 1ms
spike: 40us
read:
  {service: 1200us, channel_mb_per_s: 100, active_w: 1.2, channel_w: 0.5,
   spike_w: 1.5, spike_chance: 0.01}
write:
  {service: 1200us, channel_mb_per_s: 80, active_w: 1.6, channel_w: 0.7,
   spike_w: 2.5, spike_chance: 0.02}
power_states:
  - {max_w: 6, idle_w: 1, active_w: 4, active_load: 2, rank: 0}  # its active power is higher
  - {max_w: 3, speed: 0.6, idle_w: 1, active_w: 3, active_load: 1, rank: 2}  # so is its maximum
  - {max_w: 2.5, speed: 0.3, idle_w: 0.6, rank: 1}  # it idles higher, and is slower than PS1
sleep:
  - {name: PS3, watts: 0.42, after: 100ms, exit: 4ms, needs: [apst]}
  - {name: PS3 + L1, watts: 0.11, after: 100ms, exit: 4500us, needs: [apst, l1]}
  - {name: PS3 + L1.2, watts: 0.035, after: 100ms, exit: 5ms, needs: [apst, l1.2], line: CLKREQ#,
     declares: {max_w: 0.05, idle_w: 0.04, exit: 1500us}}
  - {name: PS4, watts: 0.38, after: 400ms, exit: 12ms, needs: [apst]}
  - {name: PS4 + L1, watts: 0.075, after: 400ms, exit: 13ms, needs: [apst, l1]}
  - {name: PS4 + L1.2, watts: 0.004, after: 400ms, exit: 22ms, needs: [apst, l1.2], line: CLKREQ#,
     declares: {max_w: 0.005, exit: 25ms}}
own_meter: {error: 10%, reads_high: -25%}
power_limit: true
power_loss: {cache: 256KiB, fault: ignores_flush}

# A U.2 data-centre SSD. Speeds are scaled down to what a Python NBD server can serve.
model: Simulated enterprise NVMe SSD
interface: nvme
capacity: 256MiB
rails: {12V: 0.98, 3V3: 0.02}
channels: 8
idle_w: 5.5
linger: 2ms
spike: 60us
read:
  {service: 1500us, channel_mb_per_s: 100, active_w: 2.8, channel_w: 0.03,
   spike_w: 3.0, spike_chance: 0.01}
write:
  {service: 1800us, channel_mb_per_s: 60, active_w: 3.25, channel_w: 0.04,
   spike_w: 5.0, spike_chance: 0.02}
power_states:
  - {max_w: 25}
  - {max_w: 8, speed: 0.65}
  - {max_w: 7, speed: 0.4}
start: {inrush_w: 12, watts: 1.5, ready: 400ms}
steady_state: {after: 16MiB, speed: 0.6}
small_reads: {service: 50us, most_per_s: 1000}  # ACT's 0.5x

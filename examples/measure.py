"""Runs a sequence, then measures its own code. Set RIG_URL for a running service."""

import time

import rig

READS = {"pattern": "random", "block_size": "4k", "read": "100%", "duration": "1s"}

with rig.connect() as bench:
    reads = bench.run({"steps": [{"name": "reads", "workload": READS}]}).segment_named("reads")
    label = " (simulated)" if reads.power.simulated else ""
    print(f"reads: {reads.power.mean_w:.3f} W{label}")

    with bench.record("my script") as run, run.segment("pause") as pause:
        time.sleep(0.5)  # any code at all
    print(f"pause: {pause.segment.power.mean_w:.3f} W")

    watts = bench.numpy(run.id, pause.segment)["power_w"]
    print(f"{len(watts):,} samples, the highest {watts.max():.3f} W")

"""pytest examples/test_firmware.py [--rig-bench bench.yaml]"""

import time

import rig

WRITES = {"pattern": "sequential", "block_size": "128k", "read": "0%", "duration": "2s"}


def test_idle_power(rig_recording):
    with rig_recording.segment("idle") as idle:
        time.sleep(0.5)
    assert idle.segment.power.mean_w < 1


def test_write_power(rig_bench):
    run = rig_bench.run({"steps": [{"workload": WRITES, "limits": {"mean_power": {"max": "4W"}}}]})
    rig.assert_passes(run)  # add baseline="release.json" to catch a regression too

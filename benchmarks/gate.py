"""How often the gate fails an unchanged build, and how often it catches a worse one.

Each run is real: fio, the wire protocol and the clock. Several run at once, so the host is busy.
"""

import argparse
import json
import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import rig
from drivers.sim.profile import load_profile

_BASELINE_RUNS, _TRIALS = 5, 1000
_MORE_POWER, _WAKEUPS_A_MINUTE = 1.03, (20, 27)


def _profile(is_worse: bool) -> dict:
    """Everything that the worse build draws while awake is 3% more, and it wakes more often."""
    profile = load_profile("client-nvme").model_dump(mode="json")
    factor = _MORE_POWER if is_worse else 1
    profile["idle_w"] *= factor
    for key in ("active_w", "channel_w", "spike_w"):
        profile["read"][key] *= factor
    profile["housekeeping"]["every"] = f"{60 / _WAKEUPS_A_MINUTE[is_worse]}s"
    return profile


def _measure(is_worse: bool, sequence: dict) -> rig.Run:
    with tempfile.TemporaryDirectory() as name:
        (profile := Path(name, "drive.yaml")).write_text(json.dumps(_profile(is_worse)))
        simulator = {"profile": str(profile), "averaging": 64, "error_seed": 1}
        (bench_file := Path(name, "bench.yaml")).write_text(json.dumps({"simulator": simulator}))
        with rig.connect(bench=bench_file, data=name) as bench:
            return bench.run(sequence)


def _report(good: list[rig.Run], worse: list[rig.Run]) -> None:
    """Each trial draws a baseline and a run that is not in it, so trials share their runs."""
    dice, alarms, refused = random.Random(1), [], 0
    caught: dict[tuple[str, str], list[bool]] = {
        ("reads", "mean_power"): [],
        ("idle", "wakeups"): [],
    }
    smallest: dict[tuple[str, str], list[float]] = {key: [] for key in caught}
    for _ in range(_TRIALS):
        same, *baseline = dice.sample(good, _BASELINE_RUNS + 1)
        try:
            alarms.append(rig.compare(same, baseline).verdict in ("fail", "unusable"))
        except rig.BadInput:
            refused += 1
            continue
        for check in rig.compare(dice.choice(worse), baseline).checks:
            if (key := (check.name, check.figure)) in caught:
                caught[key].append(check.outcome == "fail")
                smallest[key].append((check.detectable or np.inf) / check.baseline)
    print(f"{len(good)} good runs and {len(worse)} worse; {refused} baselines were refused")
    print(f"The same build failed or was unusable in {np.mean(alarms):.1%} of {len(alarms)} trials")
    for key, found in caught.items():
        print(f"{key}: caught in {np.mean(found):.1%}; fails from {np.median(smallest[key]):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="of each build")
    parser.add_argument("--idle", default="60s")
    parser.add_argument("--load", default="20s")
    parser.add_argument("--at-once", type=int, default=4)
    parser.add_argument("--keep", type=Path, help="a folder of runs, which are used again")
    asked = parser.parse_args()
    reads = {"pattern": "random", "block_size": "4k", "read": "100%", "rate": "100 IOPS"}
    steps = [
        {"name": "idle", "idle": {"condition": "apst", "duration": asked.idle}},
        {"name": "reads", "workload": reads | {"duration": asked.load, "span": "16MiB"}},
    ]
    sequence = {"steps": steps, "check_wiring": False}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(asked.at_once) as pool:

        def run(number: int) -> rig.Run:
            if not (path := Path(asked.keep or scratch, f"{number}.json")).exists():
                path.write_text(_measure(number % 2 == 1, sequence).model_dump_json())
            return rig.load_run(path)

        runs = list(pool.map(run, range(2 * asked.runs)))
    _report(runs[::2], runs[1::2])


if __name__ == "__main__":
    main()

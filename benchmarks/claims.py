"""How often `claims` and `power-loss` fail an honest drive, at quick scale.

The seed draws the meter's gain and offset errors, and the moment of each cut. Several runs go at
once, so the host is busy.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import rig
from drivers.sim.profile import load_profile

_CASES = [  # a cache matters only when the power goes
    ("power-loss", "with a volatile cache", "256KiB"),
    ("power-loss", "with a capacitor", 0),
    ("claims", "with a volatile cache", "256KiB"),
]


def _measure(suite: str, cache: str | int, averaging: int, seed: int) -> tuple[rig.Run, float]:
    profile = load_profile("honest-nvme").model_dump(mode="json") | {"power_loss": {"cache": cache}}
    parameters = {"seed": seed} if suite == "power-loss" else {}
    with tempfile.TemporaryDirectory() as name:
        (profile_file := Path(name, "drive.yaml")).write_text(json.dumps(profile))
        simulator = {"profile": str(profile_file), "averaging": averaging, "error_seed": seed}
        (bench_file := Path(name, "bench.yaml")).write_text(json.dumps({"simulator": simulator}))
        start_s = time.monotonic()
        with rig.connect(bench=bench_file, data=name) as bench:
            return bench.run(suite, scale="quick", **parameters), time.monotonic() - start_s


def _report(title: str, runs: list[rig.Run], took_s: list[float]) -> None:
    verdicts = Counter(run.verdict if run.state == "finished" else run.error for run in runs)
    outcomes = Counter(check.outcome for run in runs for check in run.checks)
    print(f"{title}: verdicts {dict(verdicts)}; checks {dict(outcomes)}")
    print(f"  A run took {np.median(took_s):.0f} s at the median, and at most {max(took_s):.0f} s")
    if losses := [it.power_loss for run in runs for it in run.segments if it.power_loss]:
        print(
            f"  {len(losses)} cuts and dips under {sum(it.acknowledged for it in losses):,} writes "
            f"lost {sum(it.count('lost_from_cache') for it in losses):,} blocks from the cache"
        )
    for seed, run in enumerate(runs, 1):
        for check in (it for it in run.checks if it.outcome in ("fail", "unusable")):
            print(f"  seed {seed}, {check.name}, {check.figure}: {check.outcome}. {check.detail}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="of each suite on each drive")
    parser.add_argument("--suites", nargs="+", default=["power-loss", "claims"])
    parser.add_argument("--averaging", type=int, default=32)
    parser.add_argument("--at-once", type=int, default=4)
    asked = parser.parse_args()
    with ProcessPoolExecutor(asked.at_once) as pool:
        for suite, drive, cache in (it for it in _CASES if it[0] in asked.suites):
            measure = partial(_measure, suite, cache, asked.averaging)
            runs, took_s = zip(*pool.map(measure, range(1, asked.runs + 1)), strict=True)
            _report(f"{suite}, {drive}", list(runs), list(took_s))


if __name__ == "__main__":
    main()

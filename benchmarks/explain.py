"""How truly periods and energies are found."""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import rig
from benchmarks.processes import scratch_rig
from drivers.sim.profile import load_profile
from rig.analysis.periodic import find_periodic
from tests.support.bursts import CELL_S, NOISES, without_period


def _has_period(seed: int) -> bool:
    return bool(find_periodic(without_period(seed), CELL_S))


def report_false_periods(traces: int) -> None:
    seeds = range(1000, 1000 + traces)  # the tests use the first ones
    with ProcessPoolExecutor() as processes:
        found = zip(seeds, processes.map(_has_period, seeds, chunksize=10), strict=True)
        false = Counter(NOISES[seed % len(NOISES)] for seed, has_period in found if has_period)
    print(f"False periods in {traces} traces: {false.total()} {dict(false)}", flush=True)


def _errors(seed: int) -> dict[str, float]:
    """Returns how far each figure is off on a drive whose numbers the seed draws."""
    draw = np.random.default_rng(seed).uniform
    chore = {"watts": draw(0.1, 1.5), "every": draw(0.3, 2), "lasts": draw(0.005, 0.08)}
    read = {"service": draw(0.002, 0.006), "active_w": draw(0.5, 2), "channel_w": draw(0.1, 0.6)}
    read["channel_mb_per_s"], linger_s = 100, draw(0.005, 0.02)
    profile = load_profile("client-sata").model_dump(mode="json")
    steps = (
        ({"housekeeping": chore}, {"idle": {"condition": "active", "duration": "12s"}}),
        ({"read": read, "linger": linger_s}, {"single_ios": {"condition": "active"}}),
    )
    found = []
    for changes, step in steps:
        with scratch_rig() as scratch:
            drive = scratch.write("drive.yaml", profile | changes)
            bench_file = scratch.write("bench.yaml", {"simulator": {"profile": str(drive)}})
            with rig.connect(bench=bench_file, data=scratch.folder) as bench:
                run = bench.run(scratch.write("steps.yaml", {"steps": [step]}))
                found += bench.explain(run.id).segments
    (bursts,), service_s = found[0].periodic, read["service"] + 4096 / 100e6
    read_j = read["active_w"] * (service_s + linger_s) + read["channel_w"] * service_s
    return {
        "period": bursts.period_s / chore["every"] - 1,
        "burst's energy": bursts.energy_j / (chore["watts"] * chore["lasts"]) - 1,
        "I/O's energy": found[1].per_io.energy_j / read_j - 1,
    }


def report_drives(drives: int) -> None:
    with ProcessPoolExecutor(2) as processes:
        errors = list(processes.map(_errors, range(drives)))
    for name in errors[0]:
        print(f"Worst {name} of {drives} drives: {max(abs(it[name]) for it in errors):.3%} off")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=500)
    parser.add_argument("--drives", type=int, default=10)
    asked = parser.parse_args()
    if asked.traces:
        report_false_periods(asked.traces)
    if asked.drives:
        report_drives(asked.drives)


if __name__ == "__main__":
    main()

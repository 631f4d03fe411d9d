"""How often error bars hold the simulator's truth, and how often `rig diff` is right."""

import argparse
import functools
import itertools
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.accuracy import measure
from rig.analysis.diff import diff_runs
from rig.analysis.precision import measure_for
from rig.models.actions import Workload
from rig.models.run import Segment
from tests.support.tallies import Tally, tally_trials
from tests.support.trials import LENGTHS_S, Meter, activity

_BATCH = 25
_STEADY_CURRENTS_A = 0.0005, 0.0015, 0.0025, 0.009, 0.7
_PRECISE_LOAD = Workload(
    pattern="random", block_size="64k", read="100%", duration="60s", precision="10%"
)


def _in_batches(pool: ProcessPoolExecutor, work, trials: int) -> list:
    starts = range(0, trials, _BATCH)
    return list(pool.map(work, (range(it, min(it + _BATCH, trials)) for it in starts)))


def loads(pool: ProcessPoolExecutor, trials: int) -> None:
    for load in LENGTHS_S:
        tally = Tally()
        for batch in _in_batches(pool, functools.partial(tally_trials, load), trials):
            tally.merge(batch)
        print(f"{load}: meter, figure, trials, share covered, width over the width needed")
        for (label, key), (count, covered, width) in sorted(tally.results().items()):
            print(f"  {label:10} {key:14} {count:5} {covered:7.1%} {width:5.2f}")
        print(f"{load}: pair, figure, share called higher, share called lower")
        for (label, key), counts in sorted(tally.verdicts.items()):
            if label.startswith("same") or key == "mean_power":
                higher, lower = (counts[it] / counts.total() for it in ("higher", "lower"))
                print(f"  {label:22} {key:20} {higher:6.1%} {lower:6.1%}", flush=True)


def _steady_readings(amps: float, seeds: range) -> list[tuple[bool, float]]:
    readings = (Meter(seed + 1).read(amps) for seed in seeds)
    figures = ((segment.figures["mean_power"], true_w) for segment, true_w in readings)
    return [
        (bool(it.unknown) or it.low <= true_w <= it.high, it.half_width) for it, true_w in figures
    ]


def currents(pool: ProcessPoolExecutor, trials: int) -> None:
    print("A steady current at 5 V: share covered or marked as unknown, and median half-width")
    for amps in _STEADY_CURRENTS_A:
        batches = _in_batches(pool, functools.partial(_steady_readings, amps), trials)
        covered, widths_w = np.concatenate(batches).T
        print(f"  {amps * 1e3:5g} mA {covered.mean():7.1%} {np.median(widths_w) * 1e3:8.3f} mW")


def _verdicts_on_a_small_change(seeds: range) -> list[str]:
    verdicts = []
    for seed in seeds:
        pair = (activity("steady", 2 * seed + it, 1 + 0.003 * it, length_s=60) for it in (0, 1))
        rows = diff_runs(*([Meter(seed + 1).measure(made)] for made in pair)).rows
        verdicts += [row.verdict for row in rows if row.figure == "mean_power"]
    return verdicts


def small_change(pool: ProcessPoolExecutor, trials: int) -> None:
    verdicts = np.concatenate(_in_batches(pool, _verdicts_on_a_small_change, trials))
    found = np.mean(verdicts == "higher")
    print(f"0.3% more steady power, over 60 s: found in {found:.1%} of {trials}")


def _until_precise(seeds: range) -> list[tuple[float, ...]]:
    rounds, truths = itertools.count(seeds[0] * 100), []

    def one_round(length_s: float) -> Segment:
        made = activity("bursty", next(rounds), length_s=length_s)
        truths.append((made.truth()["energy"], length_s))
        return Meter().measure(made).segments[0]

    rows = []
    for _ in seeds:
        truths.clear()
        segment = measure_for(_PRECISE_LOAD, one_round)
        mean = segment.figures["mean_power"]
        rows.append(
            (mean.value, mean.low, mean.high, segment.precision.reached, *np.sum(truths, 0))
        )
    return rows


def precision(pool: ProcessPoolExecutor, trials: int) -> None:
    rows = np.concatenate(_in_batches(pool, _until_precise, trials))
    means_w, lows_w, highs_w, reached, joules, spent_s = rows.T
    true_w = joules.sum() / spent_s.sum()
    print(
        f"Bursty power to ±10%: {reached.mean():.1%} of {trials} reached it, in a median of "
        f"{np.median(spent_s):.0f} s. {np.mean((lows_w <= true_w) & (true_w <= highs_w)):.1%} "
        f"covered. Bias {means_w.mean() / true_w - 1:+.2%} "
        f"± {1.96 * means_w.std() / np.sqrt(trials) / true_w:.2%}."
    )


def real_time(count: int) -> None:
    """These go through the wire protocol, the clock map and the drive's own settings."""
    steps = [{"power_up": {"off": "300ms"}, "repeat": count}]
    run, truth = measure({"steps": steps}, error_seed=1)
    starts = truth.events["ready"][-count:]
    _report("time to ready", run, "ready_time", [it["at_s"] - it["on_s"] for it in starts])


def _report(title: str, run, key: str, truths: list[float]) -> None:
    figures = [it.figures[key] for it in run.segments if key in it.figures]
    values, lows, highs = np.array([(it.value, it.low, it.high) for it in figures]).T
    needed = np.quantile(np.abs(values - truths), 0.95)
    print(
        f"{title}: {np.mean((lows <= truths) & (truths <= highs)):.1%} of {len(values)} covered, "
        f"{np.median(highs - lows) / 2 / needed:.2f} times the width needed"
    )


def main() -> None:
    parts = {  # the slow ones get a share of the trials
        "loads": (loads, 1),
        "currents": (currents, 1),
        "small-change": (small_change, 0.1),
        "precision": (precision, 0.25),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="of each load")
    parser.add_argument("--power-ups", type=int, default=100)
    parser.add_argument("--only", choices=[*parts, "real-time"])
    asked = parser.parse_args()
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        for name, (part, share) in parts.items():
            if asked.only in (None, name):
                part(pool, round(asked.trials * share))
    if asked.only in (None, "real-time"):
        real_time(asked.power_ups)


if __name__ == "__main__":
    main()

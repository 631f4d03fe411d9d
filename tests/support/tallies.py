"""How often error bars and differences are right, over many seeded trials."""

from collections import Counter, defaultdict

import numpy as np

from rig.analysis.diff import diff_runs
from tests.support.trials import Meter, activity

_OTHER_SEED = 10**6
_PERIODS_S = 0.17, 0.083, 0.11, 0.13, 0.197


def tally_trials(load, seeds):
    """Each trial's drive is measured by an exact meter, and by an HD with errors of its own.

    The trial before it is the same drive on another day, so no difference between them is real.
    """
    period_s = _PERIODS_S[seeds[0] // len(seeds) % len(_PERIODS_S) if load == "periodic" else 0]
    tally, before, earlier_run = Tally(), activity(load, -1 - seeds[0], period_s=period_s), None
    for seed in seeds:
        made, meter = activity(load, seed, period_s=period_s), Meter(seed + 1)
        run = meter.measure(made)
        tally.add_truth(made)
        tally.add("exact", made, Meter().measure(made))
        tally.add("HD", made, run)
        tally.add_verdicts("same drive", meter.measure(before), run)
        if earlier_run:
            tally.add_verdicts("same drive, two meters", earlier_run, run)
        if load == "steady":
            hungrier = activity(load, seed + _OTHER_SEED, power_factor=1.01)
            tally.add_verdicts("1% more", run, meter.measure(hungrier))
        if load == "sleeping" and meter.calibrate(560).calibration:
            tally.add("calibrated", made, meter.measure(made))
        before, earlier_run = made, run
    return tally


class Tally:
    """Gathers figures, and holds each against its truth once all trials are in."""

    def __init__(self):
        self._found, self._truths, self._latencies_s = defaultdict(list), defaultdict(list), []
        self.verdicts = defaultdict(Counter)

    def add_truth(self, made):
        for key, value in made.truth().items():
            self._truths[made.period_s, key].append(value)
        self._latencies_s += [latency_s for _, latency_s in made.ios]

    def add(self, label, made, run):
        (segment,) = run.segments
        for key, found in segment.figures.items():
            is_peak = key.removeprefix("peak_") in segment.power.peaks and found.value is not None
            own = made.true_peak_w(segment, key.removeprefix("peak_")) if is_peak else None
            if found.value is not None:
                self._found[label, key].append(
                    (found.value, found.low, found.high, own, made.period_s)
                )

    def add_verdicts(self, label, first, second):
        for row in diff_runs([first], [second]).rows:
            if not row.figure.startswith("read_"):  # there are only reads
                self.verdicts[label, row.figure][row.verdict] += 1

    def merge(self, other):
        for key, counts in other.verdicts.items():
            self.verdicts[key] += counts
        for ours, theirs in ((self._found, other._found), (self._truths, other._truths)):
            for key, values in theirs.items():
                ours[key] += values
        self._latencies_s += other._latencies_s

    def results(self):
        """For each label and figure: the trials, the share covered, and the width over its need.

        A peak's truth is its own window's. Any other is the drive's in the long run.
        """
        truths, results = self._long_run_truths(), {}
        for (label, key), rows in self._found.items():
            values, lows, highs, true, periods_s = np.array(rows, float).T
            if not key.startswith("peak_"):
                true = np.array([truths.get((it, key), np.nan) for it in periods_s])
            if not np.isnan(true).any():
                needed = np.quantile(np.abs(values - true), 0.95)
                covered = np.mean((lows <= true) & (true <= highs))
                results[label, key] = len(rows), covered, np.median(highs - lows) / 2 / needed
        return results

    def _long_run_truths(self):
        truths = {key: float(np.mean(values)) for key, values in self._truths.items()}
        for period_s in [period_s for period_s, key in truths if key == "iops"]:
            watts = truths[period_s, "mean_power"]
            truths[period_s, "iops_per_watt"] = truths[period_s, "iops"] / watts / 1000
            truths[period_s, "latency_mean"] = np.mean(self._latencies_s)
            for percent in (50, 99):
                truths[period_s, f"latency_p{percent}"] = np.percentile(self._latencies_s, percent)
        return truths

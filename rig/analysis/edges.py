"""Finding a rise in the trace: of the power after a read, and of the voltage at power-up."""

import bisect

import numpy as np

from rig.analysis.power import power_figures
from rig.storage.trace.reader import Trace

_SMOOTHING_S, _BASELINE_S, _FEWEST_SAMPLES = 1e-4, 0.005, 8
_RISE_SHARE, _RISE_W = 0.05, 0.02
_ON_SHARE = 0.1


def power_rise_s(trace: Trace, start_s: float, end_s: float) -> float | None:
    """Returns a time by which the power had clearly risen from its level before `start_s`."""
    period_s = trace.manifest.period_s
    length = max(round(_SMOOTHING_S / period_s), 1)
    before = max(round(_BASELINE_S / period_s), _FEWEST_SAMPLES * length)
    first, stop = trace.index_at(start_s) - before, trace.index_at(end_s)
    rows = trace.row_at(first), trace.row_at(stop)
    if first < 0 or rows[1] - rows[0] != stop - first:
        return None
    means_w = np.convolve(trace.watts(*rows), np.full(length, 1 / length), "valid")
    quiet_w, later_w = np.split(means_w, [before - length + 1])
    rise_w = max(8 * quiet_w.std(), _RISE_SHARE * quiet_w.mean(), _RISE_W)
    risen = np.flatnonzero(later_w > quiet_w.mean() + rise_w)
    return float(first + before + risen[0] + 1) * period_s if len(risen) else None


def voltage_rise(trace: Trace, start: int, stop: int) -> tuple[int, dict[str, float]] | None:
    """Returns the index at which a rail starts to rise, and the volts before."""
    before, whole = (power_figures(trace, start, end).rails for end in (start + 1, stop))
    off_v = {name: rail.mean_v or 0 for name, rail in before.items() if rail.used}
    swings_v = {
        name: top_v - volts
        for name, volts in off_v.items()
        if volts < 0.9 * (top_v := whole[name].max_v or 0) - 0.1
    }

    def first_above(share: float) -> int:
        def has_risen(index: int) -> bool:
            rails = power_figures(trace, start, index + 1).rails
            return any((rails[it].max_v or 0) > off_v[it] + share * swings_v[it] for it in swings_v)

        return start + bisect.bisect_left(range(start, stop), True, key=has_risen)

    if not swings_v:
        return None
    # Noise hides a ramp's foot, where the inrush begins, so the ramp is followed back to it.
    early, later = first_above(_ON_SHARE), first_above(2 * _ON_SHARE)
    return max(2 * early - later, start), off_v

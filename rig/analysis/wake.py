"""What it costs to wake a drive, from single reads sent to it asleep and awake."""

import math
from typing import NamedTuple

import numpy as np

from rig.analysis.profile import PowerProfile
from rig.models.idle import WakeFigures

_FEWEST_WAKES = 3
_BEFORE_S = 0.02


class Wake(NamedTuple):
    issued_s: float  # run time
    latency_s: float
    doubt_s: float


def wake_figures(
    profile: PowerProfile,
    wakes: list[Wake],
    awake_latencies_s: list[float],
    gap_s: float,
    sleep_w: float,
    ceiling_w: float,
) -> tuple[WakeFigures, float | None] | None:
    """Returns the figures and the time to fall asleep, or None if too few reads woke it."""
    latencies_s, exits_j, cycles_j, falls_s = [], [], [], []
    for issued_s, latency_s, doubt_s in wakes:
        from_s, done_s = issued_s - doubt_s, issued_s + latency_s
        before_w = profile.between(from_s - max(_BEFORE_S, 2 * profile.bin_s), from_s)
        if not len(before_w) or before_w.mean() > ceiling_w:
            continue
        latencies_s.append(latency_s)
        exits_j.append(profile.energy_j(from_s, done_s, sleep_w))
        if asleep_s := profile.first_rest_s(done_s + doubt_s, done_s + gap_s, ceiling_w):
            cycles_j.append(profile.energy_j(from_s, asleep_s, sleep_w))
            falls_s.append(asleep_s - done_s)
    if len(latencies_s) < _FEWEST_WAKES:
        return None
    awake_s = float(np.median(awake_latencies_s))
    figures = WakeFigures(
        count=len(latencies_s),
        latency_s=np.median(latencies_s) - awake_s,
        latency_uncertainty_s=_median_uncertainty(latencies_s)
        + _median_uncertainty(awake_latencies_s),
        awake_latency_s=awake_s,
        exit_energy_j=np.median(exits_j),
        energy_j=np.median(cycles_j) if cycles_j else None,
    )
    return figures, float(np.median(falls_s)) if falls_s else None


def _median_uncertainty(values: list[float]) -> float:
    """Returns half of the median's 95% interval, by ranks, which suits any distribution."""
    ordered = sorted(values)
    rank = max(math.floor(len(values) / 2 - 0.98 * len(values) ** 0.5), 0)
    return (ordered[-1 - rank] - ordered[rank]) / 2

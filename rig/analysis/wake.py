"""What it costs to wake a drive, from single reads sent to it asleep and awake."""

import math
from typing import NamedTuple

import numpy as np

from rig.analysis.profile import PowerProfile
from rig.figures.scatter import median_scatter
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
) -> tuple[WakeFigures, list[float]] | None:
    """Returns the figures and each time to fall asleep, or None if too few reads woke it."""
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
        latency_uncertainty_s=math.hypot(
            *(median_scatter(it) or 0 for it in (latencies_s, awake_latencies_s))
        ),
        awake_latency_s=awake_s,
        exit_energy_j=np.median(exits_j),
        energy_j=np.median(cycles_j) if cycles_j else None,
        energy_scatter_j=median_scatter(cycles_j),
    )
    return figures, falls_s

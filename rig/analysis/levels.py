"""What a stretch of short means shows: its levels, its wake-ups, and whether it is steady."""

import numpy as np

from rig.figures.scatter import INTERVALS, mean_scatter
from rig.models.idle import Level
from rig.protocols import Floats

LEAST_SHARE = 0.01

_RESOLUTION, _FINEST_W = 0.03, 0.00002
_REACH_SLOTS = 4  # each half a resolution wide
_STEADY_SHARE, _FALLING_SHARE, _STEADY_W = 0.05, 0.1, 0.0005
_WAKE_SHARE, _WAKE_W = 0.25, 0.001


def noise_w(watts: Floats) -> float:
    """Estimates noise from the steps between neighbours, which changes of level hardly affect."""
    return float(np.median(np.abs(np.diff(watts)))) * 1.05 if len(watts) > 1 else 0


def rest_ceiling_w(watts: Floats) -> float:
    """Returns the highest power that still counts as the stretch's usual level."""
    usual_w = float(np.median(watts))
    return usual_w + max(0.1 * abs(usual_w), 5 * noise_w(watts), _FINEST_W)


def find_levels(watts: Floats) -> list[Level]:
    """Finds the peaks of a histogram whose slots grow with power and are wider than the noise."""
    knee_w = max(2 * noise_w(watts), _FINEST_W) / _RESOLUTION
    slots = np.rint(np.arcsinh(watts / knee_w) * 2 / _RESOLUTION).astype(np.int64)
    slots += 2 * _REACH_SLOTS - slots.min()
    counts = np.bincount(slots, minlength=slots.max() + 2 * _REACH_SLOTS + 1)
    smooth = np.convolve(counts.astype(np.float64), [1.0, 2, 3, 2, 1], "same")
    owners, levels = np.full(len(counts), -1), []
    for peak in np.argsort(-smooth, kind="stable").tolist():
        if smooth[peak] < LEAST_SHARE * len(watts):
            break
        # A level reaches down its slopes, to a valley or to where next to nothing is left.
        low, high = (_slope_end(smooth, peak, direction) for direction in (-1, 1))
        if owners[peak] >= 0 or smooth[low : high + 1].max() > smooth[peak]:
            continue
        owners[low : high + 1] = np.where(owners[low : high + 1] < 0, peak, owners[low : high + 1])
        inside = owners[slots] == peak
        stands_out = max(smooth[low], smooth[high]) < 0.5 * smooth[peak]
        if stands_out and inside.mean() >= LEAST_SHARE:
            # A mean at either end of a stay holds part of the change.
            core = watts[1:-1][inside[1:-1] & inside[:-2] & inside[2:]]
            core = core if len(core) else watts[inside]
            scatter_w = mean_scatter(in_intervals(core))
            levels.append(Level(watts=core.mean(), share=inside.mean(), scatter_w=scatter_w))
    return sorted(levels, key=lambda level: level.watts)


def wakeup_starts(watts: Floats) -> Floats:
    """Has a 1 at each rise from the usual level. A rise ends when the power is half way back."""
    usual_w = float(np.median(watts))
    rise_w = max(_WAKE_SHARE * abs(usual_w), 8 * noise_w(watts), _WAKE_W)
    is_high = watts > usual_w + rise_w
    decided = np.flatnonzero(is_high | (watts < usual_w + rise_w / 2))
    starts = np.zeros(len(watts))
    starts[decided[1:]] = is_high[decided[1:]] & ~is_high[decided[:-1]]
    return starts


def in_intervals(values: Floats) -> Floats:
    """Returns the means of a few equal intervals, which is all that a mean's scatter needs."""
    return np.array([it.mean() for it in np.array_split(values, min(len(values), INTERVALS))])


def is_steady(watts: Floats) -> bool:
    """Compares medians, as a resting drive still wakes at times. The mean must not be falling."""
    if len(watts) < 3:
        return False
    thirds = np.array_split(watts, 3)
    medians_w = np.array([np.median(third) for third in thirds])
    slack_w = _STEADY_W + 4 * noise_w(watts) / len(thirds[-1]) ** 0.5
    falling_w = thirds[0].mean() - thirds[2].mean()
    return bool(
        np.ptp(medians_w) <= _STEADY_SHARE * np.abs(medians_w).max() + slack_w
        and falling_w <= _FALLING_SHARE * abs(thirds[0].mean()) + slack_w
    )


def _slope_end(smooth: Floats, peak: int, direction: int) -> int:
    """Returns where the slope down from a peak ends. Small bumps are noise, and are passed."""
    at = lowest = peak
    while 0 < at < len(smooth) - 1 and smooth[at] > smooth[peak] / 1000:
        at += direction
        if smooth[at] < smooth[lowest]:
            lowest = at
        elif abs(at - lowest) >= _REACH_SLOTS or smooth[at] > 2 * smooth[lowest]:
            break
    return lowest

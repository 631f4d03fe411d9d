"""How far a figure would move if it were measured again. Each result is a 95% half-width."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

INTERVALS = 64
"""A series of this many means shows as much of a mean's scatter as every sample does."""

TAIL = 0.025
"""The chance that the truth lies beyond one end of a 95% interval."""

_SLOW_WAVES, _COMPARED_WAVES, _HALF_WAVES = 4, 16, 3
USUAL_FREEDOM = 2 * _SLOW_WAVES
_SLOW_RATIO = 2.4  # uncorrelated noise passes it one time in twenty
_STRETCHES, _SKEW_WEIGHT = 32, 0.7
_HIGHEST_BLOCKS, _GUMBEL_95 = 5, 4.0
_LONE_PEAK = 1.1  # a peak that came only once may not come at all in another run


@functools.lru_cache(256)
def student_t(degrees_of_freedom: int, tail: float = TAIL) -> float:
    """Returns the t that is exceeded with the chance `tail`."""
    # With t = sqrt(freedom) tan(angle), the density of the angle is a power of its cosine.
    angles = np.linspace(np.pi / 2, 0, 20_001)
    density = np.cos(angles) ** (degrees_of_freedom - 1)
    beyond = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
    angle = np.interp(2 * tail * beyond[-1], beyond, angles)
    return math.sqrt(degrees_of_freedom) * math.tan(angle)


def mean_scatter(series: ArrayLike) -> float | None:
    """Returns the scatter of the mean of equal intervals, however they are correlated.

    The slowest waves across the window vary as much as the mean does, and are independent of it.
    Faster changes, a periodic load among them, average out of both.
    """
    values = np.asarray(series, np.float64)
    if len(values) < 2:
        return None
    values = values - values.mean()
    squares = np.abs(np.fft.rfft(values)[1 : _COMPARED_WAVES + 1] / len(values)) ** 2
    slow, faster = squares[:_SLOW_WAVES], squares[_SLOW_WAVES:]
    scatter = student_t(min(2 * len(slow), len(values) - 1)) * math.sqrt(slow.mean())
    if len(faster) and slow.mean() > _SLOW_RATIO * faster.mean():
        # The power wanders, so only the very slowest changes vary as much as the mean.
        slowest = (_half_waves(len(values)) @ values) ** 2
        scatter = max(scatter, student_t(_HALF_WAVES) * math.sqrt(slowest.mean()))
    return scatter * (1 + _SKEW_WEIGHT * _skew_of_mean(values))


def median_scatter(values: Sequence[float]) -> float | None:
    """Uses ranks, which suit any distribution. Under six values, no ranks hold 95%."""
    if (count := len(values)) < 2:
        return None
    if count < 6:
        return student_t(count - 1) * 1.25 * float(np.std(values, ddof=1)) / math.sqrt(count)
    reach = 0.98 * math.sqrt(count) / (count - 1)
    low, median, high = np.quantile(values, [0.5 - reach, 0.5, 0.5 + reach]).tolist()
    return float(max(high - median, median - low))


def peak_scatter(block_peaks: ArrayLike) -> float | None:
    """The gaps between the highest few blocks' peaks show how far the highest can move."""
    highest = np.sort(np.asarray(block_peaks, np.float64))[::-1][: _HIGHEST_BLOCKS + 1]
    if len(highest) < 2:
        return None
    gaps = highest[:-1] - highest[-1]
    return float(max(_GUMBEL_95 * gaps.mean(), _LONE_PEAK * gaps[0]))


def share_interval(share: float, count: float) -> tuple[float, float]:
    """Returns the shares of a sample between which a percentile of all I/Os lies (Wilson)."""
    weight = 1.96**2 / count
    middle = (share + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(min(middle - reach, share - 1 / count), 0), min(share + reach + 1 / count, 1)


@functools.lru_cache(16)
def _half_waves(length: int) -> NDArray[np.float64]:
    orders = np.arange(1, _HALF_WAVES + 1)
    angles = np.outer(orders, np.arange(length) + 0.5) * (np.pi / length)
    return np.asarray(np.cos(angles) * (math.sqrt(2) / length))


def _skew_of_mean(deviations: NDArray[np.float64]) -> float:
    """It is near 1 if the mean rests on one burst. A window with few bursts understates them."""
    count = min(_STRETCHES, len(deviations))
    sums = np.add.reduceat(deviations, np.arange(count) * len(deviations) // count)
    squares = float(sums @ sums)
    return abs(float((sums**3).sum())) / squares**1.5 if squares > 1e-100 else 0

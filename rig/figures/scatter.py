"""How far a figure would move if it were measured again. Each result is a 95% half-width."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

INTERVALS = 64
"""A series of this many means shows as much of a mean's scatter as every sample does."""

_STUDENT_T = 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306
_COSINES, _SLOWEST_COSINES, _COMPARED_COSINES = 8, 3, 32
_SLOW_RATIO = 2.4  # uncorrelated noise passes it one time in twenty
_STRETCHES, _SKEW_WEIGHT = 32, 0.7
_HIGHEST_BLOCKS, _GUMBEL_95 = 5, 4.0


def student_t(degrees_of_freedom: int) -> float:
    if degrees_of_freedom <= len(_STUDENT_T):
        return _STUDENT_T[degrees_of_freedom - 1]
    return 1.96 + 2.37 / degrees_of_freedom + 3.2 / degrees_of_freedom**2


def mean_scatter(series: ArrayLike) -> float | None:
    """Returns the scatter of the mean of equal intervals, however they are correlated.

    The slowest cosines across the window vary as much as the mean does, and are independent of it.
    Faster changes, a periodic load among them, average out of both.
    """
    values = np.asarray(series, np.float64)
    if len(values) < 2:
        return None
    values = values - values.mean()
    squares = (_cosines(len(values)) @ values) ** 2

    def from_slowest(count: int) -> float:
        count = min(count, len(squares))
        return student_t(count) * math.sqrt(squares[:count].mean())

    scatter, faster = from_slowest(_COSINES), squares[_COSINES:]
    if len(faster) and squares[:_COSINES].mean() > _SLOW_RATIO * faster.mean():
        # The power wanders, so only the very slowest cosines vary as much as the mean.
        scatter = max(scatter, from_slowest(_SLOWEST_COSINES))
    return scatter * (1 + _SKEW_WEIGHT * _skew_of_mean(values))


def median_scatter(values: Sequence[float]) -> float | None:
    """Uses ranks, which suit any distribution. Under six values, no ranks hold 95%."""
    if (count := len(values)) < 2:
        return None
    ordered, median = sorted(values), float(np.median(values))
    if count < 6:
        return student_t(count - 1) * 1.25 * float(np.std(values, ddof=1)) / math.sqrt(count)
    rank = max(math.floor(count / 2 - 0.98 * math.sqrt(count)), 0)
    return max(ordered[-1 - rank] - median, median - ordered[rank])


def peak_scatter(block_peaks: ArrayLike) -> float | None:
    """The gaps between the highest few blocks' peaks show how far the highest can move."""
    highest = np.sort(np.asarray(block_peaks, np.float64))[::-1][: _HIGHEST_BLOCKS + 1]
    if len(highest) < 2:
        return None
    return _GUMBEL_95 * float((highest[:-1] - highest[-1]).mean())


def share_interval(share: float, count: float) -> tuple[float, float]:
    """Returns the shares of a sample between which a percentile of all I/Os lies (Wilson)."""
    weight = 1.96**2 / count
    middle = (share + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(min(middle - reach, share - 1 / count), 0), min(share + reach + 1 / count, 1)


@functools.lru_cache(16)
def _cosines(length: int) -> NDArray[np.float64]:
    orders = np.arange(1, min(_COMPARED_COSINES, length - 1) + 1)
    angles = np.outer(orders, np.arange(length) + 0.5) * (np.pi / length)
    return np.asarray(np.cos(angles) * (math.sqrt(2) / length))


def _skew_of_mean(deviations: NDArray[np.float64]) -> float:
    """It is near 1 if the mean rests on one burst. A window with few bursts understates them."""
    count = min(_STRETCHES, len(deviations))
    sums = np.add.reduceat(deviations, np.arange(count) * len(deviations) // count)
    squares = float(sums @ sums)
    return abs(float((sums**3).sum())) / squares**1.5 if squares > 1e-100 else 0

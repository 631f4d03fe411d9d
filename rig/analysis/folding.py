"""Laying many bursts over each other, which averages the noise away.

Times are counted in cells, which are the equal intervals of a series of mean powers.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rig.analysis.levels import noise_w
from rig.figures.scatter import student_t
from rig.protocols import Floats

_FINE_POINTS, _COARSE_POINTS, _MOST_FOLDED = 2000, 50, 256
_CLEAR_SIGMAS, _EDGE_SIGMAS, _LEAST_SHARE = 5, 1.5, 0.002
_OUTLIER_SIGMAS, _OUTLIER_SHARE = 4, 0.1
_MAD_TO_SIGMA = 1.483


@dataclass(frozen=True)
class Folded:
    first: float  # where the mean burst leaves the floor, from the starts
    last: float
    step: float  # how finely those two are known
    floor_w: float
    windows: Floats  # each burst's first and last cell
    sums_w: Floats  # each burst's energy above the floor, in watts times cells
    is_usual: NDArray[np.bool_]
    offsets: Floats  # the edges of `shape_w`
    shape_w: Floats  # the mean of the usual ones

    @property
    def mean_sum_w(self) -> float:
        return float(self.sums_w[self.is_usual].mean())

    @property
    def sum_scatter_w(self) -> float | None:
        if (count := int(self.is_usual.sum())) < 2:
            return None
        return (
            student_t(count - 1) * float(self.sums_w[self.is_usual].std(ddof=1)) / math.sqrt(count)
        )

    @property
    def height_w(self) -> float:
        """The usual rise above the floor, without any faint tail."""
        rises_w = self.shape_w - self.floor_w
        return float(np.median(rises_w[rises_w >= 0.1 * rises_w.max()]))

    @property
    def width(self) -> float:
        """A cell that the burst only partly fills counts by that part."""
        rises = (self.shape_w - self.floor_w) / self.height_w
        is_near = np.convolve(rises >= 0.1, [1, 1, 1])[1:-1] > 0
        return float(
            np.diff(self.offsets) @ np.where(rises > 0.8, 1, np.maximum(rises, 0) * is_near)
        )


def fold(
    watts: Floats, starts: Floats, lengths: Floats, before: float, after: float, slack: float = 0
) -> Folded | None:
    """Returns None if nothing rises. `lengths` are how long each is known to last, at least.

    It looks from `before` each start to `after` it. A start may be off by `slack`.
    """
    running = np.concatenate([[0], np.cumsum(watts)])
    some = starts[:: math.ceil(len(starts) / _MOST_FOLDED)]
    offsets = _grid(-before, after, _FINE_POINTS)
    means_w = _means(running, some, offsets)
    floor_w = _floor_w(means_w[:, offsets[1:] <= max(-before / 3, offsets[1])])
    if (extent := _extent(offsets, means_w - floor_w)) is None:
        return None
    (first, last), step = extent, offsets[1] - offsets[0]
    # A long faint tail shows only in wider means.
    coarse = _grid(-before, after, _COARSE_POINTS)
    wide = _extent(coarse, _means(running, some, coarse) - floor_w)
    if wide and wide[1] > last + 2 * (coarse[1] - coarse[0]):
        last, step = wide[1], coarse[1] - coarse[0]
    pad = max(slack, 0.1 * (last - first), 1)
    ends = np.minimum(last + pad + np.maximum(lengths - np.median(lengths), 0), after)
    windows = np.column_stack([starts + max(first - pad, -before), starts + ends]).clip(
        0, len(watts)
    )
    sums_w = (np.diff(_at(running, windows)) - floor_w * np.diff(windows)).ravel()
    is_usual = _is_usual(sums_w)
    offsets = _grid(max(first - pad, -before), min(last + pad, after), _FINE_POINTS)
    shape_w = np.nanmean(_means(running, starts[is_usual][:_MOST_FOLDED], offsets), axis=0)
    if not (shape_w.max() > floor_w and sums_w[is_usual].mean() > 0):
        return None
    return Folded(first, last, step, floor_w, windows, sums_w, is_usual, offsets, shape_w)


def _grid(first: float, last: float, most_points: int) -> Floats:
    step = math.ceil((last - first) / most_points)
    return np.arange(math.floor(first), last + step, step, dtype=np.float64)


def _at(running: Floats, cells: Floats) -> Floats:
    whole = np.clip(cells.astype(np.int64), 0, len(running) - 2)
    return np.asarray(running[whole] + (cells - whole) * (running[whole + 1] - running[whole]))


def _means(running: Floats, starts: Floats, offsets: Floats) -> Floats:
    """Has a row for each burst. What lies outside the series is NaN, unless it is so for all."""
    cells = starts[:, None] + offsets
    is_outside = (cells[:, :-1] < 0) | (cells[:, 1:] > len(running) - 1)
    means_w = np.diff(_at(running, cells)) / np.diff(offsets)
    return np.where(is_outside & ~is_outside.all(axis=0), np.nan, means_w)


def _floor_w(quiet_w: Floats) -> float:
    """Returns their mean, without those in which something else happened."""
    quiet_w = quiet_w[~np.isnan(quiet_w)]
    distances_w = np.abs(quiet_w - np.median(quiet_w))
    reach_w = _OUTLIER_SIGMAS * _MAD_TO_SIGMA * np.median(distances_w)
    return float(quiet_w[distances_w <= reach_w].mean())


def _extent(offsets: Floats, each_w: Floats) -> tuple[float, float] | None:
    """Takes each burst's rises. Other bursts move their median by a part of one's own noise."""
    rises_w = np.nanmedian(each_w, axis=0)
    sigma_w, least_w = noise_w(rises_w), max(_LEAST_SHARE * rises_w.max(), 1e-12)
    beyond_others_w = min(sigma_w * math.sqrt(len(each_w)), rises_w.max() / 4)
    clear = np.flatnonzero(rises_w > max(_CLEAR_SIGMAS * sigma_w, beyond_others_w, least_w))
    if not len(clear):
        return None
    quiet = np.flatnonzero(rises_w <= max(_EDGE_SIGMAS * sigma_w, least_w))
    first = quiet[quiet < clear[0]].max(initial=-1) + 1
    return float(offsets[first]), float(offsets[quiet[quiet > clear[-1]].min(initial=len(rises_w))])


def _is_usual(sums_w: Floats) -> NDArray[np.bool_]:
    usual_w = np.median(sums_w)
    distances_w = np.abs(sums_w - usual_w)
    spread_w = _OUTLIER_SIGMAS * _MAD_TO_SIGMA * np.median(distances_w)
    return np.asarray(distances_w <= max(spread_w, _OUTLIER_SHARE * abs(usual_w)))

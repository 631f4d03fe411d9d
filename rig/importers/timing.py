"""The times of rows that a clock paced, read in flat memory. row_times.py takes all others."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rig.protocols import Floats

Places = NDArray[np.int64]

MOST_JITTER = 0.01
"""Steps that differ by no more than this share may weigh the same."""

_MAX_WRAPS = 100


@dataclass
class Grid:
    """An even pace, in the time column's own unit."""

    origin: float
    usual_step: float = 0
    mean_step: float = 0
    jitter: float = 0  # the worst step's distance from whole usual steps, as a share of one
    longest_step: float = 0
    wraps: dict[int, float] = field(default_factory=dict)  # by place, how far time fell

    @property
    def has_holes(self) -> bool:
        return self.longest_step > 1.5 * self.usual_step

    def unwrapped(self, places: Places, times: Floats) -> Floats:
        times = np.asarray(times, np.float64)
        if not self.wraps:
            return times
        falls = np.cumsum([0, *self.wraps.values()])
        return np.asarray(times + falls[np.searchsorted(list(self.wraps), places, "right")])


def slots(steps: Floats, usual_step: float) -> NDArray[np.int64]:
    """Counts the periods that each step takes. More than one leaves a gap."""
    return np.maximum(np.round(steps / usual_step), 1).astype(np.int64)


def find_grid(batches: Iterable[tuple[Places, Floats]]) -> Grid | None:
    """Returns None unless every step is the usual one, or a hole."""
    grid, previous = None, 0.0
    span = count = 0.0
    for places, raw in batches:
        if grid is None:
            grid, previous, raw, places = Grid(float(raw[0])), raw[0], raw[1:], places[1:]
        if not len(raw):
            continue
        steps = np.diff(grid.unwrapped(places, raw), prepend=previous)
        grid.usual_step = usual = grid.usual_step or usual_step(steps)
        for at in np.flatnonzero(steps < 0)[: _MAX_WRAPS - len(grid.wraps)]:
            # A counter that wraps lands before the first row and steps on. Doubled rows do not.
            around = steps[max(at - 1, 0) : at + 2 : 2]
            if at and raw[at] < grid.origin and np.array_equal(np.round(around / usual), [1, 1]):
                grid.wraps[int(places[at])], steps[at] = usual - steps[at], usual
        times = grid.unwrapped(places, raw)
        previous, grid.longest_step = times[-1], max(grid.longest_step, float(steps.max()))
        if grid.longest_step > usual * 2**40:
            return None
        taken = slots(steps, usual)
        span, count = span + steps[taken == 1].sum(), count + (taken == 1).sum()
        rounding = 4 * np.spacing(np.abs(times).max()) * taken
        off = (np.abs(steps - taken * usual) - rounding) / usual
        if ((off / taken)[taken <= 2] > MOST_JITTER).any():
            return None
        grid.jitter = max(grid.jitter, float(off.max()))
    if grid is None or not count:
        return None
    grid.mean_step = float(span / count)
    return grid


def usual_step(steps: Floats) -> float:
    forward = steps[steps > 0]
    if not len(forward):
        return 1
    median = float(np.quantile(forward, 0.5, method="lower"))
    # Averaged, as a long gap multiplies the rounding of one step.
    return float(forward[np.abs(forward / median - 1) < 1e-3].mean())


def last_digit(times: Floats) -> float:
    """Returns the power of ten to which the times seem to have been rounded."""
    noise = 8 * float(np.spacing(float(np.abs(times).max())))
    steps = np.diff(times[:10_000])
    for digit in 10.0 ** np.arange(9, -13, -1):
        is_whole = np.abs(steps - np.round(steps / digit) * digit) <= max(noise, digit * 1e-6)
        if digit < 100 * noise or (is_whole.all() and np.abs(steps).max(initial=0) > digit / 2):
            break
    return float(digit)

"""From a time column to a sample period, gaps, and whether the times need keeping."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rig.errors import BadInput
from rig.protocols import Floats

Places = NDArray[np.int64]

_MAX_SLOTS = 2**53
_MAX_WRAPS = 100
_FEWEST_BEATS = 4
_EVEN_FIX = "If the rows are evenly spaced, give --period"


@dataclass
class Timing:
    """In the time column's own unit."""

    origin: float
    usual_step: float = 0
    mean_step: float = 0
    jitter: float = 0  # the worst step's distance from whole usual steps, as a share of one
    rounded_step: float | None = None  # the true one, if long steps come like clockwork
    wraps: dict[int, float] = field(default_factory=dict)  # by place, how far time fell

    def unwrapped(self, places: Places, times: Floats) -> Floats:
        times = np.asarray(times, np.float64)
        if not self.wraps:
            return times
        falls = np.cumsum([0, *self.wraps.values()])
        return np.asarray(times + falls[np.searchsorted(list(self.wraps), places, "right")])


class _Beat:
    """Times printed too coarsely have a long step every so many rows. Lost samples keep no beat."""

    def __init__(self) -> None:
        self._first = self._last = self._count = self._most_taken = 0
        self._spacings: set[int] = set()

    def add(self, long_rows: Places, taken: NDArray[np.int64]) -> None:
        self._most_taken = max(self._most_taken, int(taken.max()))
        if len(long_rows):
            self._first = self._first if self._count else int(long_rows[0])
            rows = np.append(self._last, long_rows) if self._count else long_rows
            self._spacings |= (
                set(np.unique(np.diff(rows))[:3].tolist()) if len(self._spacings) < 3 else set()
            )
            self._last, self._count = int(long_rows[-1]), self._count + len(long_rows)

    def is_even(self, rows: int) -> bool:
        if self._count < _FEWEST_BEATS or self._most_taken > 2:
            return False
        return max(*self._spacings, self._first, rows - 1 - self._last) <= min(self._spacings) + 1


def slots(steps: Floats, usual_step: float) -> NDArray[np.int64]:
    """How many periods each step takes. More than one leaves a gap."""
    return np.maximum(np.round(steps / usual_step), 1).astype(np.int64)


def measure_timing(batches: Iterable[tuple[Places, Floats]], where: Callable[[int], str]) -> Timing:
    def refuse(wrong: NDArray[np.bool_], message: str) -> None:
        if wrong.any():
            raise BadInput(f"{where(int(places[wrong.argmax()]))}: {message}.", "period")

    timing, previous = None, 0.0
    span = count = 0.0
    rows, beat = 0, _Beat()
    for places, raw in batches:
        if timing is None:
            timing, previous, raw, places = Timing(float(raw[0])), raw[0], raw[1:], places[1:]
        if not len(raw):
            continue
        steps = np.diff(timing.unwrapped(places, raw), prepend=previous)
        timing.usual_step = usual = timing.usual_step or _usual_step(steps)
        for at in np.flatnonzero(steps < 0)[: _MAX_WRAPS - len(timing.wraps)]:
            # A counter that wraps lands before the first row and steps on. Doubled rows do not.
            around = steps[max(at - 1, 0) : at + 2 : 2]
            if at and raw[at] < timing.origin and np.array_equal(np.round(around / usual), [1, 1]):
                timing.wraps[int(places[at])], steps[at] = usual - steps[at], usual
        times = timing.unwrapped(places, raw)
        previous = times[-1]
        refuse(steps < 0, f"time jumps back. Split the file there, or sort it. {_EVEN_FIX}")
        refuse(steps == 0, f"the time repeats. {_EVEN_FIX}")
        refuse(steps < usual / 2, f"the time step is uneven. {_EVEN_FIX}")
        refuse(times - timing.origin > usual * _MAX_SLOTS, "time leaps. Correct it")
        taken = slots(steps, usual)
        span, count = span + steps[taken == 1].sum(), count + (taken == 1).sum()
        beat.add(rows + np.flatnonzero(taken > 1), taken)
        rows += len(steps)
        rounding = 4 * np.spacing(np.abs(times).max()) * taken
        worst = ((np.abs(steps - taken * usual) - rounding) / usual).max()
        timing.jitter = max(timing.jitter, float(worst))
    if timing is None or not count:
        raise BadInput("The file has one row, so its period is unknown. Give --period.", "period")
    timing.mean_step = float(span / count)
    timing.rounded_step = float(previous - timing.origin) / rows if beat.is_even(rows) else None
    return timing


def _usual_step(steps: Floats) -> float:
    forward = steps[steps > 0]
    if not len(forward):
        return 1
    median = float(np.quantile(forward, 0.5, method="lower"))
    # Averaged, as a long gap multiplies the rounding of one step.
    return float(forward[np.abs(forward / median - 1) < 1e-3].mean())

"""From a time column to a sample period, gaps, and whether the times need keeping."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rig.errors import BadInput
from rig.protocols import Floats

_MAX_SLOTS = 2**53


@dataclass(frozen=True)
class Timing:
    """In the time column's own unit."""

    origin: float
    usual_step: float
    mean_step: float
    jitter: float  # the worst step's distance from a whole number of usual steps, as a share of one


def slots(steps: Floats, usual_step: float) -> NDArray[np.int64]:
    """How many periods each step takes. More than one leaves a gap."""
    return np.maximum(np.round(steps / usual_step), 1).astype(np.int64)


def measure_timing(batches: Iterable[tuple[Floats, Floats]], label: str) -> Timing:
    """`batches` are line numbers and times."""
    previous = usual_step = None
    origin = span = count = jitter = 0.0
    for line_numbers, times in batches:
        if previous is None:
            origin, previous, times, line_numbers = times[0], times[0], times[1:], line_numbers[1:]
        if not len(times):
            continue
        steps = np.diff(times, prepend=previous)
        previous = times[-1]
        _refuse(steps < 0, line_numbers, label, "time jumps back. Split the file there")
        fix = "If the rows are evenly spaced, give --period"
        _refuse(steps == 0, line_numbers, label, f"the time repeats. {fix}")
        usual_step = usual_step or float(np.quantile(steps, 0.5, method="lower"))
        _refuse(steps < usual_step / 2, line_numbers, label, f"the time step is uneven. {fix}")
        _refuse(times - origin > usual_step * _MAX_SLOTS, line_numbers, label, "time leaps. Fix it")
        taken = slots(steps, usual_step)
        span += steps[taken == 1].sum()
        count += (taken == 1).sum()
        rounding = 4 * np.spacing(np.abs(times).max()) * taken
        jitter = max(jitter, ((np.abs(steps - taken * usual_step) - rounding) / usual_step).max())
    if usual_step is None:
        raise BadInput(f"{label} has one row, so its period is unknown. Give --period.", "period")
    return Timing(float(origin), usual_step, float(span / count), float(jitter))


def _refuse(wrong: NDArray[np.bool_], line_numbers: Floats, label: str, message: str) -> None:
    if wrong.any():
        raise BadInput(f"{label}, line {line_numbers[wrong.argmax()]:.0f}: {message}.")

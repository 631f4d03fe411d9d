"""The figures of the drive as a whole: how it starts, and how hot it gets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rig.figures.figure import Basis, Figure, Found
from rig.figures.power import highest_sample
from rig.figures.uncertainty import Estimate, Term

if TYPE_CHECKING:
    from rig.models.run import Segment


def _ready_time(segment: Segment) -> Found:
    if (start := segment.power_up) is None:
        return None
    return Estimate(start.ready_s, (Term("sync", start.ready_uncertainty_s, "limit"),))


def _inrush(segment: Segment) -> Found:
    return highest_sample(segment) if segment.power_up else None


def _temperature(segment: Segment) -> Found:
    if not segment.health or (celsius := segment.health.hottest_c) is None:
        return None
    # The drive's own sensor gives whole degrees, and states no accuracy.
    whole_degrees = Term("noise", 0.5, "limit"), Term("noise", 1, "luck")
    return Estimate(celsius, (Term("sensor", None), *whole_degrees))


FIGURES = [
    Figure(
        "ready_time",
        "time until ready",
        "s",
        "lower",
        _ready_time,
        Basis.SHAPE,
        "latency",
        section="drive",
        needs="power_up",
        meaning="The time from power-up until the host has the drive again.",
    ),
    Figure(
        "inrush",
        "inrush",
        "W",
        "lower",
        _inrush,
        Basis.PEAKS,
        "peak",
        section="drive",
        shown_in="details",
        needs="power_up",
        meaning="The highest single sample of a power-up.",
    ),
    Figure(
        "temperature",
        "temperature",
        "°C",
        "lower",
        _temperature,
        Basis.SMART,
        "heat",
        section="drive",
        shown_in="tables",
        meaning="The highest temperature that the drive reported.",
    ),
]

"""The figures of the drive as a whole: how soon it is ready, and how hot it gets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rig.figures.figure import Basis, Estimate, Figure, Found

if TYPE_CHECKING:
    from rig.models.run import Segment


def _ready_time(segment: Segment) -> Found:
    if (start := segment.power_up) is None:
        return None
    return Estimate(start.ready_s, {"sync": start.ready_uncertainty_s})


def _temperature(segment: Segment) -> Found:
    return segment.health.hottest_c if segment.health else None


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

"""The figures of the drive as a whole: how it starts, and what it says of itself."""

from __future__ import annotations

import statistics
from typing import TYPE_CHECKING

from rig.figures.figure import Basis, Figure, Found
from rig.figures.power import highest_sample
from rig.figures.scatter import student_t
from rig.figures.uncertainty import Estimate, Term

if TYPE_CHECKING:
    from rig.models.run import Segment

_REPORT_AGE_S = 2  # a reading is of the last whole second, which may have begun so long ago
_REPORT_STEP_W = 0.01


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


def _throttle_time(segment: Segment) -> Found:
    """It began between the last reading that does not show it and the first that does."""
    temperatures = segment.health.temperatures if segment.health else []
    if (by_s := next((it.time_s for it in temperatures if it.has_throttled), None)) is None:
        return None
    after_s = max([segment.start_s, *(it.time_s for it in temperatures if it.time_s < by_s)])
    reach_s = max(by_s - after_s, 0) / 2
    return Estimate(after_s + reach_s - segment.start_s, (Term("sync", reach_s, "limit"),))


def _reported_power(segment: Segment) -> Found:
    powers = segment.health.powers if segment.health else []
    watts = [
        it.watts for it in powers if segment.start_s + _REPORT_AGE_S <= it.time_s <= segment.end_s
    ]
    if not watts:
        return None
    scatter_w = None
    if len(watts) > 1:
        scatter_w = student_t(len(watts) - 1) * statistics.stdev(watts) / len(watts) ** 0.5
    terms = (
        Term("sensor", None),
        Term("noise", scatter_w),
        Term("noise", _REPORT_STEP_W / 2, "limit"),
    )
    return Estimate(statistics.fmean(watts), terms)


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
    Figure(
        "throttle_time",
        "time to throttle",
        "s",
        "higher",
        _throttle_time,
        Basis.SMART,
        "heat",
        section="drive",
        shown_in="tables",
        needs="io",
        meaning="The time under load until the drive first said that it was throttling.",
    ),
    Figure(
        "reported_power",
        "power by its own meter",
        "W",
        "lower",
        _reported_power,
        Basis.SMART,
        section="drive",
        shown_in="tables",
        needs="io",
        meaning="The mean power that the drive itself reported under load.",
    ),
]

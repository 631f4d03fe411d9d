"""The figures of an idle step: its floor, its wake-ups and what it costs to wake the drive."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from rig.figures.figure import Basis, Estimate, Figure, Found, Withheld
from rig.figures.power import idle_estimate

if TYPE_CHECKING:
    from rig.models.run import Segment


def _floor(segment: Segment) -> Found:
    if segment.idle is None:
        return None
    if segment.idle.floor_w is None:
        return Withheld("The power rested at no level.")
    return idle_estimate(segment.idle.floor_w, segment)


def _wakeups(segment: Segment) -> Found:
    if segment.idle is None:
        return None
    if segment.idle.wakeups_per_min is None:
        return Withheld("The meter is too slow to count them.")
    return segment.idle.wakeups_per_min


def _fall_asleep_time(segment: Segment) -> Found:
    return segment.idle.fall_asleep_s if segment.idle else None


def _no_wake(segment: Segment) -> Withheld | None:
    if not (segment.idle and segment.parameters.get("wakes")):
        return None
    if segment.idle.verdict == "not reached":
        return Withheld("The sleep state was not reached.")
    return Withheld("Too few reads found the drive asleep.")


def _wake_latency(segment: Segment) -> Found:
    if not (segment.idle and (wake := segment.idle.wake)):
        return _no_wake(segment)
    if wake.latency_s is None:
        return Withheld("Reads were slower awake than asleep.")
    error_s = wake.latency_uncertainty_s
    under_s = wake.latency_s + error_s if wake.latency_s <= error_s else None
    return Estimate(wake.latency_s, {"noise": error_s}, under_s)


def _wake_energy(segment: Segment) -> Found:
    if not (segment.idle and (wake := segment.idle.wake)):
        return _no_wake(segment)
    if wake.energy_j is None:
        return Withheld("The drive did not sleep again between the reads.")
    return wake.energy_j


_Idle = partial(Figure, section="idle", shown_in="tables", needs="idle")

FIGURES = [
    _Idle(
        "floor_power",
        "floor",
        "W",
        "lower",
        _floor,
        Basis.MEAN,
        "idle",
        report_unit="mW",
        meaning="The lowest level at which an idle drive's power rests.",
    ),
    _Idle(
        "wakeups",
        "wake-ups",
        "/min",
        "lower",
        _wakeups,
        Basis.SHAPE,
        "idle",
        meaning="How often the power rises by over 25% and 1 mW from its median.",
    ),
    _Idle(
        "fall_asleep_time",
        "time to sleep",
        "s",
        "lower",
        _fall_asleep_time,
        Basis.SHAPE,
        "latency",
        meaning="The time that the power takes to fall to its median level.",
    ),
    _Idle(
        "wake_latency",
        "wake latency",
        "s",
        "lower",
        _wake_latency,
        Basis.WAKE,
        "latency",
        shown_in="charts",
        report_unit="µs",
        meaning="How much longer a 4 KiB read takes when the drive is asleep.",
    ),
    _Idle(
        "wake_energy",
        "wake energy",
        "J",
        "lower",
        _wake_energy,
        Basis.WAKE | Basis.MEAN,
        "energy",
        report_unit="mJ",
        meaning="The extra energy that one read costs, until the drive sleeps again.",
    ),
]

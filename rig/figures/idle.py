"""The figures of an idle step: its floor, its wake-ups and what it costs to wake the drive."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

from rig.figures.figure import Basis, Figure, Found, Withheld
from rig.figures.meter_error import level_as_read, rise_terms
from rig.figures.uncertainty import Estimate, Term

if TYPE_CHECKING:
    from rig.models.run import Segment


def level_estimate(segment: Segment, watts: float, scatter_w: float | None) -> Estimate:
    """A level that has no scatter of its own has no more than the mean has."""
    if scatter_w is None and segment.power.errors:
        scatter_w = segment.power.errors.mean_scatter_w
    return Estimate(watts, (*level_as_read(segment.power, watts).terms, Term("noise", scatter_w)))


def _floor(segment: Segment) -> Found:
    if segment.idle is None:
        return None
    if segment.idle.floor_w is None or segment.power.mean_w is None:
        return Withheld("The power rested at no level.")
    scatter_w = next((level.scatter_w for level in segment.idle.levels), None)
    return level_estimate(segment, segment.idle.floor_w, scatter_w)


def _wakeups(segment: Segment) -> Found:
    if segment.idle is None:
        return None
    if (per_min := segment.idle.wakeups_per_min) is None:
        return Withheld("The meter is too slow to count them.")
    one_per_min = 60 / (segment.end_s - segment.start_s)
    # Where the count's own scatter is not known, they are taken to come at random.
    at_random = 1.96 * math.sqrt(per_min * one_per_min) + 3 * one_per_min
    scatter = segment.idle.wakeups_scatter_per_min or at_random
    # Even regular ones are counted one more or less, by where the window falls among them.
    return Estimate(per_min, (Term("noise", max(scatter, one_per_min)),), can_vanish=True)


def _fall_asleep_time(segment: Segment) -> Found:
    if (idle := segment.idle) is None or idle.fall_asleep_s is None:
        return None
    edge = Term("sync", idle.resolution_s + segment.sync.uncertainty_s, "limit")
    return Estimate(idle.fall_asleep_s, (edge, Term("noise", idle.fall_asleep_scatter_s)))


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
    return Estimate(wake.latency_s, (Term("noise", wake.latency_uncertainty_s),), can_vanish=True)


def _wake_energy(segment: Segment) -> Found:
    if not (segment.idle and (wake := segment.idle.wake)):
        return _no_wake(segment)
    if wake.energy_j is None:
        return Withheld("The drive did not sleep again between the reads.")
    awake_w = segment.idle.references_w.get("active", 0)
    asleep_w = segment.idle.floor_w or segment.power.mean_w or 0
    meter = rise_terms(segment.power, asleep_w, awake_w, wake.energy_j)
    return Estimate(wake.energy_j, (*meter, Term("noise", wake.energy_scatter_j)))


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

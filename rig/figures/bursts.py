"""The figures of bursts: an idle drive's periodic work, and single I/Os."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from rig.figures.figure import Basis, Figure, Found, Withheld
from rig.figures.meter_error import rise_terms
from rig.figures.uncertainty import Estimate, Term

if TYPE_CHECKING:
    from rig.models.patterns import Bursts, Periodic
    from rig.models.run import Segment


def burst_energy(segment: Segment, bursts: Bursts) -> Estimate:
    meter = rise_terms(segment.power, bursts.floor_w, bursts.high_w, bursts.energy_j)
    return Estimate(bursts.energy_j, (*meter, Term("noise", bursts.energy_scatter_j)))


def _period(_: Segment, periodic: Periodic) -> Estimate:
    return Estimate(periodic.period_s, (Term("noise", periodic.period_scatter_s),))


def _of_costliest(read: Callable[[Segment, Periodic], Estimate], segment: Segment) -> Found:
    if segment.periodic is None:
        return None
    if not segment.periodic:
        return Withheld("No burst repeats. It takes at least three.")
    return read(segment, segment.periodic[0])


def _io_energy(segment: Segment) -> Found:
    return burst_energy(segment, segment.single_ios) if segment.single_ios else None


def _io_busy_time(segment: Segment) -> Found:
    if (ios := segment.single_ios) is None:
        return None
    return Estimate(ios.busy_s, (Term("sync", ios.busy_doubt_s, "limit"),), can_vanish=True)


_Periodic = partial(Figure, section="idle", shown_in="details", needs="idle")
_SingleIo = partial(Figure, section="drive", needs="single_ios")

FIGURES = [
    _Periodic(
        "burst_period",
        "period of bursts",
        "s",
        "higher",
        partial(_of_costliest, _period),
        Basis.SHAPE,
        "idle",
        meaning="The time between an idle drive's costliest regular bursts.",
    ),
    _Periodic(
        "burst_energy",
        "energy of a burst",
        "J",
        "lower",
        partial(_of_costliest, burst_energy),
        Basis.SHAPE | Basis.MEAN,
        "energy",
        meaning="The energy of one of those bursts, above the floor.",
    ),
    _SingleIo(
        "io_energy",
        "energy of one I/O",
        "J",
        "lower",
        _io_energy,
        Basis.SHAPE | Basis.MEAN,
        "energy",
        short_title="energy of one I/O",
        report_unit="mJ",
        meaning="The energy of a lone I/O above the floor, until the drive is at rest again.",
    ),
    _SingleIo(
        "io_busy_time",
        "busy afterwards",
        "s",
        "lower",
        _io_busy_time,
        Basis.SHAPE,
        "latency",
        shown_in="tables",
        meaning="How long after a lone I/O completes the power is back at the floor.",
    ),
]

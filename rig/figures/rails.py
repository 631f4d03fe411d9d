"""Each standard rail's current and voltage."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from rig.figures.figure import Basis, Figure, Found, Withheld
from rig.figures.meter_error import channel_terms
from rig.figures.power import energy, highest_sample, mean_power
from rig.figures.uncertainty import Estimate, Term, scaled

if TYPE_CHECKING:
    from rig.models.run import RailFigures, Segment

RAILS = "12V", "5V", "3V3"

_Read = Callable[["Segment", str, "RailFigures"], Found]


def _in_amps(watts: Found, rail: RailFigures) -> tuple[Term, ...]:
    """Only the total's scatter and edges are known, and one rail's are taken to be as large."""
    if not (isinstance(watts, Estimate) and rail.mean_v):
        return Term("noise", None), Term("sync", None)
    return scaled((it for it in watts.terms if it.cause != "meter"), 1 / rail.mean_v)


def _current(segment: Segment, name: str, rail: RailFigures) -> Found:
    if rail.mean_a is None:
        return None
    meter = channel_terms(segment.power, name, "current", None)
    return Estimate(rail.mean_a, meter + _in_amps(mean_power(segment), rail))


def _peak_current(segment: Segment, name: str, rail: RailFigures) -> Found:
    if rail.max_a is None:
        return None
    meter = channel_terms(segment.power, name, "current", rail.max_a)
    return Estimate(rail.max_a, meter + _in_amps(highest_sample(segment), rail))


def _voltage(segment: Segment, name: str, rail: RailFigures) -> Found:
    if rail.mean_v is None or rail.min_v is None or rail.max_v is None:
        return None
    # It moves because the current does, by no more than their swings' ratio.
    swing_a = (rail.max_a or 0) - (rail.min_a or 0)
    ohms = (rail.max_v - rail.min_v) / swing_a if swing_a else 0
    meter = channel_terms(segment.power, name, "voltage", rail.mean_v)
    return Estimate(rail.mean_v, meter + scaled(_in_amps(mean_power(segment), rail), ohms))


def _min_voltage(segment: Segment, name: str, rail: RailFigures) -> Found:
    if rail.min_v is None:
        return None
    meter = channel_terms(segment.power, name, "voltage", rail.min_v)
    return Estimate(rail.min_v, (*meter, Term("noise", None)))


def _charge(segment: Segment, name: str, rail: RailFigures) -> Found:
    if not (segment.power_up and isinstance(amps := _current(segment, name, rail), Estimate)):
        return None
    # Whatever makes the energy uncertain, the doubt about when it was ready included, does so here.
    joules, length_s = energy(segment), (segment.end_s - segment.start_s) * segment.power.coverage
    meter = (it for it in amps.terms if it.cause == "meter")
    return Estimate(amps.value * length_s, scaled(meter, length_s) + _in_amps(joules, rail))


def _current_rise(segment: Segment, name: str, rail: RailFigures) -> Found:
    if not (segment.power_up and (inrush := segment.power_up.rails.get(name))):
        return None
    peak = _peak_current(segment, name, rail)
    assert isinstance(peak, Estimate)
    # How much of an edge two samples catch is chance, and the meter's own speed may blunt it.
    terms = *scaled(peak.terms, 1 / inrush.rise_s), Term("noise", None)
    return Estimate(inrush.rise_a_per_s, terms)


def _of_rail(read: _Read, name: str, segment: Segment) -> Found:
    if (rail := segment.power.rails.get(name)) is None or not rail.used:
        return None
    if segment.power.overloaded:
        return Withheld("A reading was out of the meter's range.")
    return read(segment, name, rail)


def _rail_figures(rail: str) -> Iterator[Figure]:
    mean = Figure("", "", "", "lower", lambda _: None, Basis.MEAN, shown_in="details")
    peak = replace(mean, rests_on=Basis.PEAKS, category="peak")
    start = replace(peak, section="drive", needs="power_up")
    for like, key, title, unit, read in (
        (mean, "current", "average current", "A", _current),
        (peak, "peak_current", "peak current", "A", _peak_current),
        (mean, "voltage", "average voltage", "V", _voltage),
        (peak, "min_voltage", "lowest voltage", "V", _min_voltage),
        (start, "current_rise", "steepest rise of current at power-up", "A/s", _current_rise),
        (replace(start, rests_on=Basis.MEAN), "charge", "charge taken until ready", "C", _charge),
    ):
        yield replace(
            like,
            key=f"{key}_{rail}",
            title=f"{title} on {rail}",
            unit=unit,
            better="higher" if unit == "V" else "lower",
            read=partial(_of_rail, read, rail),
            meaning=f"The {title} on the {rail} rail.",
        )


FIGURES = [figure for rail in RAILS for figure in _rail_figures(rail)]

"""Which part of an error bar is the largest, and what would shrink it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rig.figures.figure import Basis, Figure, FigureValue
from rig.figures.uncertainty import KNOWN_OF_METER, Source, sizes_by_source

if TYPE_CHECKING:
    from rig.models.run import Segment

_WORTH_CALIBRATING = 2  # how many times the rest of the meter's error an offset must be
_LOWEST_RANGE_A = 0.001
_E12 = 10, 12, 15, 18, 22, 27, 33, 39, 47, 56, 68, 82, 100
_EDGES = "Measure for longer, or set `calibrate_sync`, so that the edges count for less."
_LONGER = "Measure for longer, as four times the time halves the scatter"


def accuracy_sources(segments: Iterable[Segment]) -> list[str]:
    """Lists where the accuracy of the segments' readings comes from."""
    bands = []
    for errors in filter(None, (segment.power.errors for segment in segments)):
        for rail in errors.rails.values():
            bands += [*rail.voltage, *(rail.current[at] for at in rail.use)]
    return list(dict.fromkeys(band.source for band in bands if band.is_known))


def largest_part(found: FigureValue) -> str | None:
    """A part whose size is not known may be the largest, so it comes first."""
    if found.unknown:
        return found.unknown[0]
    largest = max(found.parts, key=lambda cause: found.parts[cause] or 0, default=None)
    return largest if largest and largest != KNOWN_OF_METER and found.parts[largest] else None


def remedy(figure: Figure, found: FigureValue, segment: Segment) -> str:
    """Returns a sentence on the largest part, or nothing if nothing would shrink it."""
    part = largest_part(found)
    if found.low is None or part is None:
        return ""
    if part == "meter":
        return _meter_remedy(figure, found, segment)
    if part == "sensor":
        return "The drive states no accuracy for its own sensor."
    if part == "sync":
        return "" if figure.rests_on & Basis.SHAPE else _EDGES
    if figure.rests_on & Basis.WAKE or figure.key == "fall_asleep_time":
        return "Time more wake-ups, with `wakes`."
    if found.parts[part] is None:
        return "Repeat the test, as nothing in this segment shows its scatter."
    if figure.rests_on & Basis.PEAKS:
        return "Use a peak over a longer time, as noise lifts the highest of many samples."
    return f"{_LONGER}, or give a `precision`." if figure.key == "mean_power" else f"{_LONGER}."


def _meter_remedy(figure: Figure, found: FigureValue, segment: Segment) -> str:
    errors = segment.power.errors
    if not (errors and errors.meter):
        return "An imported trace does not say how accurate its meter is."
    if found.parts["meter"] is None:
        if any(band.gain for rail in errors.rails.values() for band in rail.current):
            return (
                "Some readings are outside the meter's rating. Extend `accuracy` in the bench file."
            )
        return "Give the meter's `accuracy` in the bench file."
    assert found.estimate
    sizes = sizes_by_source(term for term in found.estimate.terms if term.cause == "meter")
    (_, _, source), size = max(sizes.items(), key=lambda pair: pair[1])
    assert isinstance(source, Source)
    rail, bands = segment.power.rails[source.rail], errors.rails[source.rail]
    if source.quantity == "clipping":
        return (
            f"Noise on {source.rail} is cut off at zero. Leave out that rail, or set `averaging`."
        )
    basis = next(it.basis for it in getattr(bands, source.quantity) if it.name == source.band)
    if basis != "rating":
        return "It is calibrated. A finer resistor or multimeter, nearer this load, may narrow it."
    volts, amps = rail.mean_v or 0, rail.mean_a or 0
    ratio = (found.value or 0) / (segment.power.mean_w or 1) if figure.unit == "W" else 1
    if amps < _LOWEST_RANGE_A or not 0.6 < ratio < 1.6 or figure.rests_on & Basis.WAKE:
        return "Calibrate near the current that it was read at, with a resistor and a multimeter."
    command = f"`rig calibrate --load {source.rail}={_stock_resistor(volts / amps):g}ohm`"
    is_offset = size > _WORTH_CALIBRATING * (sum(sizes.values()) - size)
    if source.quantity == "current" and is_offset:
        return f"Run {command}."
    return f"Run {command} with --volts, as only a multimeter shows the voltage's error."


def _stock_resistor(ohms: float) -> float:
    decade = 10.0 ** math.floor(math.log10(abs(ohms) or 1) - 1)
    return min((it * decade for it in _E12), key=lambda it: abs(it - ohms))

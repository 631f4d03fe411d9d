"""Cutting each channel's readings into bands that have one accuracy and one correction."""

import itertools
import math
from typing import NamedTuple

from rig.figures.meter_error import band_at, rail_terms
from rig.figures.uncertainty import half_width
from rig.meters.accuracy import MeterKnowledge, RailZero
from rig.models.accuracy import LoadCalibration, RatedRange
from rig.models.error_sources import Band, BandUse
from rig.models.run import Channel
from rig.storage.trace.watts import shifted
from rig.units import format_quantity

CURRENT_REACH, _VOLTAGE_REACH = 2, 1.15
"""A calibration corrects readings within this factor of its own, and only in the same range."""

_UNKNOWN = Band(top=None, name="any", source="not known", is_known=False)


class Correction(NamedTuple):
    """A calibration's band, with the readings that it covers."""

    bottom: float
    top: float
    band: Band


def with_accuracy(channels: list[Channel], known: MeterKnowledge) -> list[Channel]:
    """Returns the channels, with bands on each rail's voltage and current."""
    rated = {(it.type, it.rail): it for it in channels}
    for rail in dict.fromkeys(it.rail for it in channels if it.rail):
        for quantity in ("voltage", "current"):
            if channel := rated.get((quantity, rail)):
                rated[quantity, rail] = _with_bands(channel, _uncalibrated(channel, known))
        voltage, current = rated.get(("voltage", rail)), rated.get(("current", rail))
        if voltage and current and rail in known.loads:
            pair = calibrated_pair(voltage, current, known.loads[rail])
            rated["voltage", rail], rated["current", rail] = pair
    return [rated[it.type, it.rail] if it.type in ("voltage", "current") else it for it in channels]


def calibrated_pair(
    voltage: Channel, current: Channel, loads: list[LoadCalibration]
) -> tuple[Channel, Channel]:
    """The voltage comes first, because a resistor's current is worked out from it."""
    loads = sorted(loads, key=lambda load: load.date)
    by_multimeter = filter(None, (_multimeter_correction(voltage, load) for load in loads))
    voltage = _corrected(voltage, list(by_multimeter))
    by_resistor = [
        correction
        for load in loads
        for correction in [resistor_correction(voltage, current, load)]
        if _narrows(voltage, current, load, correction.band)
    ]
    return voltage, _corrected(current, by_resistor)


def resistor_correction(voltage: Channel, current: Channel, load: LoadCalibration) -> Correction:
    true_a = load_volts(voltage, load) / load.resistor_ohm
    limit_a = true_a * load.tolerance_percent / 100 + load.scatter_a
    source = f"a {load.resistor_ohm:g} Ω resistor on {load.date}"
    band = Band(top=None, name="", source=source, basis="resistor", offset=limit_a, pivot=true_a)
    return _around(current, load.read_current_a, CURRENT_REACH, band)


def load_volts(voltage: Channel, load: LoadCalibration) -> float:
    return float(shifted(voltage, load.read_voltage_v * voltage.gain + voltage.offset))


def load_error_w(voltage: Channel, current: Band, volts: float, amps: float) -> float | None:
    """Returns the meter's half-width for a steady load, or None if it is not known."""
    use = [(current, BandUse(share=1, mean_a=amps))]
    terms = list(rail_terms("", "", voltage.accuracy or [], volts, use, volts * amps))
    return None if any(term.size is None for term in terms) else half_width(terms)


def _narrows(voltage: Channel, current: Channel, load: LoadCalibration, band: Band) -> bool:
    """Without a multimeter, a large current is known no better than the meter reads it."""
    point = load_volts(voltage, load), band.pivot
    before_w = load_error_w(voltage, band_at(current.accuracy or [_UNKNOWN], band.pivot), *point)
    return before_w is None or (load_error_w(voltage, band, *point) or math.inf) < before_w


def _multimeter_correction(voltage: Channel, load: LoadCalibration) -> Correction | None:
    if not (load.multimeter_v and load.multimeter_percent):
        return None
    true_v, source = load.multimeter_v, f"a multimeter on {load.date}"
    limit_v = true_v * load.multimeter_percent / 100
    rated = band_at(voltage.accuracy or [_UNKNOWN], true_v)
    if rated.is_known and rated.limit_at(true_v) <= limit_v:
        return None
    band = Band(top=None, name="", source=source, basis="multimeter", offset=limit_v, pivot=true_v)
    return _around(voltage, load.read_voltage_v, _VOLTAGE_REACH, band)


def _around(channel: Channel, raw_reading: float, reach: float, band: Band) -> Correction:
    """One point shows nothing of the gain, so the rated gain applies to the distance from it."""
    reading = raw_reading * channel.gain + channel.offset
    spans = _spans(channel.accuracy or [_UNKNOWN])
    bottom, top, rated = next(it for it in spans if reading <= it.top)
    name = f"{format_quantity(band.pivot, channel.unit, 6)} read as {reading:.9g}"
    own = {"name": name, "gain": rated.gain, "is_known": rated.is_known}
    band = band.model_copy(update=own | {"shift": band.pivot - reading})
    return Correction(max(bottom, reading / reach), min(top, reading * reach), band)


def _corrected(channel: Channel, corrections: list[Correction]) -> Channel:
    """Where corrections overlap, the later one counts."""
    if not corrections:
        return channel
    layers = [*_spans(channel.accuracy or [_UNKNOWN]), *corrections]
    edges = sorted({edge for layer in layers for edge in (layer.bottom, layer.top)})
    bands = []
    for bottom, top in itertools.pairwise(edges):
        band = next(it.band for it in reversed(layers) if it.bottom <= bottom and top <= it.top)
        bands.append(band.model_copy(update={"top": top if math.isfinite(top) else None}))
    return _with_bands(channel, bands)


def _uncalibrated(channel: Channel, known: MeterKnowledge) -> list[Band]:
    own = known.rail_ratings.get(channel.rail or "")
    rating = own if own and getattr(own, channel.type) else known.rating
    ranges: list[RatedRange] = getattr(rating, channel.type, [])
    bands = _rated(ranges, rating.source, channel.unit) if rating and ranges else [_UNKNOWN]
    zero = known.zeros.get(channel.rail or "") if channel.type == "current" else None
    if known.is_vendors and rating is not own and channel.type == "current" and ranges:
        # `current_offset` is added to every reading, and only a zero shows where that is right.
        bands = [it.model_copy(update={"offset": it.offset + abs(channel.offset)}) for it in bands]
    if zero:
        bands = _zeroed(bands, zero, channel.offset)
    if typed := [
        it for it in (channel.gain - 1, channel.type == "voltage" and channel.offset) if it
    ]:
        bands = [it.model_copy(update={"name": f"{it.name}, adjusted by {typed}"}) for it in bands]
    return [] if bands == [_UNKNOWN] else bands


def _rated(ranges: list[RatedRange], source: str, unit: str) -> list[Band]:
    """A reading outside every range is taken to be no better than in the next one."""
    bands, edge = [], -math.inf
    for rated in ranges:
        (bottom, top), (offset, gain) = rated.span, rated.offset_and_gain
        ends = [format_quantity(it, unit) if math.isfinite(it) else "any" for it in rated.span]
        name = "any" if ends == ["any", "any"] else " to ".join(ends)
        band = Band(top=top, name=name, source=source, offset=offset, gain=gain)
        if edge < bottom:
            bands.append(band.model_copy(update={"top": bottom, "is_known": False}))
        bands.append(band)
        edge = top
    bands.append(bands[-1].model_copy(update={"is_known": False}))
    bands = bands if math.isfinite(edge) else bands[:-1]
    return [*bands[:-1], bands[-1].model_copy(update={"top": None})]


def _zeroed(bands: list[Band], zero: RailZero, applied_a: float) -> list[Band]:
    """A zero is read in the lowest range, and shows the offset of that range alone."""
    lowest, left_a = bands[0], abs(zero.offset_a + applied_a)
    is_rated = lowest is not _UNKNOWN
    changed: dict[str, object] = {"zero_origin": zero.origin}
    if not is_rated or abs(left_a - lowest.offset) > zero.uncertainty_a:  # else it shows nothing
        changed |= {"offset": left_a + zero.uncertainty_a, "basis": "zero"}
        changed["source"] = f"{lowest.source}, and a zero" if is_rated else "a zero"
        changed["name"] = f"{lowest.name}, zeroed by {applied_a:.9g}"
    zeroed = [it.model_copy(update=changed) if it.name == lowest.name else it for it in bands]
    zeroed[0].is_known = is_rated  # it now lies between two points that were checked
    return zeroed


def _spans(bands: list[Band]) -> list[Correction]:
    edges = [-math.inf, *(math.inf if band.top is None else band.top for band in bands)]
    return [
        Correction(*span, it) for span, it in zip(itertools.pairwise(edges), bands, strict=True)
    ]


def _with_bands(channel: Channel, bands: list[Band]) -> Channel:
    return channel.model_copy(update={"accuracy": bands})

"""The meter's part of a figure's error, from the band in which each sample was read."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rig.figures.uncertainty import Estimate, Source, Term, scaled
from rig.models.error_sources import Band, BandUse, RailErrorSources

if TYPE_CHECKING:
    from rig.models.run import PowerFigures, RailFigures

_NEGLIGIBLE_SHARE = 0.05  # of a figure, which may be read outside the rated ranges
_NEAR_THE_MEAN = 0.1

Use = list[tuple[Band, BandUse]]


def mean_as_read(power: PowerFigures) -> Estimate:
    """Returns the window's mean power, with the meter's error alone."""
    assert power.mean_w is not None
    terms: list[Term] = []
    for name, rail, sources in _rails(power):
        use = [(sources.current[at], it) for at, it in sources.use.items()]
        terms += _terms(power, name, rail, sources, use, power.mean_w)
        if sources.clipping_a:
            source = Source(_meter(power), name, "clipping")
            terms.append(Term("meter", sources.clipping_a * (rail.mean_v or 0), "bias", source))
    return Estimate(power.mean_w, tuple(terms) or (Term("meter", None),))


def level_as_read(power: PowerFigures, watts: float) -> Estimate:
    """Returns a peak or another level of the window's power, with the meter's error alone."""
    assert power.mean_w is not None
    excess_w = watts - power.mean_w
    if abs(excess_w) <= _NEAR_THE_MEAN * abs(power.mean_w):
        return Estimate(watts, scaled(mean_as_read(power).terms, watts / (power.mean_w or 1)))
    # Only the total is known at a peak, so each rail takes a share by how far it swings.
    rails, terms = list(_rails(power)), list[Term]()
    is_inside = (power.min_w or 0) <= watts <= (power.peak_w.get("sample") or 0)
    swings_w = [_swing_w(it, excess_w) if is_inside else abs(it.mean_w or 0) for _, it, _ in rails]
    for (name, rail, sources), swing_w in zip(rails, swings_w, strict=True):
        own_w = excess_w * swing_w / (sum(swings_w) or 1)
        amps = (rail.mean_a or 0) + own_w / (rail.mean_v or math.inf)
        bands = [band_at(sources.current, amps)] if sources.current else []
        use = [(band, BandUse(share=1, mean_a=amps)) for band in bands]
        terms += _terms(power, name, rail, sources, use, watts)
    return Estimate(watts, tuple(terms) or (Term("meter", None),))


def rise_terms(power: PowerFigures, low_w: float, high_w: float, size: float) -> tuple[Term, ...]:
    """Returns the errors of a `size` that comes of the rise from one level to another.

    An error that both levels share cancels.
    """
    if power.mean_w is None or high_w <= low_w:
        return (Term("meter", None),)
    rise = level_as_read(power, high_w) - level_as_read(power, low_w)
    return scaled(rise.terms, size / rise.value)


def channel_terms(
    power: PowerFigures, rail: str, quantity: str, level: float | None
) -> tuple[Term, ...]:
    """Returns the errors of a rail's volts or amps at a level or, for None, of its mean current."""
    sources = power.errors.rails.get(rail) if power.errors else None
    if not (sources and (bands := getattr(sources, quantity))):
        return (Term("meter", None),)
    if level is None:
        use = [(bands[at], it.mean_a, it.share) for at, it in sources.use.items()]
    else:
        use = [(band_at(bands, level), level, 1)]
    channel = Source(_meter(power), rail, quantity)
    terms = [term for each in use for term in _band_terms(channel, *each)]
    sizes = [(abs(reading) * share, band.is_known) for band, reading, share in use]
    unrated = sum(size for size, is_known in sizes if not is_known)
    if not use or unrated > _NEGLIGIBLE_SHARE * sum(size for size, _ in sizes):
        terms.append(Term("meter", None))
    return tuple(terms)


def band_at(bands: list[Band], value: float) -> Band:
    """`value` has had its shift. Where that leaves a choice of bands, the worst counts."""
    holding, bottom = [], -math.inf
    for band in bands:
        top = math.inf if band.top is None else band.top
        if bottom < value - band.shift <= top:
            holding.append(band)
        bottom = top
    return max(holding or bands, key=lambda band: band.limit_at(value))


def rail_terms(
    meter: str, rail: str, voltage: list[Band], volts: float, use: Use, whole_w: float
) -> Iterator[Term]:
    """Yields one rail's errors in watts. `whole_w` is the power of all rails."""
    amps = borrowed_a = unrated_a = 0.0
    for band, (share, mean_a) in ((band, (it.share, it.mean_a)) for band, it in use):
        yield from _band_terms(Source(meter, rail, "current"), band, mean_a, share * volts)
        amps += share * mean_a
        if band.basis == "resistor":  # its current was worked out from the meter's own voltage
            borrowed_a += share * band.pivot
        if not band.is_known:
            unrated_a += share * abs(mean_a)
    is_known = bool(use and voltage) and any(band.gain or band.is_known for band, _ in use)
    if voltage:
        band = band_at(voltage, volts)
        yield from _band_terms(Source(meter, rail, "voltage"), band, volts, amps + borrowed_a)
        unrated_a = unrated_a if band.is_known else abs(amps)
    if not is_known or unrated_a * abs(volts) > _NEGLIGIBLE_SHARE * abs(whole_w):
        yield Term("meter", None, source=Source(meter, rail) if meter else None)


def _band_terms(channel: Source, band: Band, reading: float, factor: float) -> Iterator[Term]:
    source = Source(channel.meter, channel.rail, channel.quantity, band.name)
    yield Term("meter", band.offset * factor, "limit", source, "offset")
    yield Term("meter", band.gain * (reading - band.pivot) * factor, "limit", source, "gain")


def _terms(
    power: PowerFigures,
    name: str,
    rail: RailFigures,
    sources: RailErrorSources,
    use: Use,
    whole_w: float,
) -> Iterator[Term]:
    return rail_terms(_meter(power), name, sources.voltage, rail.mean_v or 0, use, whole_w)


def _rails(power: PowerFigures) -> Iterator[tuple[str, RailFigures, RailErrorSources]]:
    for name, sources in power.errors.rails.items() if power.errors else ():
        yield name, power.rails[name], sources


def _meter(power: PowerFigures) -> str:
    return (power.errors and power.errors.meter) or ""


def _swing_w(rail: RailFigures, direction: float) -> float:
    furthest_a = rail.max_a if direction > 0 else rail.min_a
    return abs(((furthest_a or 0) - (rail.mean_a or 0)) * (rail.mean_v or 0))

"""The figures that every segment has: its mean power, its peaks and its energy."""

from __future__ import annotations

import math
from dataclasses import replace
from statistics import NormalDist
from typing import TYPE_CHECKING

from rig.figures.figure import Basis, Figure, Found, Withheld
from rig.figures.meter_error import level_as_read, mean_as_read
from rig.figures.uncertainty import Estimate, Source, Term, as_luck

if TYPE_CHECKING:
    from rig.models.run import PowerFigures, Segment

_NO_SAMPLES = Withheld("The segment has no samples.")
_PEAK_WINDOWS = {
    "100us": ("100 µs", 1e-4),
    "1ms": ("1 ms", 1e-3),
    "100ms": ("100 ms", 0.1),
    "1s": ("1 s", 1),
    "10s": ("10 s", 10),
}


def mean_power(segment: Segment) -> Estimate | Withheld:
    power = segment.power
    if power.mean_w is None:
        return _NO_SAMPLES
    terms = mean_as_read(power).terms + _scatter(segment, segment.is_one_job)
    # An edge that is off swaps some of the window for what lies beside it.
    return Estimate(power.mean_w, terms + _edge_terms(segment, power.mean_w))


def energy(segment: Segment) -> Found:
    power = segment.power
    if power.mean_w is None or power.energy_j is None:
        return _NO_SAMPLES
    # Somebody chose a named window's edges, so its energy is that of whatever happened in it.
    is_named = segment.test.kind == "window" and segment.role != "whole"
    terms = mean_as_read(power).terms + _scatter(segment, segment.is_one_job or is_named)
    watts = Estimate(power.mean_w, terms + _edge_terms(segment, 0))
    return replace(watts * ((power.end_s - power.start_s) * power.coverage), value=power.energy_j)


def _scatter(segment: Segment, is_one_job: bool) -> tuple[Term, ...]:
    errors = segment.power.errors
    scatter = (Term("noise", errors.mean_scatter_w if errors else None),)
    if not (is_one_job and errors and errors.mean_scatter_w is not None):
        return scatter
    noise_w = 1.96 * (errors.sample_noise_w or 0) / math.sqrt(segment.power.samples)
    return Term("noise", noise_w), *as_luck(scatter)


def _edge_terms(segment: Segment, from_w: float) -> tuple[Term, ...]:
    errors, length_s = segment.power.errors, segment.end_s - segment.start_s
    if not errors or errors.around_edges_w is None:
        return (Term("sync", None),) if segment.sync.uncertainty_s else ()
    share = min(errors.edge_doubt_s / length_s, 1)
    steps_w = (max(abs(watts - from_w) for watts in sides) for sides in errors.around_edges_w)
    return tuple(Term("sync", share * step_w, "limit") for step_w in steps_w)


def _extreme(segment: Segment, name: str, watts: float) -> Estimate:
    """It is what happened in this window. How far another window's would differ is its luck."""
    power, errors, peak = segment.power, segment.power.errors, segment.power.peaks.get(name)
    if power.mean_w is None or errors is None:
        return Estimate.of_unknown_error(watts)
    read = level_as_read(power, watts)
    # An inrush is no matter of luck, as every power-up has one.
    luck = Term("noise", 0 if segment.power_up else errors.peak_scatter_w.get(name), "luck")
    if errors.sample_noise_w is None:
        return Estimate(watts, (*read.terms, luck, Term("noise", None)))
    # The highest of many noisy readings is too high, but no peak is under the mean.
    count = (power.end_s - power.start_s) * power.coverage / peak.length_s if peak else math.inf
    count = max(min(count, power.samples), 1)
    noise_w = errors.sample_noise_w * math.sqrt(count / power.samples)
    tries = min(4 * count - 3, power.samples)  # overlapping means have several tries in each length
    lift_w = min(noise_w * NormalDist().inv_cdf(1 - 0.025 / tries), abs(watts - power.mean_w))
    lift = Term("noise", lift_w, "bias", Source(errors.meter or "", quantity="noise", band=name))
    under_w, over_w = _edge_reaches_w(power, name)
    edges = Term("sync", max(under_w, over_w), "limit")
    # Noise reaches toward the mean by its lift, and away from it only as far as one reading's does.
    usual_w = min(1.96 * noise_w, lift_w)
    under_w += read.half_width + (usual_w if name == "lowest" else lift_w)
    over_w += read.half_width + (lift_w if name == "lowest" else usual_w)
    return Estimate(watts, (*read.terms, luck, lift, edges), (watts - under_w, watts + over_w))


def _edge_reaches_w(power: PowerFigures, name: str) -> tuple[float, float]:
    """Returns how much lower and higher an extreme would be, if the edges were elsewhere."""
    errors, peak = power.errors, power.peaks.get(name)
    assert errors
    if name == "lowest":
        sample_w, between_w, share = power.min_w, errors.lowest_between_w, 1.0
    else:
        sample_w, between_w = power.peak_w.get("sample"), errors.highest_between_w
        share = min(errors.edge_doubt_s / peak.length_s, 1) if peak else 1
    if sample_w is None or between_w is None:
        return 0, 0
    return share * max(sample_w - between_w[0], 0), share * max(between_w[1] - sample_w, 0)


def _lowest_sample(segment: Segment) -> Found:
    watts = segment.power.min_w
    return _NO_SAMPLES if watts is None else _extreme(segment, "lowest", watts)


def highest_sample(segment: Segment) -> Found:
    watts = segment.power.peak_w.get("sample")
    return _NO_SAMPLES if watts is None else _extreme(segment, "sample", watts)


def _moving_peak(window: str) -> Figure:
    length, length_s = _PEAK_WINDOWS[window]

    def read(segment: Segment) -> Found:
        if (watts := segment.power.peak_w.get(window)) is not None:
            return _extreme(segment, window, watts)
        if segment.end_s - segment.start_s < length_s:
            return Withheld(f"The segment is shorter than {length}.")
        return Withheld(f"The samples are too far apart, or too broken by gaps, for {length}.")

    return Figure(
        f"peak_{window}",
        f"peak power over {length}",
        "W",
        "lower",
        read,
        Basis.PEAKS,
        "peak",
        shown_in="tables" if window == "100us" else "details",
        short_title=f"peak, {length}",
        meaning=f"The highest mean power over any {length}.",
    )


FIGURES = [
    Figure(
        "mean_power",
        "average power",
        "W",
        "lower",
        mean_power,
        Basis.MEAN,
        meaning="The mean power of all samples.",
    ),
    Figure(
        "peak_sample",
        "peak power",
        "W",
        "lower",
        highest_sample,
        Basis.PEAKS,
        "peak",
        short_title="peak, sample",
        meaning="The highest single sample.",
    ),
    *map(_moving_peak, _PEAK_WINDOWS),
    Figure(
        "min_power",
        "lowest sample",
        "W",
        "lower",
        _lowest_sample,
        Basis.PEAKS,
        shown_in="details",
        meaning="The lowest single sample.",
    ),
    Figure(
        "energy",
        "energy",
        "J",
        "lower",
        energy,
        Basis.MEAN,
        "energy",
        meaning="The mean power times the time that has samples.",
    ),
]

"""The figures that every segment has: its mean power, its peaks and its energy."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rig.figures.figure import Basis, Estimate, Figure, Found, Withheld

if TYPE_CHECKING:
    from rig.models.run import Segment

_NO_SAMPLES = Withheld("The segment has no samples.")
_PEAK_WINDOWS = {
    "100us": ("100 µs", 1e-4),
    "1ms": ("1 ms", 1e-3),
    "100ms": ("100 ms", 0.1),
    "1s": ("1 s", 1),
    "10s": ("10 s", 10),
}


def idle_estimate(watts: float, segment: Segment) -> Estimate:
    """An idle segment knows how far the meter's zero can put a small power off."""
    if not segment.idle or (bound_w := segment.idle.bound_w) is None:
        return Estimate(watts)
    return Estimate(watts, {"meter": bound_w}, under=bound_w if watts < bound_w else None)


def _mean_power(segment: Segment) -> Found:
    mean_w = segment.power.mean_w
    return _NO_SAMPLES if mean_w is None else idle_estimate(mean_w, segment)


def _energy(segment: Segment) -> Found:
    power = segment.power
    if power.mean_w is None or power.energy_j is None:
        return _NO_SAMPLES
    if (under_w := idle_estimate(power.mean_w, segment).under) is None:
        return power.energy_j
    return Estimate(power.energy_j, under=under_w * (power.end_s - power.start_s) * power.coverage)


def _lowest_sample(segment: Segment) -> Found:
    return _NO_SAMPLES if segment.power.min_w is None else segment.power.min_w


def _highest_sample(segment: Segment) -> Found:
    watts = segment.power.peak_w.get("sample")
    return _NO_SAMPLES if watts is None else watts


def _moving_peak(window: str) -> Figure:
    length, length_s = _PEAK_WINDOWS[window]

    def read(segment: Segment) -> Found:
        if (watts := segment.power.peak_w.get(window)) is not None:
            return watts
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
        _mean_power,
        Basis.MEAN,
        meaning="The mean power of all samples.",
    ),
    Figure(
        "peak_sample",
        "peak power",
        "W",
        "lower",
        _highest_sample,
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
        _energy,
        Basis.MEAN,
        "energy",
        meaning="The mean power times the time that has samples.",
    ),
]

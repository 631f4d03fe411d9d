"""The percentiles of a segment's power."""

from __future__ import annotations

from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING

from rig.figures.figure import Basis, Figure, Found, Withheld
from rig.figures.meter_error import level_as_read
from rig.figures.uncertainty import Estimate, Source, Term, as_luck, half_width

if TYPE_CHECKING:
    from rig.models.run import Segment

PERCENTILES = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999}


def _percentile(segment: Segment, name: str) -> Found:
    power, share = segment.power, PERCENTILES[name]
    if segment.distribution is None or power.mean_w is None:
        return None
    readings = power.samples if (own := segment.distribution.readings) is None else own
    if readings < (needed := round(1 / (1 - share))):
        return Withheld(f"It takes {needed:,} samples, and there were {readings:,}.")
    if (found := segment.distribution.percentiles.get(name)) is None:
        return Withheld("Bins cannot give it. If its samples were kept, an explanation reads them.")
    watts, (low_w, high_w) = found.watts, found.within_w
    fixed = (
        *level_as_read(power, watts).terms,
        Term("noise", max(watts - low_w, high_w - watts), "limit"),
        _lift(segment, watts, share),
    )
    scatter: tuple[Term, ...] = (Term("noise", found.scatter_w and max(found.scatter_w)),)
    if segment.is_one_job or not found.scatter_w:
        return Estimate(watts, fixed + (as_luck(scatter) if segment.is_one_job else scatter))
    under_w, over_w = (it + half_width(fixed) for it in found.scatter_w)
    return Estimate(watts, fixed + scatter, (watts - under_w, watts + over_w))


def _lift(segment: Segment, watts: float, share: float) -> Term:
    """The meter's noise widens the distribution, by at most this much."""
    errors = segment.power.errors
    if errors is None or errors.sample_noise_w is None:
        return Term("noise", None)
    lift_w = errors.sample_noise_w * NormalDist().inv_cdf(share)
    source = Source(errors.meter or "", quantity="noise", band=str(share))
    return Term("noise", min(lift_w, abs(watts - (segment.power.min_w or 0))), "bias", source)


FIGURES = [
    Figure(
        f"power_{name}",
        f"{name} power",
        "W",
        "lower",
        partial(_percentile, name=name),
        Basis.POWER,
        "peak",
        shown_in="details",
        meaning=f"The power was no higher for {100 * share:g}% of the time.",
    )
    for name, share in PERCENTILES.items()
]

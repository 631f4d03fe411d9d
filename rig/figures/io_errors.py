"""The errors of a segment's speed, latencies and work per watt."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from rig.figures.figure import Withheld
from rig.figures.power import mean_power
from rig.figures.scatter import share_interval
from rig.figures.uncertainty import Estimate, Term, as_luck, scaled

if TYPE_CHECKING:
    from rig.models.run import Segment, Transfer

PERCENTILES = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999, "p99.99": 0.9999}

_BINS_PER_OCTAVE = 64  # in fio's histogram of nanoseconds; the built-in engine's is finer


def speed(segment: Segment, transfer: Transfer, direction: str, value: float) -> Estimate:
    """`value` is any multiple of the transfer's IOPS."""
    assert segment.io
    scatter = _scatter(segment, segment.io.series.scatters[direction])
    return Estimate(1, _count_terms(segment, transfer) + scatter) * value


def per_watt(segment: Segment, value: float) -> Estimate:
    """Speed and power rise and fall together, so their ratio scatters less than either."""
    watts, io = mean_power(segment), segment.io
    assert io and isinstance(watts, Estimate)
    if (scatter := io.series.scatters["per_watt"]) is None:
        ratio = speed(segment, io, "both", 1) / watts
        return replace(ratio * (value / ratio.value), value=value)
    fixed = tuple(term for term in watts.terms if term.cause != "noise")
    terms = _count_terms(segment, io) + scaled(fixed, -1 / watts.value)
    return Estimate(1, terms + _scatter(segment, scatter)) * value


def latency(segment: Segment, transfer: Transfer, which: str) -> Estimate | Withheld:
    if (value_us := transfer.latency_us.get(which)) is None:
        return Withheld("The I/O engine did not report it.")
    if which == "max":  # it is what happened, and another run's could be anywhere in the tail
        usual_us = transfer.latency_us.get("p99") or transfer.latency_us.get("mean", 0)
        return Estimate(value_us, (Term("noise", value_us - usual_us, "luck"),)) * 1e-6
    if which in PERCENTILES and transfer.ios < (needed := fewest_ios(PERCENTILES[which])):
        return Withheld(f"It takes {needed:,} I/Os, and there were {transfer.ios:,}.")
    range_us = transfer.latency_range_us.get(which) or _range_from_percentiles(transfer, which)
    if range_us is None:
        return Estimate(value_us * 1e-6, (Term("noise", None),))
    assert segment.io
    # With a full queue, latency drifts by the same share as speed does.
    is_full = segment.test.io and not (segment.parameters.get("rate") or segment.is_one_job)
    drift_us = value_us * (segment.io.series.scatters["both"] or 0) if is_full else 0
    step_us = _half_bin_us(value_us) if which in PERCENTILES else 0
    under_s, over_s = (
        math.hypot(max(reach_us, drift_us), step_us) * 1e-6
        for reach_us in (value_us - range_us[0], range_us[1] - value_us)
    )
    value_s = value_us * 1e-6
    within = value_s - under_s, value_s + over_s
    return Estimate(value_s, (Term("noise", max(under_s, over_s)),), within)


def fewest_ios(share: float) -> int:
    """With fewer, the percentile may well lie beyond the slowest I/O that was seen."""
    return math.ceil(math.log(0.025) / math.log(share))


def independent_ios(ios: float, iops: float, mean_latency_s: float) -> float:
    """I/Os that are under way together are held up together, so they count as one."""
    return max(ios / max(iops * mean_latency_s, 1), 1)


def _half_bin_us(latency_us: float) -> float:
    octave_ns = 2.0 ** math.floor(math.log2(max(latency_us * 1e3, 1)))
    return octave_ns / _BINS_PER_OCTAVE / 2e3


def _range_from_percentiles(transfer: Transfer, which: str) -> tuple[float, float] | None:
    """For a result that has no histogram, the few percentiles stand in for it."""
    known = transfer.latency_us
    if not known.keys() >= {"mean", "p50", "p99", "max"}:
        return None
    count = independent_ios(transfer.ios, transfer.iops, known["mean"] * 1e-6)
    # Each point is the share of I/Os that were slower, and the latency.
    points = [(1.0, max(2 * known["p50"] - known["p99"], 0))]
    points += [(1 - share, known[it]) for it, share in PERCENTILES.items() if it in known]
    points = [it for it in points if it[0] > 1 / transfer.ios] + [(1 / transfer.ios, known["max"])]
    slower, latencies_us = np.array(points).T
    if which == "mean":
        variance = -np.diff(slower, append=0) @ (latencies_us - known["mean"]) ** 2
        reach_us = 1.96 * math.sqrt(variance / count)
        return known["mean"] - reach_us, known["mean"] + reach_us
    ends = np.maximum(1 - np.array(share_interval(PERCENTILES[which], count)), 1e-12)
    low_us, high_us = np.interp(-np.log(ends), -np.log(slower), latencies_us).tolist()
    return low_us, high_us


def _count_terms(segment: Segment, transfer: Transfer) -> tuple[Term, ...]:
    """Returns shares of the count: for each edge of the window, and for one I/O more or less."""
    assert segment.io
    doubt_s = segment.io.edge_uncertainty_s
    if doubt_s is None:  # a fio result that was laid over a trace has edges of its own
        doubt_s = 0 if segment.added else segment.sync.uncertainty_s
    edge = Term("sync", min(doubt_s * transfer.iops / transfer.ios, 1), "limit")
    return edge, edge, Term("sync", 1 / transfer.ios, "limit")


def _scatter(segment: Segment, share: float | None) -> tuple[Term, ...]:
    terms = (Term("noise", share),)
    return as_luck(terms) if segment.is_one_job else terms

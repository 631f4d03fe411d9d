"""The figures of a segment that ran I/O: its speed, its latencies and its work per watt."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from rig.figures import io_errors
from rig.figures.figure import Basis, Figure, Found, Measurement, ShownIn, Withheld
from rig.figures.power import mean_power
from rig.figures.uncertainty import Estimate

if TYPE_CHECKING:
    from rig.models.run import Efficiency, Segment, Transfer

_LATENCIES = {
    "mean": "The mean time from an I/O's submission to its completion.",
    **{f"p{it}": f"{it}% of the I/Os took no longer." for it in ("50", "99", "99.9", "99.99")},
    "max": "The time that the slowest I/O took.",
}
_IoFigure = partial(Figure, needs="io")
_LATENCY_IN: dict[str, ShownIn] = {"mean": "charts", "p99.99": "charts", "p50": "details"}


def _transfer_figures(direction: str | None) -> Iterator[Figure]:
    """For reads, for writes, or for both together."""

    def reading(value: Callable[[Segment, Transfer], Found]) -> Callable[[Segment], Found]:
        def read(segment: Segment) -> Found:
            transfer = getattr(segment.io, direction, None) if direction else segment.io
            return value(segment, transfer) if transfer else None

        return read

    series = direction or "both"
    iops = reading(lambda segment, it: io_errors.speed(segment, it, series, it.iops))
    mb_per_s = reading(lambda segment, it: io_errors.speed(segment, it, series, it.mb_per_s))
    speed = partial(_IoFigure, rests_on=Basis.SPEED, category="speed")
    yield speed("iops", "speed", "IOPS", "higher", iops, meaning="The I/Os completed each second.")
    yield speed(
        "throughput",
        "data rate",
        "MB/s",
        "higher",
        mb_per_s,
        meaning="The megabytes (10^6 bytes) moved each second.",
    )
    for which, meaning in _LATENCIES.items():
        yield _IoFigure(
            f"latency_{which}",
            "maximum latency" if which == "max" else f"{which} latency",
            "s",
            "lower",
            reading(partial(io_errors.latency, which=which)),
            Basis.LATENCY,
            "latency",
            section="io",
            shown_in=_LATENCY_IN.get(which, "tables"),
            report_unit="µs",
            meaning=meaning,
        )


def _one_direction(direction: str, needs: Measurement) -> Iterator[Figure]:
    for figure in _transfer_figures(direction):
        key, title = f"{direction}_{figure.key}", f"{figure.title} of {direction}s"
        yield replace(figure, key=key, title=title, shown_in="details", needs=needs)


def _per_watt(segment: Segment, value: Callable[[Efficiency], float]) -> Estimate | Withheld | None:
    if segment.io is None:
        return None
    if segment.io.cached:
        return Withheld("The I/O went through the page cache.")
    if not (segment.efficiency and segment.power.mean_w and value(segment.efficiency)):
        return Withheld("The mean power or the speed is not above zero.")
    return io_errors.per_watt(segment, value(segment.efficiency))


def _efficiency(
    key: str, title: str, unit: str, read: Callable[[Segment], Found], meaning: str
) -> Figure:
    basis = Basis.MEAN | Basis.SPEED
    return _IoFigure(key, title, unit, "higher", read, basis, "efficiency", meaning=meaning)


def _joules_per_gb(segment: Segment) -> Found:
    found = _per_watt(segment, lambda it: it.mb_per_s_per_w)
    return Estimate(1e3) / found if isinstance(found, Estimate) else found


def _busy_throughput(segment: Segment) -> Found:
    if not (segment.replay and segment.io):
        return None
    # The busy time is made of the I/Os' latencies, so it scatters by the same share as their mean.
    mean_s, rate = io_errors.latency(segment, segment.io, "mean"), segment.replay.data_rate_mb_per_s
    if not (isinstance(mean_s, Estimate) and mean_s.value):
        return rate
    return replace(mean_s * (rate / mean_s.value), value=rate)


def _act_score(segment: Segment) -> Estimate | Withheld | None:
    if segment.act is None:
        return None
    if not segment.act.passed:
        return Withheld("The drive failed at this load.")
    return Estimate(segment.act.load)  # the load is set, and not measured


def _act_score_per_watt(segment: Segment) -> Found:
    if not isinstance(score := _act_score(segment), Estimate):
        return score
    if isinstance(watts := mean_power(segment), Estimate) and watts.value > 0:
        return score / watts
    return Withheld("The mean power is not above zero.")


FIGURES = [
    *_transfer_figures(None),
    _efficiency(
        "iops_per_watt",
        "work per watt",
        "kIOPS/W",
        partial(_per_watt, value=lambda it: it.kiops_per_w),
        "The IOPS divided by the mean power.",
    ),
    _efficiency(
        "throughput_per_watt",
        "data per watt",
        "MB/s/W",
        partial(_per_watt, value=lambda it: it.mb_per_s_per_w),
        "The data rate divided by the mean power.",
    ),
    replace(
        _efficiency(
            "energy_per_gb", "energy per GB", "J/GB", _joules_per_gb, "The energy spent on each GB."
        ),
        better="lower",
        category="energy",
        section="io",
    ),
    Figure(
        "busy_throughput",
        "data rate while busy",
        "MB/s",
        "higher",
        _busy_throughput,
        Basis.SPEED,
        "speed",
        section="io",
        needs="replay",
        meaning="A replay's data rate, over the time in which any I/O was under way.",
    ),
    Figure(
        "act_score",
        "score",
        "x",
        "higher",
        _act_score,
        Basis.SPEED | Basis.LATENCY,
        "speed",
        section="io",
        needs="act",
        meaning="The ACT load that the drive passed.",
    ),
    Figure(
        "act_score_per_watt",
        "score per watt",
        "x/W",
        "higher",
        _act_score_per_watt,
        Basis.MEAN | Basis.SPEED | Basis.LATENCY,
        "efficiency",
        section="io",
        needs="act",
        meaning="The ACT score divided by the mean power.",
    ),
    *_one_direction("read", "reads"),
    *_one_direction("write", "writes"),
]

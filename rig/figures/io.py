"""The figures of a segment that ran I/O: its speed, its latencies and its work per watt."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from rig.figures.figure import Basis, Figure, Found, Measurement, ShownIn, Withheld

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

    def reading(value: Callable[[Transfer], Found]) -> Callable[[Segment], Found]:
        def read(segment: Segment) -> Found:
            transfer = getattr(segment.io, direction, None) if direction else segment.io
            return value(transfer) if transfer else None

        return read

    iops, mb_per_s = reading(lambda it: it.iops), reading(lambda it: it.mb_per_s)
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
            reading(partial(_latency, which)),
            Basis.LATENCY,
            "latency",
            section="io",
            shown_in=_LATENCY_IN.get(which, "tables"),
            report_unit="µs",
            meaning=meaning,
        )


def _latency(which: str, transfer: Transfer) -> Found:
    if which not in transfer.latency_us:
        return Withheld("The I/O engine did not report it.")
    return transfer.latency_us[which] * 1e-6


def _one_direction(direction: str, needs: Measurement) -> Iterator[Figure]:
    for figure in _transfer_figures(direction):
        key, title = f"{direction}_{figure.key}", f"{figure.title} of {direction}s"
        yield replace(figure, key=key, title=title, shown_in="details", needs=needs)


def _efficiency(
    key: str, title: str, unit: str, value: Callable[[Efficiency], float | None], meaning: str
) -> Figure:
    def read(segment: Segment) -> Found:
        if segment.io is None:
            return None
        if segment.io.cached:
            return Withheld("The I/O went through the page cache.")
        found = value(segment.efficiency) if segment.efficiency else None
        return found or Withheld("The mean power or the speed is not above zero.")

    basis = Basis.MEAN | Basis.SPEED
    return _IoFigure(key, title, unit, "higher", read, basis, "efficiency", meaning=meaning)


def _joules_per_gb(efficiency: Efficiency) -> float | None:
    return 1e3 / efficiency.mb_per_s_per_w if efficiency.mb_per_s_per_w else None


def _busy_throughput(segment: Segment) -> Found:
    return segment.replay.data_rate_mb_per_s if segment.replay else None


def _act_score(segment: Segment) -> Found:
    if segment.act is None:
        return None
    return segment.act.load if segment.act.passed else Withheld("The drive failed at this load.")


def _act_score_per_watt(segment: Segment) -> Found:
    if isinstance(score := _act_score(segment), float | int):
        mean_w = segment.power.mean_w
        return score / mean_w if mean_w else Withheld("The mean power is not above zero.")
    return score


FIGURES = [
    *_transfer_figures(None),
    _efficiency(
        "iops_per_watt",
        "work per watt",
        "kIOPS/W",
        lambda it: it.kiops_per_w,
        "The IOPS divided by the mean power.",
    ),
    _efficiency(
        "throughput_per_watt",
        "data per watt",
        "MB/s/W",
        lambda it: it.mb_per_s_per_w,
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

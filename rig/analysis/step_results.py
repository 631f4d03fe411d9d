"""The result of one step or sweep, from its segments."""

import statistics
from collections.abc import Iterable

from rig.analysis.methods import KNEE_SHARE, first_drop, knee_depth
from rig.figures.table import FIGURES
from rig.models.outcomes import Result, ResultKind
from rig.models.run import Segment
from rig.units import rough_bytes

Figures = dict[str, bool | float | None]

STEADY_SHARE = 0.2  # the last part of a consistency run, taken as steady


def result(
    kind: ResultKind,
    name: str,
    key: str,
    segments: list[Segment],
    figures: Figures,
    text: str,
    decisive: Iterable[Segment] | None = None,
) -> Result:
    """Builds a result that carries the doubts of the segments that its figures come from."""
    doubts = (doubt for it in (segments if decisive is None else decisive) for doubt in it.doubts)
    return Result(
        kind=kind,
        name=name,
        test_key=key if key.startswith(kind) else f"{kind}/{key}",
        figures=figures,
        text=text,
        segments=[segment.id for segment in segments],
        findings=list(dict.fromkeys(doubts)),
    )


def headline(segment: Segment) -> Figures:
    io, efficiency, mean = segment.io, segment.efficiency, FIGURES["mean_power"].of(segment)
    return {
        "iops": io.iops if io else None,
        "mb_per_s": io.mb_per_s if io else None,
        "mean_w": mean.value if mean else None,
        "kiops_per_w": efficiency.kiops_per_w if efficiency else None,
        "mb_per_s_per_w": efficiency.mb_per_s_per_w if efficiency else None,
    }


def single(segment: Segment) -> Result:
    io = segment.io
    assert io
    text = f"{io.iops:,.0f} IOPS and {io.mb_per_s:.4g} MB/s for {watts_text(segment)}"
    if segment.efficiency:
        text += f", {segment.efficiency.kiops_per_w:.3g} kIOPS/W"
    for word, side in (("reads", io.read), ("writes", io.write)):
        latency_us = side.latency_us if side else {}
        if "mean" in latency_us:
            text += f"; {word} take {latency_us['mean']:,.0f} µs"
            text += f", p99 {latency_us['p99']:,.0f}" if "p99" in latency_us else ""
    return result("headline", segment.name, segment.test_key, [segment], headline(segment), text)


def knee(name: str, key: str, by_depth: dict[int, Segment]) -> Result:
    speeds = {depth: segment.io.iops for depth, segment in by_depth.items() if segment.io}
    depth, best = knee_depth(speeds), max(speeds, key=speeds.__getitem__)
    point, io = by_depth[depth], by_depth[depth].io
    assert io
    figures = headline(point) | {"depth": depth, "best_depth": best, "best_iops": speeds[best]}
    figures["cpu_limited"] = any(it and it.cpu_limited for it in (io, by_depth[best].io))
    text = (
        f"{io.iops:,.0f} IOPS and {io.mb_per_s:.4g} MB/s at QD{depth}, for {watts_text(point)}; "
        f"the best was {speeds[best]:,.0f} IOPS at QD{best}"
    )
    found = result("knee", name, key, [*by_depth.values()], figures, text, [point, by_depth[best]])
    if depth == max(speeds):
        found.add_finding(
            "sweep_too_short",
            f"No lower depth reached {KNEE_SHARE:.0%} of the deepest, so the drive may go faster.",
        )
    return found


def consistency(name: str, segment: Segment) -> Result:
    assert segment.io
    series = segment.io.series
    speeds = [sum(pair) for pair in zip(series.read_iops, series.write_iops, strict=True)]
    count = max(round(len(speeds) * STEADY_SHARE), 1)
    iops, deviation = statistics.mean(speeds[-count:]), statistics.pstdev(speeds[-count:])
    mean_w, drop = _mean(series.mean_w[-count:]), first_drop(speeds)
    figures: Figures = {
        "steady_iops": iops,
        "steady_min_iops": min(speeds[-count:]),
        "steady_deviation_iops": deviation,
        "steady_w": mean_w,
        "steady_kiops_per_w": iops / 1000 / mean_w if mean_w and segment.efficiency else None,
        "early_iops": drop.high if drop else None,
        "drop_s": drop.after * series.interval_s if drop else None,
    }
    text = f"{iops:,.0f} ± {deviation:,.0f} IOPS for {mean_w or 0:.4g} W in its last fifth"
    if drop:
        text += f"; it fell from {drop.high:,.0f} IOPS after {figures['drop_s']:.3g} s"
    return result("consistency", name, segment.test_key, [segment], figures, text)


def write_cache(name: str, segment: Segment) -> Result:
    io = segment.io
    assert io
    series = io.series
    speeds = [iops * io.mb_per_s / io.iops for iops in series.write_iops]
    total_mb = sum(speeds) * series.interval_s
    drop = first_drop(speeds)
    figures: Figures = dict.fromkeys(["cache_bytes", "after_mb_per_s", "after_w"])
    figures |= {"before_mb_per_s": io.mb_per_s, "before_w": segment.power.mean_w}
    text = (
        f"no drop in {rough_bytes(total_mb * 1e6)}, "
        f"at {io.mb_per_s:.4g} MB/s for {watts_text(segment)}"
    )
    if drop:
        cache_mb = drop.high * drop.after * series.interval_s
        after = (total_mb - cache_mb) / (len(speeds) - drop.after) / series.interval_s
        before_w = _mean(series.mean_w[: int(drop.after)])
        after_w = _mean(series.mean_w[int(drop.after) + 1 :])
        figures |= {"cache_bytes": round(cache_mb * 1e6), "before_mb_per_s": drop.high}
        figures |= {"after_mb_per_s": after, "before_w": before_w, "after_w": after_w}
        text = (
            f"a cache of {rough_bytes(cache_mb * 1e6)}: {drop.high:.4g} MB/s for "
            f"{before_w or 0:.4g} W, then {after:.4g} MB/s for {after_w or 0:.4g} W"
        )
    return result("write_cache", name, segment.test_key, [segment], figures, text)


def recovery(name: str, fresh: Segment, before: Segment, after: Segment) -> Result:
    figures: Figures = {}
    parts = []
    for when, segment in (("fresh", fresh), ("before", before), ("after", after)):
        assert segment.io
        figures |= {f"{when}_mb_per_s": segment.io.mb_per_s, f"{when}_w": segment.power.mean_w}
        parts.append(f"{segment.io.mb_per_s:.4g} MB/s for {watts_text(segment)}")
    text = f"{parts[1]} before the TRIM, and {parts[2]} after it; {parts[0]} at first"
    return result("recovery", name, after.test_key, [fresh, before, after], figures, text)


def _mean(watts: list[float | None]) -> float | None:
    known = [value for value in watts if value is not None]
    return statistics.mean(known) if known else None


def watts_text(segment: Segment) -> str:
    return "an unknown power" if segment.power.mean_w is None else f"{segment.power.mean_w:.4g} W"

"""The result of one step or sweep, from its segments."""

import statistics
from collections.abc import Iterable

from rig.analysis.methods import KNEE_SHARE, first_drop, knee_depth
from rig.figures.figure import FigureValue
from rig.figures.stretch import stretch_figures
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
    found = segment.figures
    text = f"{speed_text(segment)} for {watts_text(segment)}"
    if segment.efficiency:
        text += f", {found['iops_per_watt'].text}"
    for side in ("read", "write"):
        mean, p99 = (found.get(f"{side}_latency_{which}") for which in ("mean", "p99"))
        if mean and not mean.withheld:
            text += f"; {side}s take {mean.text}"
            text += f", p99 {p99.text}" if p99 and not p99.withheld else ""
    return result("headline", segment.name, segment.test_key, [segment], headline(segment), text)


def knee(name: str, key: str, by_depth: dict[int, Segment]) -> Result:
    speeds = {depth: segment.io.iops for depth, segment in by_depth.items() if segment.io}
    depth, best = knee_depth(speeds), max(speeds, key=speeds.__getitem__)
    point, io = by_depth[depth], by_depth[depth].io
    assert io
    figures = headline(point) | {"depth": depth, "best_depth": best, "best_iops": speeds[best]}
    figures["cpu_limited"] = any(it and it.cpu_limited for it in (io, by_depth[best].io))
    text = (
        f"{speed_text(point)} at QD{depth}, for {watts_text(point)}; "
        f"the best was {figure_text(by_depth[best], 'iops')} at QD{best}"
    )
    found = result("knee", name, key, [*by_depth.values()], figures, text, [point, by_depth[best]])
    if depth == max(speeds):
        found.add_finding(
            "sweep_too_short",
            f"No lower depth reached {KNEE_SHARE:.0%} of the deepest, so the drive may go faster.",
        )
    return found


def steady_intervals(segment: Segment) -> slice:
    assert segment.io
    return slice(-max(round(len(segment.io.series.read_iops) * STEADY_SHARE), 1), None)


def cache_stages(segment: Segment, figures: Figures) -> dict[str, dict[str, FigureValue]]:
    """Returns the speed and power `before` the cache is full and, if it gets full, `after`."""
    assert segment.io
    stages = {"before": slice(None)}
    if (cache_bytes := figures["cache_bytes"]) and (speed := figures["before_mb_per_s"]):
        full_at = int(cache_bytes / 1e6 / speed / segment.io.series.interval_s + 1e-6)
        stages = {"before": slice(full_at), "after": slice(full_at + 1, None)}
    return {
        when: stretch_figures(
            segment, part, throughput=figures[f"{when}_mb_per_s"], mean_power=figures[f"{when}_w"]
        )
        for when, part in stages.items()
    }


def consistency(name: str, segment: Segment) -> Result:
    assert segment.io
    series = segment.io.series
    speeds = [sum(pair) for pair in zip(series.read_iops, series.write_iops, strict=True)]
    count = -steady_intervals(segment).start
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
    steady = stretch_figures(segment, steady_intervals(segment), iops=iops, mean_power=mean_w)
    text = f"{steady['iops'].text} for {steady['mean_power'].text} in its last fifth"
    text += f", with a deviation of {deviation:,.0f} IOPS"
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
        f"at {figure_text(segment, 'throughput')} for {watts_text(segment)}"
    )
    if drop:
        cache_mb = drop.high * drop.after * series.interval_s
        after = (total_mb - cache_mb) / (len(speeds) - drop.after) / series.interval_s
        before_w = _mean(series.mean_w[: int(drop.after)])
        after_w = _mean(series.mean_w[int(drop.after) + 1 :])
        figures |= {"cache_bytes": round(cache_mb * 1e6), "before_mb_per_s": drop.high}
        figures |= {"after_mb_per_s": after, "before_w": before_w, "after_w": after_w}
        stages = cache_stages(segment, figures).values()
        speeds_for_watts = (f"{it['throughput'].text} for {it['mean_power'].text}" for it in stages)
        text = f"a cache of {rough_bytes(cache_mb * 1e6)}: {', then '.join(speeds_for_watts)}"
    return result("write_cache", name, segment.test_key, [segment], figures, text)


def recovery(name: str, fresh: Segment, before: Segment, after: Segment) -> Result:
    figures: Figures = {}
    parts = []
    for when, segment in (("fresh", fresh), ("before", before), ("after", after)):
        assert segment.io
        figures |= {f"{when}_mb_per_s": segment.io.mb_per_s, f"{when}_w": segment.power.mean_w}
        parts.append(f"{figure_text(segment, 'throughput')} for {watts_text(segment)}")
    text = f"{parts[1]} before the TRIM, and {parts[2]} after it; {parts[0]} at first"
    return result("recovery", name, after.test_key, [fresh, before, after], figures, text)


def _mean(watts: list[float | None]) -> float | None:
    known = [value for value in watts if value is not None]
    return statistics.mean(known) if known else None


def figure_text(segment: Segment, key: str) -> str:
    return found.text if (found := FIGURES[key].of(segment)) else "-"


def speed_text(segment: Segment) -> str:
    return f"{figure_text(segment, 'iops')} and {figure_text(segment, 'throughput')}"


def watts_text(segment: Segment) -> str:
    is_known = segment.power.mean_w is not None
    return figure_text(segment, "mean_power") if is_known else "an unknown power"

"""Digital lines: the meter's own, and those of a logic analyser on another clock."""

import numpy as np

from rig.models.run import LineFigures, PowerFigures
from rig.models.views import LinesView
from rig.protocols import Records
from rig.storage.trace.batches import is_kept
from rig.storage.trace.manifest import Manifest
from rig.storage.trace.reader import Trace


def line_figures(
    manifest: Manifest, total: Records, uncertainty_s: float = 0
) -> dict[str, LineFigures]:
    return {
        channel.name: LineFigures(
            high_share=total[f"{channel.column}_sum"] / total["samples_sum"],
            uncertainty_s=uncertainty_s,
        )
        for channel in manifest.channels
        if channel.type == "digital"
    }


def logic_times_s(meter: Trace, logic: Trace, times_s: list[float]) -> tuple[list[float], float]:
    """Converts the meter's times to the analyser's clock, and gives their uncertainty."""
    meter_clock, logic_clock = meter.clock(), logic.clock()
    found_s, doubts_s = [], []
    for host_ns in map(meter_clock.host_ns, times_s):
        time_s, doubt_s = logic_clock.locate(host_ns)
        found_s.append(time_s)
        doubts_s.append(doubt_s + meter_clock.locate(host_ns)[1])
    return found_s, max(doubts_s)


def lines_view(trace: Trace, start: int, stop: int, points: int) -> LinesView | None:
    """Returns a view in the trace's own time, or None if it has no lines or samples there."""
    lines = [channel for channel in trace.manifest.channels if channel.type == "digital"]
    first, last = trace.row_at(max(start, 0)), trace.row_at(max(stop, 0))
    if not lines or first >= last:
        return None
    sizes = trace.filled_bin_sizes
    level = sum(size * points <= last - first for size in sizes) - 1
    if level < 0 and is_kept(trace, max(start, 0), stop):
        samples, size = trace.samples.read(first, last), 1
        counts, highs = np.ones(len(samples), np.int8), [samples[it.column] != 0 for it in lines]
    else:
        table, size = trace.levels[max(level, 0)], sizes[max(level, 0)]
        bins = table.read(first // size, min(-(-last // size), table.rows))
        first -= first % size
        counts, highs = bins["samples_sum"], [bins[f"{it.column}_sum"] for it in lines]
    if not len(counts):
        return None
    cuts = np.arange(0, len(counts), -(-len(counts) // points))
    totals, firsts = np.add.reduceat(counts, cuts, dtype=np.int64), first + cuts * size
    return LinesView(
        starts_s=trace.times_s(trace.gaps.index_of(firsts)).tolist(),
        ends_s=trace.times_s(trace.gaps.index_of(firsts + totals - 1) + 1).tolist(),
        high_share={
            line.name: (np.add.reduceat(high, cuts, dtype=np.float64) / totals).tolist()
            for line, high in zip(lines, highs, strict=True)
        },
        uncertainty_s=0,
    )


def logic_lines_view(
    meter: Trace, logic: Trace, start: int, stop: int, points: int
) -> LinesView | None:
    """Returns the analyser's lines over the meter's indices, in the meter's time."""
    if not (len(meter.arrivals()) and len(logic.arrivals())):
        return None
    from_s, to_s = meter.times_s([start, stop]).tolist()
    (own_from_s, own_to_s), doubt_s = logic_times_s(meter, logic, [from_s, to_s])
    first, last = logic.index_at(own_from_s) - 1, logic.index_at(own_to_s)
    if view := lines_view(logic, first, last, points):
        rate = (to_s - from_s) / (own_to_s - own_from_s) if to_s - from_s > 1 else 1
        view.starts_s, view.ends_s = (
            [from_s + (it - own_from_s) * rate for it in times_s]
            for times_s in (view.starts_s, view.ends_s)
        )
        view.uncertainty_s = doubt_s
    return view


def add_logic_lines(figures: PowerFigures, meter: Trace, logic: Trace) -> None:
    """Adds the logic analyser's lines over the same window to the figures."""
    rows = 0, 0
    if len(meter.arrivals()) and len(logic.arrivals()):
        edges_s, doubt_s = logic_times_s(meter, logic, [figures.start_s, figures.end_s])
        start, stop = map(logic.index_at, edges_s)
        rows = logic.row_at(start), logic.row_at(stop)
    if rows[0] >= rows[1]:
        figures.add_finding("logic_gaps", "The logic analyser has no samples in this window.")
        return
    total, covered = logic.total(*rows)
    period_s = logic.manifest.period_s
    widened_s = max(rows[0] - covered[0], covered[1] - rows[1]) * period_s
    figures.lines |= line_figures(logic.manifest, total, doubt_s + widened_s)
    if (stop - start - (rows[1] - rows[0])) * period_s > doubt_s:
        share = (rows[1] - rows[0]) / (stop - start)
        figures.add_finding(
            "logic_gaps", f"The logic analyser covers only {share:.1%} of this window."
        )

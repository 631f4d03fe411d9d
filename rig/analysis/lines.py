"""Digital lines: the meter's own, and those of a logic analyser on another clock."""

from rig.models.run import LineFigures, PowerFigures
from rig.protocols import Records
from rig.trace.manifest import Manifest
from rig.trace.reader import Trace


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


def add_logic_lines(figures: PowerFigures, meter: Trace, logic: Trace) -> None:
    """Finds the figures' window in the logic capture, by way of the host's clock."""
    rows = 0, 0
    if len(meter.arrivals()) and len(logic.arrivals()):
        meter_clock, logic_clock = meter.clock(), logic.clock()
        edges_s, doubts_s = [], []
        for time_s in (figures.start_s, figures.end_s):
            host_ns = meter_clock.host_ns(time_s)
            edge_s, doubt_s = logic_clock.locate(host_ns)
            edges_s.append(edge_s)
            doubts_s.append(doubt_s + meter_clock.locate(host_ns)[1])
        start, stop = map(logic.index_at, edges_s)
        rows = logic.row_at(start), logic.row_at(stop)
    if rows[0] >= rows[1]:
        figures.warnings.append("The logic analyser has no samples in this window.")
        return
    total, covered = logic.total(*rows)
    period_s = logic.manifest.period_s
    widened_s = max(rows[0] - covered[0], covered[1] - rows[1]) * period_s
    figures.lines |= line_figures(logic.manifest, total, max(doubts_s) + widened_s)
    if (stop - start - (rows[1] - rows[0])) * period_s > max(doubts_s):
        share = (rows[1] - rows[0]) / (stop - start)
        figures.warnings.append(f"The logic analyser covers only {share:.1%} of this window.")

"""Speed and power over queue depth, block size and read share."""

from collections.abc import Iterator

from rig.exports.cells import Cell
from rig.reports.chart import Axis, Chart, Series
from rig.reports.comparisons import ABOUT_COLUMNS, labelled
from rig.reports.dimensions import BLOCK, READS
from rig.reports.entries import ComparedDrives
from rig.reports.footnotes import Footnotes
from rig.reports.metrics import METRICS, heading
from rig.units import format_block_size

_MOST_TICKS = 12


def curve_charts(drives: ComparedDrives) -> Iterator[Chart]:
    for along in dict.fromkeys(key for entry in drives.entries for key in entry.curves):
        dimension, title = along
        curves = [(entry, entry.curves[along]) for entry in drives.entries if along in entry.curves]
        by_count = dimension != BLOCK and "iops" in next(iter(curves[0][1].values())).charted
        metrics = (
            ["iops", "mean_power", "iops_per_watt"]
            if by_count
            else ["throughput", "mean_power", "throughput_per_watt"]
        )
        metrics += ["latency_mean", "latency_p99.99"]
        compared = [(entry, list(curve.values())) for entry, curve in curves]
        footnotes = Footnotes(compared, metrics)
        rows: list[list[Cell]] = []
        series = []
        for entry, curve in curves:
            first = next(iter(curve.values()))
            label = f"{labelled(entry, first)} {footnotes.marks(entry)}".strip()
            own_rows = range(len(rows), len(rows) + len(curve))
            series.append(Series(label, own_rows, entry.number, entry.is_highlighted, first.origin))
            for value, it in curve.items():
                notes = " ".join([*footnotes.differences(entry), *footnotes.warnings(it)])
                figures = (METRICS[key].in_report_unit(it.values.get(key)) for key in metrics)
                rows.append(
                    [entry.label, value, *figures, it.remark, it.origin, it.date, it.run.id, notes]
                )
        values = sorted({value for _, curve in curves for value in curve})
        ticks: dict[float, str] = {
            value: format_block_size(value) if dimension == BLOCK else str(value)
            for value in values[:: -(-len(values) // _MOST_TICKS)]
        }
        test = f"{title} by {dimension.name}"
        yield Chart(
            "lines",
            "Curves",
            test,
            test,
            "Speed on the left, higher is better. Average power on the right, lower is better",
            ["drive", dimension.heading, *map(heading, metrics), *ABOUT_COLUMNS],
            rows,
            series,
            {"x": Axis(1, dimension != READS, ticks), "y": Axis(2), "y2": Axis(3)},
            footnotes.lines,
            has_differences=footnotes.has_differences,
        )

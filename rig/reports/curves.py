"""Speed and power over queue depth, block size and read share."""

import math
from collections.abc import Iterator
from dataclasses import replace

from rig.exports.cells import Cell
from rig.reports.chart import Axis, AxisName, Chart
from rig.reports.comparisons import ABOUT_COLUMNS, ChartBuilder, digits
from rig.reports.dimensions import BLOCK, READS
from rig.reports.entries import ComparedDrives
from rig.reports.metrics import METRICS, heading
from rig.units import format_block_size

_MOST_TICKS = 12
_SUBTITLE = ["Speed on the left, higher is better", "Average power on the right, lower is better"]


def curve_charts(drives: ComparedDrives) -> Iterator[Chart]:
    for along in dict.fromkeys(key for entry in drives.entries for key in entry.curves):
        dimension, test = along.dimension, along.test
        curves = [(entry, entry.curves[along]) for entry in drives.entries if along in entry.curves]
        by_count = dimension != BLOCK and "iops" in next(iter(curves[0][1].values())).charted
        speed = "iops" if by_count else "throughput"
        metrics = [speed, "mean_power", f"{speed}_per_watt", "latency_mean", "latency_p99.99"]
        pairs = [(entry, it) for entry, curve in curves for it in curve.values()]
        builder = ChartBuilder(pairs, metrics)
        footnotes, texts = builder.footnotes, list[list[Cell]]()
        for entry, curve in curves:
            rows: list[list[Cell]] = []
            for value, it in curve.items():
                notes = " ".join([*footnotes.differences(entry), *footnotes.warnings(it)])
                figures = (METRICS[key].in_report_unit(it.values.get(key)) for key in metrics)
                rows.append([value, *figures, it.remark, it.origin, it.date, it.run.id, notes])
                texts.append(
                    [value, *(digits(METRICS[key], it.values.get(key)) for key in metrics)]
                )
            builder.add(entry, next(iter(curve.values())), rows)
        values = sorted({value for _, curve in curves for value in curve})
        ticks: dict[float, str] = {
            value: format_block_size(value) if dimension == BLOCK else str(value)
            for value in values[:: math.ceil(len(values) / _MOST_TICKS)]
        }
        columns = [dimension.heading, *map(heading, metrics), *ABOUT_COLUMNS]
        x = Axis(1, is_log=dimension != READS, ticks=ticks)
        axes: dict[AxisName, Axis] = {"x": x, "y": Axis(2), "y2": Axis(3)}
        yield replace(
            builder.chart("lines", "Curves", test, test, _SUBTITLE, columns, axes), texts=texts
        )

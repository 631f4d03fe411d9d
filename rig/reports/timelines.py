"""Charts over time: consistency, and a run's trace."""

import math
from collections.abc import Iterator
from dataclasses import replace

from rig.analysis.step_results import STEADY_SHARE
from rig.exports.cells import Cell
from rig.models.run import Run, Segment, TraceView
from rig.reports.chart import Axis, Chart, Series
from rig.reports.comparisons import ChartBuilder
from rig.reports.entries import ComparedDrives, Pairs
from rig.reports.footnotes import for_readers
from rig.storage.store import Store
from rig.storage.windows import window_view
from rig.units import format_seconds

_TRACE_POINTS = 1200
_WINDOWS_PER_TRACE = 20


def consistency_charts(compared: ComparedDrives) -> Iterator[Chart]:
    for test in compared.tests:
        if pairs := [pair for pair in compared.on(test) if pair[1].summary_of == "consistency"]:
            test = f"{pairs[0][1].summed_test}, consistency"
            whole, steady = _scatter(test, pairs, 1), _scatter(test, pairs, STEADY_SHARE)
            views = [
                (whole, "linear scale", Axis(2)),
                (whole, "log scale", Axis(2, is_log=True)),
                (steady, "steady state", Axis(2, from_zero=False)),
                (whole, "power", Axis(3)),
            ]
            for number, (chart, view, y) in enumerate(views):
                what = "W, lower" if y.column == 3 else "IOPS, higher and tighter"
                yield replace(
                    chart,
                    title=f"{test}: {view}",
                    subtitle_sentences=[f"{what} is better", *chart.subtitle_sentences],
                    axes={"x": Axis(1, from_zero=chart is whole), "y": y},
                    notes=list(chart.notes),
                    repeats_data=number > 0,
                )


def _scatter(test: str, pairs: Pairs, share: float) -> Chart:
    """Charts the last `share` of each drive's time."""
    builder, intervals = ChartBuilder(pairs, ["iops", "mean_power"]), dict[str, None]()
    for entry, reading in pairs:
        assert reading.segment and reading.segment.io
        io = reading.segment.io.series
        count = len(io.read_iops)
        rows: list[list[Cell]] = []
        intervals[format_seconds(float(f"{io.interval_s:.2g}"))] = None
        for at in range(count - max(round(count * share), 1), count):
            iops, watts = io.read_iops[at] + io.write_iops[at], io.mean_w[at] if io.mean_w else None
            rows.append([(at + 0.5) * io.interval_s, iops, watts, reading.origin])
        builder.add(entry, reading, rows)
    columns = ["time (s)", "speed (IOPS)", "average power (W)", "origin"]
    subtitle = [f"A dot for every {' or '.join(intervals)}, on one scale for all drives"]
    return builder.chart("dots", "Consistency", test, test, subtitle, columns, {})


def trace_charts(store: Store, run: Run, drive: str) -> Iterator[Chart]:
    """Charts a run's trace. A long sequence takes several charts, so each window can be named."""
    windows = [it for it in run.current_segments if it.role != "whole"]
    windows.sort(key=lambda it: it.start_s)
    pages = math.ceil(len(windows) / _WINDOWS_PER_TRACE) or 1
    each = math.ceil(len(windows) / pages)
    for page in range(pages):
        own = windows[page * each : (page + 1) * each]
        start_s = own[0].start_s if page else None
        end_s = max(it.end_s for it in own) if page < pages - 1 else None
        title = f"power trace: {drive}, {run.name}"
        if pages > 1:
            title += f", part {page + 1} of {pages}"
        yield _trace(run, title, own, window_view(store, run, start_s, end_s, _TRACE_POINTS))


def window_trace(store: Store, run: Run, title: str, windows: list[Segment]) -> Chart:
    view = window_view(store, run, windows[0].start_s, windows[-1].end_s, _TRACE_POINTS)
    return _trace(run, title, windows, view)


def _trace(run: Run, title: str, windows: list[Segment], view: TraceView) -> Chart:
    origin = "simulated" if run.simulated else "measured"
    rows: list[list[Cell]] = []
    for at, watts in enumerate(zip(view.mean_w, view.min_w, view.max_w, strict=True)):
        time_s = (view.edges_s[at] + view.edges_s[at + 1]) / 2
        names = (it.name for it in windows if it.start_s <= time_s < it.end_s)
        rows.append([time_s, *watts, next(names, None), origin])
    width_s = float(f"{(view.edges_s[-1] - view.edges_s[0]) / len(rows):.2g}")
    notes = list(dict.fromkeys(map(for_readers, run.doubts)))
    if 0 in view.samples:
        notes.append("The line breaks where the trace has no samples.")
    named: dict[str, list[str]] = {}
    for window in windows:
        for text in dict.fromkeys(map(for_readers, window.findings)):
            named.setdefault(text, []).append(window.name)
    notes += [f"{text} ({'; '.join(names)})" for text, names in named.items()]
    legend = (
        f"The line is the mean of about {format_seconds(width_s)}, and the band spans the lowest "
        f"and highest sample, at one every {format_seconds(run.period_s or 0)}"
    )
    return Chart(
        "band",
        "Traces",
        "power trace",
        title,
        ["W", legend, f"Run\N{NO-BREAK SPACE}{run.id[:8]}"],
        ["time (s)", "power (W)", "lowest (W)", "highest (W)", "window", "origin"],
        rows,
        [Series("mean", range(len(rows)), origin=origin)],
        {"x": Axis(0, from_zero=False), "y": Axis(1, extra_columns=(2, 3))},
        notes,
        [(it.name, it.start_s, it.end_s) for it in windows],
    )

"""Charts over time: consistency, and a run's trace."""

from collections.abc import Iterator
from dataclasses import replace

from rig.analysis.step_results import STEADY_SHARE
from rig.exports.cells import Cell
from rig.models.run import Run, Segment
from rig.reports.chart import Axis, Chart, Series
from rig.reports.comparisons import Pairs, labelled
from rig.reports.entries import ComparedDrives
from rig.reports.footnotes import Footnotes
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
                    subtitle=f"{what} is better. {chart.subtitle}",
                    axes={"x": Axis(1, from_zero=chart is whole), "y": y},
                    notes=list(chart.notes),
                    repeats_data=number > 0,
                )


def _scatter(test: str, pairs: Pairs, share: float) -> Chart:
    """Of that share of each drive's time, at its end."""
    footnotes = Footnotes([(entry, [reading]) for entry, reading in pairs], ["iops", "mean_power"])
    rows: list[list[Cell]] = []
    series, intervals = [], dict[str, None]()
    for entry, reading in pairs:
        assert reading.segment and reading.segment.io
        io = reading.segment.io.series
        count, first_row = len(io.read_iops), len(rows)
        intervals[format_seconds(float(f"{io.interval_s:.2g}"))] = None
        for at in range(count - max(round(count * share), 1), count):
            iops, watts = io.read_iops[at] + io.write_iops[at], io.mean_w[at] if io.mean_w else None
            rows.append([entry.label, (at + 0.5) * io.interval_s, iops, watts, reading.origin])
        label = f"{labelled(entry, reading)} {footnotes.marks(entry)}".strip()
        own_rows = range(first_row, len(rows))
        series.append(Series(label, own_rows, entry.number, entry.is_highlighted, reading.origin))
    columns = ["drive", "time (s)", "speed (IOPS)", "average power (W)", "origin"]
    subtitle = f"A dot for every {' or '.join(intervals)}, on one scale for all drives"
    return Chart(
        "dots",
        "Consistency",
        test,
        test,
        subtitle,
        columns,
        rows,
        series,
        {},
        footnotes.lines,
        has_differences=footnotes.has_differences,
    )


def trace_charts(store: Store, run: Run, drive: str) -> Iterator[Chart]:
    """A long sequence takes several, so that each window can be named."""
    windows = sorted(
        (it for it in run.current_segments if it.role != "whole"),
        key=lambda it: it.start_s,
    )
    pages = -(-len(windows) // _WINDOWS_PER_TRACE) or 1
    each = -(-len(windows) // pages)
    for page in range(pages):
        own = windows[page * each : (page + 1) * each]
        start_s = own[0].start_s if page else None
        end_s = max(it.end_s for it in own) if page < pages - 1 else None
        title = f"power trace: {drive}, {run.name}"
        if pages > 1:
            title += f", part {page + 1} of {pages}"
        yield _trace(store, run, title, own, start_s, end_s)


def _trace(
    store: Store,
    run: Run,
    title: str,
    windows: list[Segment],
    start_s: float | None,
    end_s: float | None,
) -> Chart:
    view = window_view(store, run, start_s, end_s, _TRACE_POINTS)
    origin = "simulated" if run.simulated else "measured"
    rows: list[list[Cell]] = []
    for at, watts in enumerate(zip(view.mean_w, view.min_w, view.max_w, strict=True)):
        time_s = (view.edges_s[at] + view.edges_s[at + 1]) / 2
        names = (it.name for it in windows if it.start_s <= time_s < it.end_s)
        rows.append([time_s, *watts, next(names, None), origin])
    width_s = float(f"{(view.edges_s[-1] - view.edges_s[0]) / len(rows):.2g}")
    gaps = ["The line breaks where the trace has no samples."] if 0 in view.samples else []
    return Chart(
        "band",
        "Traces",
        "power trace",
        title,
        f"W. The line is the mean of about {format_seconds(width_s)}, and the band spans the "
        f"lowest and highest sample, at one every {format_seconds(run.period_s or 0)}. "
        f"Run\N{NO-BREAK SPACE}{run.id[:8]}",
        ["time (s)", "power (W)", "lowest (W)", "highest (W)", "window", "origin"],
        rows,
        [Series("mean", range(len(rows)), origin=origin)],
        {"x": Axis(0, from_zero=False), "y": Axis(1, extra_columns=(2, 3))},
        [it.text for it in run.doubts]
        + gaps
        + [f"{it.name}: {text}" for it in windows for text in it.warnings],
        [(it.name, it.start_s, it.end_s) for it in windows],
    )

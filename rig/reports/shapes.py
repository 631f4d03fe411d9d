"""Charts of a test's shape: its distribution, its lone I/Os, and its trace in several runs."""

from collections import Counter
from collections.abc import Callable, Iterator

from rig.errors import StorageError
from rig.exports.cells import Cell
from rig.figures.distribution import PERCENTILES
from rig.models.meta import meta_pairs
from rig.models.run import Run, Segment
from rig.reports.chart import Axis, AxisName, Chart
from rig.reports.comparisons import ChartBuilder
from rig.reports.entries import ComparedDrives, Entry, Pairs
from rig.reports.readings import Reading
from rig.storage.store import Store
from rig.storage.windows import window_view

_OVERLAY_POINTS, _MOST_OVERLAID = 500, 6


def shape_charts(store: Store, compared: ComparedDrives, test: str) -> Iterator[Chart]:
    pairs = [pair for pair in compared.on(test) if _is_plain(pair[1])]
    section = "Idle" if any("idle_power" in it.values for _, it in pairs) else "Tests"
    yield from _waveforms(test, pairs)
    yield from _distributions(section, test, pairs)
    every_run = [pair for pair in compared.every_run_on(test) if _is_plain(pair[1])]
    yield from _overlay(store, section, test, every_run)


def _is_plain(reading: Reading) -> bool:
    return bool(reading.segment and not (reading.summary_of or reading.missing))


def _with(pairs: Pairs, has: Callable[[Segment], object]) -> list[tuple[Entry, Reading, Segment]]:
    return [(entry, it, it.segment) for entry, it in pairs if it.segment and has(it.segment)]


def _waveforms(test: str, pairs: Pairs) -> Iterator[Chart]:
    if not (having := _with(pairs, lambda it: it.single_ios)):
        return
    builder = ChartBuilder([it[:2] for it in having], ["io_energy"])
    for entry, reading, segment in having:
        assert segment.single_ios
        points = segment.single_ios.waveform
        builder.add(entry, reading, [[at_s * 1e3, watts, reading.origin] for at_s, watts in points])
    columns = ["time since it was sent (ms)", "power (W)", "origin"]
    axes: dict[AxisName, Axis] = {"x": Axis(1, from_zero=False), "y": Axis(2)}
    subtitle = ["The mean of many I/Os"]
    yield builder.chart("traces", "Tests", test, f"{test}: waveform", subtitle, columns, axes)


def _distributions(section: str, test: str, pairs: Pairs) -> Iterator[Chart]:
    having = _with(
        pairs, lambda it: it.distribution and it.distribution.above and not it.single_ios
    )
    if len(having) < 2:
        return
    keys = [f"power_{name}" for name in PERCENTILES]
    builder, notes = ChartBuilder([it[:2] for it in having], keys), []
    for entry, reading, segment in having:
        assert segment.distribution
        points = (it for it in segment.distribution.above if it[1])
        builder.add(
            entry, reading, [[watts, 100 * share, reading.origin] for watts, share in points]
        )
        found = segment.figures
        given = [f"{name} {found[key].text}" for name, key in zip(PERCENTILES, keys, strict=True)]
        notes.append(f"{entry.label}: {', '.join(given)}.")
    columns = ["power (W)", "time above that (%)", "origin"]
    axes: dict[AxisName, Axis] = {"x": Axis(1), "y": Axis(2, is_log=True)}
    subtitle = ["The share of the time above each power, further left is better"]
    chart = builder.chart("traces", section, test, f"{test}: distribution", subtitle, columns, axes)
    chart.notes = [*notes, *chart.notes]
    yield chart


def _overlay(store: Store, section: str, test: str, pairs: Pairs) -> Iterator[Chart]:
    """Shows each run, even where a drive's bars come from only one of them."""
    having = _with(pairs, lambda it: not it.single_ios)
    counts = Counter(entry.number for entry, _, _ in having)
    having.sort(key=lambda it: not it[0].is_highlighted)
    builder, seen = ChartBuilder([it[:2] for it in having], ["mean_power"]), Counter[int]()
    drawn = 0
    for entry, reading, segment in having[:_MOST_OVERLAID] if len(having) > 1 else ():
        if not (rows := _rows(store, reading, segment)):
            continue
        series = builder.add(entry, reading, rows)
        if counts[entry.number] > 1:
            series.label += f", {_run_name(reading.run)}"
        if seen[entry.number]:
            series.number, series.is_highlighted = max(counts) + 1 + drawn, False
        seen[entry.number] += 1
        drawn += 1
    if drawn < 2:
        return
    columns = ["time since its start (s)", "mean power (W)", "highest sample (W)", "run", "origin"]
    axes: dict[AxisName, Axis] = {"x": Axis(1), "y": Axis(2), "y2": Axis(3)}
    subtitle = ["Each run's trace, from the start of the test"]
    chart = builder.chart("traces", section, test, f"{test}: overlay", subtitle, columns, axes)
    if len(having) > _MOST_OVERLAID:
        chart.notes.append(f"Only {_MOST_OVERLAID} of {len(having)} runs are drawn.")
    yield chart


def _rows(store: Store, reading: Reading, segment: Segment) -> list[list[Cell]]:
    if not reading.run.samples:
        return []
    try:
        view = window_view(store, reading.run, segment.start_s, segment.end_s, _OVERLAY_POINTS)
    except StorageError:  # the chart of its whole trace says so
        return []
    edges_s = zip(view.edges_s, view.edges_s[1:], strict=False)
    times_s = (max((first + last) / 2 - segment.start_s, 0) for first, last in edges_s)
    points = zip(times_s, view.mean_w, view.max_w, strict=True)
    return [[*point, reading.run.id, reading.origin] for point in points]


def _run_name(run: Run) -> str:
    return " ".join([f"run {run.id[:8]}", *meta_pairs(run.meta)[:2]])

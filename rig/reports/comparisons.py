"""Comparing drives on one test: a table, bar charts, and a chart of power against speed."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from rig.exports.cells import Cell
from rig.figures.figure import Figure, FigureValue, Withheld
from rig.reports.chart import Axis, AxisName, Chart, Kind, Series
from rig.reports.entries import Entry, Pairs
from rig.reports.footnotes import Footnotes
from rig.reports.metrics import METRICS, column_unit, heading
from rig.reports.readings import Reading
from rig.reports.whiskers import compare_bars
from rig.units import format_number

ABOUT_COLUMNS = ["remark", "origin", "date", "run", "notes"]
_BAR_COLUMNS = ["low", "high", "whisker", "ties"]


class Digits(str):
    """A number with its error bar, which is aligned like a number."""


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    notes: list[str]
    numbers: list[list[Cell]] | None = None  # the rows for a spreadsheet, with every digit
    number_columns: list[str] | None = None  # their headings, if they need the units


class ChartBuilder:
    """Gathers a chart's rows, series and footnotes, one drive at a time."""

    def __init__(self, pairs: Pairs, keys: list[str], left_out: Collection[str] = ()) -> None:
        self.footnotes = Footnotes(pairs, keys, left_out)
        self._rows: list[list[Cell]] = []
        self._series: list[Series] = []

    def add(
        self, entry: Entry, reading: Reading, rows: list[list[Cell]], figure: str = ""
    ) -> Series:
        """Puts the drive's name before each row. `figure` is the text at the end of a bar."""
        name, marks = label(entry, reading), self.footnotes.marks(entry)
        own_rows = range(len(self._rows), len(self._rows) + len(rows))
        series = Series(name, own_rows, entry.number, entry.is_highlighted, reading.origin, figure)
        if figure:
            series.remarks = marks
        else:
            series.label = f"{name} {marks}".strip()
        self._series.append(series)
        self._rows += ([entry.label, *row] for row in rows)
        return series

    def about(self, entry: Entry, reading: Reading, key: str) -> list[Cell]:
        """Returns the cells of `ABOUT_COLUMNS` for one figure."""
        found = reading.values[key]
        with_error = found.text if found.high is not None else ""
        remarks = ", ".join(filter(None, [with_error, _remark(reading, key)]))
        remark = reading.missing or found.withheld or remarks
        return [remark, reading.origin, reading.date, reading.run.id, self.footnotes.text(entry)]

    def chart(
        self,
        kind: Kind,
        section: str,
        test: str,
        title: str,
        subtitle: list[str],
        columns: list[str],
        axes: dict[AxisName, Axis],
    ) -> Chart:
        columns = ["drive", *columns]
        chart = Chart(kind, section, test, title, subtitle, columns, self._rows, self._series, axes)
        chart.notes, chart.has_differences = self.footnotes.lines, self.footnotes.has_differences
        return chart


def label(entry: Entry, reading: Reading) -> str:
    if reading.origin == "entered" and reading.date:
        return f"{entry.label} [entered {reading.date}]"
    return entry.label if reading.origin == "measured" else f"{entry.label} [{reading.origin}]"


def _remark(reading: Reading, key: str) -> str:
    """Adds how far the repeats were apart."""
    found, spread = reading.values.get(key), ""
    if found and found.estimate and (repeats := found.estimate.repeats):
        figure = METRICS[key]
        values = [it.value * figure.report_factor for it in repeats]
        low, high = format_number(min(values)), format_number(max(values))
        spread = f"{len(repeats)} repeats from {low} to {high} {figure.report_unit or figure.unit}"
    return ", ".join(filter(None, [reading.remark, spread]))


def _is_out_of_reach(reading: Reading, key: str) -> bool:
    """Its power at a lower speed would pass for a saving."""
    return reading.is_too_slow and METRICS[key].category in ("power", "peak", "energy")


def charted_metrics(pairs: Pairs) -> list[str]:
    """Returns the figures that get bars. An entered speed joins a measured one if it converts."""
    measured = [metric for _, it in pairs if it.origin != "entered" for metric in it.charted]
    groups = {METRICS[metric].category for metric in measured} & {"speed", "efficiency"}
    for _, reading in pairs:
        for metric in reading.charted:
            group = METRICS[metric].category
            twins = [it for it in measured if group in groups and METRICS[it].category == group]
            if not any(twin in reading.values for twin in twins):
                measured.append(metric)
    return list(dict.fromkeys(measured))


def test_table(test: str, pairs: Pairs) -> Table:
    metrics = [key for key in METRICS if any(key in reading.values for _, reading in pairs)]
    footnotes = Footnotes(pairs, metrics)
    ranked = _ranked(pairs, leading := [*charted_metrics(pairs), *metrics][0])

    def rows(cell: Callable[[Figure, FigureValue | None], Cell]) -> list[list[Cell]]:
        return [
            [
                label(entry, reading),
                *(cell(METRICS[key], reading.values.get(key)) for key in metrics),
                f"{reading.missing or _remark(reading, leading)} {footnotes.marks(entry)}".strip(),
            ]
            for entry, reading in ranked
        ]

    headings = ["drive", *map(heading, metrics), "notes"]
    return Table(test, headings, rows(digits), footnotes.lines, rows(Figure.cell))


def digits(figure: Figure, found: FigureValue | None) -> Digits:
    return Digits(found.digits(figure.report_factor) if found else "-")


def bar_chart(test: str, key: str, pairs: Pairs) -> Chart | None:
    metric = METRICS[key]
    pairs = _ranked([pair for pair in pairs if key in pair[1].values], key)
    if not pairs:
        return None
    builder = ChartBuilder(pairs, [key])
    lacking = metric.value_from(Withheld(""))
    bars = compare_bars(
        metric, [lacking if _is_out_of_reach(it, key) else it.values[key] for _, it in pairs]
    )
    for (entry, reading), whisker, ties in zip(pairs, bars.whiskers, bars.ties, strict=True):
        found, factor = reading.values[key], metric.report_factor
        figure = (reading.missing or "no figure") if found.withheld else found.digits(factor)
        ends = (end and end * factor for end in (found.low, found.high))
        row = [metric.in_report_unit(found), *builder.about(entry, reading, key), *ends]
        if _is_out_of_reach(reading, key):
            figure, row[0] = "cannot reach this speed", None
        series = builder.add(entry, reading, [[*row, whisker, ties]], figure)
        series.whisker = whisker
        series.remarks = "  ".join(
            filter(None, [ties and f"≈{ties}", _remark(reading, key), series.remarks])
        )
    subtitle = [", ".join(filter(None, [column_unit(metric), f"{metric.better} is better"]))]
    samplings = {it.method["peak sampling"] for _, it in pairs if "peak sampling" in it.method}
    if key == "peak_sample" and len(samplings) == 1:
        subtitle.append(f"The highest sample, at one every {samplings.pop()}")
    if any(it.segment and it.segment.replay for _, it in pairs):
        is_busy = key == "busy_throughput"
        subtitle.append(
            "Without the replay's pauses" if is_busy else "Over the whole replay, with its pauses"
        )
    if any(it.summary_of == "knee" for _, it in pairs):
        subtitle.append("At the lowest queue depth that gives 95% of the drive's best")
    section = "Idle" if "idle_power" in pairs[0][1].values else "Tests"
    title, columns = f"{test}: {metric.title}", [heading(key), *ABOUT_COLUMNS, *_BAR_COLUMNS]
    chart = builder.chart("bars", section, test, title, subtitle, columns, {"x": Axis(1)})
    chart.notes = [*bars.notes, *chart.notes]
    return chart


def power_against_speed(test: str, pairs: Pairs) -> Iterator[Chart]:
    speed = next((key for key in charted_metrics(pairs) if key in ("iops", "throughput")), "")
    pairs = [pair for pair in pairs if pair[1].number(speed) and pair[1].number("mean_power")]
    if len(pairs) < 2:
        return
    keys = [speed, "mean_power"]
    builder = ChartBuilder(pairs, keys)
    for entry, it in pairs:
        builder.add(entry, it, [[*map(it.number, keys), *builder.about(entry, it, speed)]])
    title, subtitle = f"{test}: power against speed", ["Lower and further right is better"]
    columns = [*map(heading, keys), *ABOUT_COLUMNS]
    axes: dict[AxisName, Axis] = {"x": Axis(1), "y": Axis(2)}
    yield builder.chart("points", "Tests", test, title, subtitle, columns, axes)


def _ranked(pairs: Pairs, key: str) -> Pairs:
    """Sorts the best first and those with no figure last. A bound ranks by its value too."""
    sign = -1 if METRICS[key].better == "higher" else 1

    def rank(pair: tuple[Entry, Reading]) -> float:
        found = pair[1].values.get(key)
        if found is None or found.value is None or _is_out_of_reach(pair[1], key):
            return math.inf
        return sign * found.value

    return sorted(pairs, key=rank)

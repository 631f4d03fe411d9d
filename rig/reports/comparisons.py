"""Comparing drives on one test: a table, bar charts, and a chart of power against speed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rig.exports.cells import Cell
from rig.figures.figure import Figure, FigureValue
from rig.reports.chart import Axis, AxisName, Chart, Kind, Series
from rig.reports.entries import Entry, Pairs
from rig.reports.footnotes import Footnotes
from rig.reports.metrics import METRICS, column_unit, heading
from rig.reports.readings import Reading
from rig.reports.whiskers import compare_bars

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


class ChartBuilder:
    """Gathers a chart's rows, series and footnotes, one drive at a time."""

    def __init__(self, pairs: Pairs, keys: list[str]) -> None:
        self.footnotes = Footnotes(pairs, keys)
        self._rows: list[list[Cell]] = []
        self._series: list[Series] = []

    def add(
        self, entry: Entry, reading: Reading, rows: list[list[Cell]], figure: str = ""
    ) -> Series:
        """Puts the drive's name before each row. `figure` is the text at the end of a bar."""
        label, marks = _label(entry, reading), self.footnotes.marks(entry)
        own_rows = range(len(self._rows), len(self._rows) + len(rows))
        series = Series(label, own_rows, entry.number, entry.is_highlighted, reading.origin, figure)
        if figure:
            series.remarks = "  ".join(filter(None, [reading.remark, marks]))
        else:
            series.label = f"{label} {marks}".strip()
        self._series.append(series)
        self._rows += ([entry.label, *row] for row in rows)
        return series

    def about(self, entry: Entry, reading: Reading, key: str) -> list[Cell]:
        """Returns the cells of `ABOUT_COLUMNS` for one figure."""
        found = reading.values[key]
        with_error = found.text if found.high is not None else ""
        remarks = ", ".join(filter(None, [with_error, reading.remark]))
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


def _label(entry: Entry, reading: Reading) -> str:
    if reading.origin == "entered" and reading.date:
        return f"{entry.label} [entered {reading.date}]"
    return entry.label if reading.origin == "measured" else f"{entry.label} [{reading.origin}]"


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
    ranked = _ranked(pairs, [*charted_metrics(pairs), *metrics][0])

    def rows(cell: Callable[[Figure, FigureValue | None], Cell]) -> list[list[Cell]]:
        return [
            [
                _label(entry, reading),
                *(cell(METRICS[key], reading.values.get(key)) for key in metrics),
                f"{reading.missing or reading.remark} {footnotes.marks(entry)}".strip(),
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
    bars = compare_bars(metric, [reading.values[key] for _, reading in pairs])
    for (entry, reading), whisker, ties in zip(pairs, bars.whiskers, bars.ties, strict=True):
        found, factor = reading.values[key], metric.report_factor
        figure = (reading.missing or "no figure") if found.withheld else found.digits(factor)
        ends = (end and end * factor for end in (found.low, found.high))
        row = [metric.in_report_unit(found), *builder.about(entry, reading, key), *ends]
        series = builder.add(entry, reading, [[*row, whisker, ties]], figure)
        series.whisker = whisker
        series.remarks = "  ".join(filter(None, [ties and f"≈{ties}", series.remarks]))
    subtitle = [", ".join(filter(None, [column_unit(metric), f"{metric.better} is better"]))]
    samplings = {it.method["peak sampling"] for _, it in pairs if "peak sampling" in it.method}
    if key == "peak_sample" and len(samplings) == 1:
        subtitle.append(f"The highest sample, at one every {samplings.pop()}")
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
        if found is None or found.value is None:
            return math.inf
        return sign * found.value

    return sorted(pairs, key=rank)

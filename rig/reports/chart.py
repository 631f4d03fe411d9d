"""A chart as a table, and a way to draw its columns. The picture, CSV and XLSX all come from it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from rig.errors import BadInput
from rig.exports.cells import Cell
from rig.models.reports import Limits, Theme

Kind = Literal["bars", "lines", "traces", "points", "dots", "band", "stack"]
AxisName = Literal["x", "y", "y2", "y3"]


@dataclass
class Axis:
    column: int
    is_log: bool = False
    ticks: dict[float, str] = field(default_factory=dict)
    limits: Limits = (0, 1)
    from_zero: bool = True
    extra_columns: tuple[int, ...] = ()  # a band's edges, or the ends of a point's whisker
    title: str = ""  # by default its column's heading


@dataclass
class Series:
    label: str
    rows: range
    number: int = 0  # it keeps its colour and marker from chart to chart
    is_highlighted: bool = False
    origin: str = "measured"
    figure: str = ""  # at the end of a bar: its value, or why it has none
    remarks: str = ""  # after that
    whisker: float | None = None  # how far it reaches to each side of a bar's end

    @property
    def text(self) -> str:
        return "  ".join(filter(None, [self.figure, self.remarks]))


@dataclass
class Chart:
    kind: Kind
    section: str
    test: str
    title: str
    subtitle_sentences: list[str]
    columns: list[str]
    rows: list[list[Cell]]
    series: list[Series]
    axes: dict[AxisName, Axis]
    notes: list[str] = field(default_factory=list)
    windows: list[tuple[str, float, float]] = field(default_factory=list)
    id: str = ""
    has_differences: bool = False  # its drives were measured by different methods
    repeats_data: bool = False  # another view of the chart before it
    texts: list[list[Cell]] = field(default_factory=list)  # a curve's rows, as people read them
    type_scale: float = 1

    @property
    def subtitle(self) -> str:
        return ". ".join(self.subtitle_sentences)

    @property
    def is_simulated(self) -> bool:
        return any(series.origin == "simulated" for series in self.series)

    @property
    def banner(self) -> str:
        if all(series.origin == "simulated" for series in self.series):
            return "SIMULATED: no physical drive was measured"
        return "Includes SIMULATED figures, which are marked" if self.is_simulated else ""

    @property
    def all_text(self) -> str:
        ticks = (text for axis in self.axes.values() for text in axis.ticks.values())
        parts = [self.title, self.subtitle, *self.notes, *self.columns, *ticks]
        return "".join(
            [*parts, *(it.label + it.text for it in self.series), *(it[0] for it in self.windows)]
        )

    def values(self, column: int, rows: Iterable[int] | None = None) -> list[float]:
        """Returns a column's numbers, with NaN for each cell that is not a number."""
        chosen = self.rows if rows is None else [self.rows[row] for row in rows]
        cells = (row[column] for row in chosen)
        return [float(cell) if isinstance(cell, int | float) else math.nan for cell in cells]

    def fit_axes(self, pinned: dict[AxisName, Limits]) -> None:
        for name in pinned.keys() - self.axes.keys():
            raise BadInput(
                f"axes: {self.id} has no {name}. Choose from: {', '.join(self.axes)}.", "axes"
            )
        for name, axis in self.axes.items():
            columns = (axis.column, *axis.extra_columns)
            values = [it for column in columns for it in self.values(column) if not math.isnan(it)]
            ends = [self.values(1, it.rows)[0] + it.whisker for it in self.series if it.whisker]
            axis.limits = low, high = pinned.get(name) or _limits(axis, values + ends)
            if axis.is_log and low <= 0:
                raise BadInput(
                    f"axes: {name} of {self.id} is a log scale. Start it above 0.", "axes"
                )
            if hidden := sum(not low <= value <= high for value in values):
                self.notes.append(
                    f"{hidden} of {len(values)} values of {self.columns[axis.column]} "
                    "are off the scale."
                )
            if self.kind == "bars" and low > 0:
                self.notes.append("The scale does not start at zero.")


def bar_colour(series: Series, theme: Theme) -> str:
    return theme.highlight if series.is_highlighted else theme.palette[0]


def line_colour(series: Series, theme: Theme) -> str:
    usual = theme.palette[series.number % len(theme.palette)]
    return theme.highlight if series.is_highlighted else usual


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _limits(axis: Axis, values: list[float]) -> Limits:
    values = [value for value in values if value > 0 or not axis.is_log] or [1]
    low, high = min(values), max(values)
    if axis.is_log and axis.ticks:
        return float(f"{low / 1.2:.3g}"), float(f"{high * 1.2:.3g}")
    if axis.is_log:
        return 10.0 ** math.floor(math.log10(low)), 10.0 ** max(
            math.ceil(math.log10(high)), math.floor(math.log10(low)) + 1
        )
    if axis.ticks:
        return low - 0.04 * (high - low), high + 0.04 * (high - low)
    room = 0.04 * (high - low)
    low, high = (min(low, 0), max(high, 0) * 1.04) if axis.from_zero else (low - room, high + room)
    step = 10.0 ** math.floor(math.log10(high - low or abs(high) or 1)) / 10
    low, high = math.floor(low / step) * step, (math.floor(high / step) + 1) * step
    return float(f"{low:.12g}"), float(f"{high:.12g}")

"""The frame around every chart, laid out in inches from measured text."""

import functools
import re

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from rig.models.reports import Theme
from rig.reports.chart import Chart, capitalised
from rig.reports.fonts import families_for

WIDTH_IN, MARGIN_IN = 8.0, 0.2
INNER_IN = WIDTH_IN - 2 * MARGIN_IN

_MOST_NOTES = 10
_LINE_SPACING, _LARGEST_TYPE = 1.25, 12
_MAY_BREAK = re.compile(r"(?<!±) (?!±|(?:[kMGT]B|[mµ]?[sWJ]|MB/s)\b)")  # not within a quantity


@functools.cache
def _character_em(font: str, bold: bool, character: str) -> float:
    families = list(families_for(font, character))
    properties = FontProperties(family=families, size=100, weight="bold" if bold else "normal")

    def width(text: str) -> float:
        return float(text_to_path.get_text_width_height_descent(text, properties, ismath=False)[0])

    return (width(f"n{character}n") - width("nn")) / 100


def type_size(chart: Chart, theme: Theme) -> float:
    return max(min(theme.font_size * chart.type_scale, _LARGEST_TYPE), theme.font_size)


class Canvas:
    """Heights are counted down from the top."""

    def __init__(self, chart: Chart, theme: Theme) -> None:
        self.theme, self.size = theme, type_size(chart, theme)
        self.figure = Figure((WIDTH_IN, 1), theme.width_px / WIDTH_IN, facecolor=theme.background)
        self._chart = chart
        self._boxes_in: list[tuple[Axes, tuple[float, float, float, float]]] = []
        self._texts: list[tuple[float, float, str, dict[str, object]]] = []
        self.top_in = MARGIN_IN * 0.8
        title = capitalised(chart.title)
        self._paragraph(title, self.size * 1.4, theme.text, "title", bold=True, most_lines=3)
        self._paragraph(chart.subtitle, self.size, theme.text, "subtitle")
        if chart.banner:
            self._paragraph(chart.banner, self.size, theme.warning, "simulated", bold=True)
        self.top_in += 0.08

    def line_in(self, size: float | None = None) -> float:
        return (size or self.size) * _LINE_SPACING / 72

    def width_in(self, text: str, size: float | None = None, bold: bool = False) -> float:
        em = sum(_character_em(self.theme.font, bold, character) for character in text)
        return em * (size or self.size) / 72 * 1.02

    def wrapped(
        self,
        text: str,
        width_in: float,
        most_lines: int,
        size: float | None = None,
        bold: bool = False,
    ) -> list[str]:
        """Wraps text. Long text loses its middle, as two names may differ only at the end."""
        lines = self._break_lines(text, width_in, size, bold)
        keep = len(text)
        while len(lines) > most_lines and keep > 4:
            keep = int(keep * 0.93)
            short = f"{text[: keep - keep // 2].rstrip()}… {text[-(keep // 2) :].lstrip()}"
            lines = self._break_lines(short, width_in, size, bold)
        return lines

    def text(
        self, left_in: float, top_in: float, lines: list[str], bold: bool = False, **style: object
    ) -> None:
        weight = "bold" if bold else "normal"
        style = {"size": self.size, "color": self.theme.text, "va": "top", "weight": weight} | style
        self._texts.append((left_in, top_in, "\n".join(lines), style))

    def axes(self, left_in: float, top_in: float, width_in: float, height_in: float) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        self._boxes_in.append((axes, (left_in, top_in, width_in, height_in)))
        return axes

    def finish(self) -> Figure:
        notes, small = self._chart.notes, self.size * 0.8
        if len(notes) > _MOST_NOTES:
            more = f"And {len(notes) - _MOST_NOTES + 1} more notes, in the report."
            notes = [*notes[: _MOST_NOTES - 1], more]
        for number, note in enumerate(notes):
            self._paragraph(note, small, self.theme.warning, f"note-{number + 1}", most_lines=3)
        if self.theme.credit:
            self._paragraph(self.theme.credit, small, self.theme.text, "credit")
        height_in = self.top_in + MARGIN_IN * 0.6
        self.figure.set_size_inches(WIDTH_IN, height_in)
        for axes, (left, top, width, height) in self._boxes_in:
            bottom = 1 - (top + height) / height_in
            axes.set_position((left / WIDTH_IN, bottom, width / WIDTH_IN, height / height_in))
        for left, top, text, style in self._texts:
            self.figure.text(left / WIDTH_IN, 1 - top / height_in, text, **style)  # type: ignore[arg-type]
        return self.figure

    def _paragraph(
        self,
        text: str,
        size: float,
        colour: str,
        name: str,
        bold: bool = False,
        most_lines: int = 4,
    ) -> None:
        lines = self.wrapped(text, INNER_IN, most_lines, size, bold)
        self.text(MARGIN_IN, self.top_in, lines, bold, size=size, color=colour, gid=name)
        self.top_in += len(lines) * self.line_in(size) + 0.035

    def _break_lines(self, text: str, width_in: float, size: float | None, bold: bool) -> list[str]:
        lines, used_in = [""], 0.0
        for word in _MAY_BREAK.split(text):
            too_wide = self.width_in(word, size, bold) > width_in
            for at, piece in enumerate(word if too_wide else [word]):
                spaced = " " + piece if lines[-1] and not at else piece
                if lines[-1] and used_in + self.width_in(spaced, size, bold) > width_in:
                    lines.append("")
                    spaced, used_in = piece, 0
                lines[-1] += spaced
                used_in += self.width_in(spaced, size, bold)
        return lines

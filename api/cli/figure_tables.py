"""The terminal's tables of a run's figures, drawn from the figure table."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator

from api.cli.terminal import page_width, say, table
from rig.figures.advice import accuracy_sources, largest_part, remedy
from rig.figures.digits import rounded_up
from rig.figures.figure import Figure, FigureValue
from rig.figures.table import FIGURES
from rig.figures.uncertainty import CAUSES, unknown_words
from rig.models.run import Run, Segment
from rig.models.segment_labels import segment_labels
from rig.units import PREFIXED_UNITS, scale_for

_NAMES_WIDTH = 26  # a longer name wraps
_TABLES = "segment", "speed", "I/O", "idle", "drive"


def print_figures(segments: list[Segment]) -> None:
    """Prints tables of the segments and the figures that apply to them, section by section."""
    names, values = segment_labels(segments), [segment.figures for segment in segments]
    marked = [
        name + (" !" if it.findings else "") for name, it in zip(names, segments, strict=True)
    ]
    shown = [it for it in FIGURES.values() if it.shown_in != "details"]
    by_heading: dict[str, list[list[str]]] = {heading: [] for heading in _TABLES}
    for figure in shown:
        cells = [_cell(found.get(figure.key)) for found in values]
        if any(cells):
            by_heading[_table_of(figure)].append([_heading(figure), *cells])
    doubts_ms = (f"{segment.sync.uncertainty_s * 1000:.1f}" for segment in segments)
    by_heading["segment"].append(["sync\n± ms", *doubts_ms])
    tables = [
        [first, *part]
        for heading, columns in by_heading.items()
        for first in [[heading, *(marked if heading == "segment" else names)]]
        for part in _fitting(columns, first)
    ]
    for number, columns in enumerate(tables):
        headings, *rows = (list(row) for row in zip(*columns, strict=True))
        if number:
            print()
        table(headings, (row for row in rows if any(row[1:])))
    say(unknown_note(found[it.key] for found in values for it in shown if it.key in found))


def print_every_figure(run: Run) -> None:
    """Prints each figure's parts, then what would shrink the largest and why any is withheld."""
    segments = run.current_segments
    for segment, name in zip(segments, segment_labels(segments), strict=True):
        rows, notes = [], defaultdict(list)
        for key, found in segment.figures.items():
            parts = (_part(found, cause) for cause in CAUSES)
            rows.append([key, found.text, *parts, largest_part(found) or ""])
            codes = ", ".join(dict.fromkeys(it.code for it in run.spoiling(segment, key)))
            advice = found.withheld or remedy(FIGURES[key], found, segment)
            for note in filter(None, [advice, codes and f"It is in doubt: {codes}."]):
                notes[note].append(key)
        print()
        say(name)
        table(["figure", "value", *CAUSES, "largest"], rows)
        for note, keys in notes.items():
            say(
                textwrap.shorten(", ".join(keys), page_width() - 1, placeholder=" and others") + ":"
            )
            say(f"  {note}")
    if sources := accuracy_sources(segments):
        print()
        say(f"The meter's accuracy is from {'; '.join(sources)}.")


def unknown_note(values: Iterable[FigureValue]) -> str:
    """Explains the `?` in a table, if it has one."""
    unknown = [cause for it in values if it.low is not None for cause in it.unknown]
    return f"? stands for {unknown_words(list(dict.fromkeys(unknown)))}." if unknown else ""


def _table_of(figure: Figure) -> str:
    if figure.section in ("idle", "drive"):
        return figure.section
    if figure.needs == "power":
        return "segment"
    return "I/O" if figure.category == "latency" else "speed"


def _heading(figure: Figure) -> str:
    """Returns a column heading. It has the unit, unless each cell gives that with a prefix."""
    title = (figure.short_title or figure.title).replace(" ", "\n", 1)
    if figure.unit in PREFIXED_UNITS or not figure.unit:
        return title
    return f"{title}\n{figure.unit}"


def _cell(found: FigureValue | None) -> str:
    if found is None:
        return ""
    return found.text if found.unit in PREFIXED_UNITS else found.digits()


def _part(found: FigureValue, cause: str) -> str:
    if found.value is None:
        return ""
    if (size := found.parts[cause]) is None:
        return "?"
    if not size or found.unit not in PREFIXED_UNITS:
        return rounded_up(size)
    factor, unit = scale_for(size, found.unit)
    return f"{rounded_up(size * factor)} {unit}"


def _fitting(columns: list[list[str]], names: list[str]) -> Iterator[list[list[str]]]:
    """Shares columns out among as few tables as fit the page, as no figure may be cut."""

    def width(cells: list[str]) -> int:
        return max(len(line) for cell in cells for line in cell.split("\n")) + 2

    room, kept = page_width() - min(width(names), _NAMES_WIDTH), list[list[str]]()
    for column in columns:
        if kept and sum(map(width, [*kept, column])) > room:
            yield kept
            kept = []
        kept.append(column)
    if kept:
        yield kept

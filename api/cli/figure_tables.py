"""The terminal's tables of a run's figures, drawn from the figure table."""

from collections import Counter
from typing import get_args

from api.cli.terminal import table
from rig.figures.figure import Figure, FigureValue, Section
from rig.figures.table import FIGURES
from rig.models.run import Run, Segment
from rig.units import PREFIXED_UNITS

_FIRST_HEADINGS = {"power": "segment", "io": "I/O", "idle": "idle", "drive": "drive"}


def print_figures(segments: list[Segment]) -> None:
    """Each section has a table of the segments and the figures that it applies to."""
    names, values = row_names(segments), [segment.figures for segment in segments]
    for section in get_args(Section):
        columns = [
            figure
            for key, figure in FIGURES.items()
            if figure.section == section
            and figure.shown_in != "details"
            and any(key in found for found in values)
        ]
        headings, rows = [_FIRST_HEADINGS[section], *map(_heading, columns)], []
        for segment, name, found in zip(segments, names, values, strict=True):
            cells = [_cell(found.get(figure.key)) for figure in columns]
            if section == "power":
                name += " !" if segment.findings else ""
                cells.append(f"{segment.sync.uncertainty_s * 1000:.1f}")
            if any(figure.key in found for figure in columns):
                rows.append([name, *cells])
        if section == "power":
            table([*headings, "sync\n± ms"], rows)
        elif rows:
            print()
            table(headings, rows)


def print_every_figure(run: Run) -> None:
    """Prints a row for each figure, with why it is withheld and which findings spoil it."""
    segments = run.current_segments
    for segment, name in zip(segments, row_names(segments), strict=True):
        rows = []
        for key, found in segment.figures.items():
            codes = dict.fromkeys(it.code for it in run.spoiling(segment, key))
            doubt = f"in doubt: {', '.join(codes)}" if codes else ""
            rows.append([key, found.text, found.withheld or doubt])
        print()
        table([name, "value", "note"], rows, text_columns=3)


def row_names(segments: list[Segment]) -> list[str]:
    """Returns each segment's name, with its tag added if another has the same name."""
    names = [it.name + (f" #{it.repetition}" if it.repetition else "") for it in segments]
    tags, counts = [it.test.tag or it.test.sweep for it in segments], Counter(names)
    pairs = zip(names, tags, strict=True)
    return [f"{name} ({tag})" if tag and counts[name] > 1 else name for name, tag in pairs]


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

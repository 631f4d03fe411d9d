"""XLSX: the segments' figures, the trace, and a chart of it."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rig.errors import BadInput
from rig.exports.cells import Cell
from rig.exports.formats import SHEET_ROWS
from rig.exports.selection import Selection
from rig.exports.tables import labelled
from rig.figures.figure import Figure, FigureValue
from rig.figures.table import FIGURES
from rig.figures.uncertainty import CAUSES
from rig.models.run import Run, Segment
from rig.storage.store import Store
from rig.storage.windows import window_figures
from rig.units import fold_unit

_CHUNK_BYTES = 1 << 20
_DOCUMENT_NAMES = {
    "mean_power": "mean_w", "min_power": "min_w", "iops": "iops", "throughput": "mb_per_s",
    "iops_per_watt": "kiops_per_w", "throughput_per_watt": "mb_per_s_per_w",
}  # fmt: skip


def new_workbook(path: Path, **options: object) -> Any:
    """Returns a workbook in which no text turns into a formula or a link."""
    import xlsxwriter

    inert = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    return xlsxwriter.Workbook(path, inert | {"tmpdir": path.parent} | options)


def write_rows(
    sheet: Any, first_row: int, rows: Iterable[Sequence[Cell]], style: Any = None
) -> int:
    """Returns the next free row."""
    for row in rows:
        for column, cell in enumerate(row):
            if isinstance(cell, str):  # `write` takes {=A1} for a formula, whatever the options
                sheet.write_string(first_row, column, cell, style)
            elif cell is not None:
                sheet.write(first_row, column, cell, style)
        first_row += 1
    return first_row


def check_fits_a_sheet(selection: Selection) -> None:
    if selection.most_rows > SHEET_ROWS:
        raise BadInput(
            f"That is {selection.most_rows:,} rows, and a sheet holds {SHEET_ROWS:,}. Choose wider "
            "bins, a segment, a range or another format.",
            "bin",
        )


def workbook_chunks(selection: Selection, store: Store) -> Iterator[bytes]:
    with store.scratch() as scratch:
        with new_workbook(scratch / "export.xlsx", constant_memory=True) as book:
            bold = book.add_format({"bold": True})
            summary, trace = book.add_worksheet("Segments"), book.add_worksheet("Trace")
            summary.set_column(0, 0, 40)
            summary.set_column(1, 40, 14)
            segments = [*_own_range(selection, store), *selection.segments]
            names, *figures = _summary_rows(segments)
            row = write_rows(summary, write_rows(summary, 0, [names], bold), figures)
            about = [f"{selection.run.name} (run {selection.run.id})", *selection.notes]
            row = write_rows(summary, row + 1, ([note] for note in about))
            columns, rows = _write_trace(trace, selection, bold)
            _write_figures(book.add_worksheet("Figures"), selection.run, segments, bold)
            if rows and (chart := _chart(book, columns, rows, selection.run.simulated)):
                summary.insert_chart(row + 1, 0, chart)
        with (scratch / "export.xlsx").open("rb") as file:
            yield from iter(lambda: file.read(_CHUNK_BYTES), b"")


def _own_range(selection: Selection, store: Store) -> list[Segment]:
    """A range has a row of its own, before those of the whole segments that overlap it."""
    start_s, end_s = selection.request.start_s, selection.request.end_s
    if (start_s, end_s) == (None, None) or selection.request.source != "meter":
        return []
    window = window_figures(store, selection.run, start_s, end_s)
    return [window.as_segment(f"the exported range, {window.start_s:.9g} to {window.end_s:.9g} s")]


def _write_trace(sheet: Any, selection: Selection, bold: Any) -> tuple[list[str], int]:
    sheet.freeze_panes(1, 1)
    sheet.set_column(0, 60, 14)
    row, names = 0, []
    for batch in labelled(selection):
        if selection.bin_s:
            segments = selection.segment_names(batch["time_s"].to_numpy())
            batch = batch.append_column("segment", segments)
        names = batch.schema.names
        row = row or write_rows(sheet, 0, [names], bold)
        row = write_rows(sheet, row, zip(*(it.to_pylist() for it in batch.columns), strict=True))
    return names, row - 1


def _chart(book: Any, columns: list[str], rows: int, simulated: bool) -> Any:
    if not (drawn := [at for at, name in enumerate(columns) if name.startswith("power_")]):
        return None
    chart = book.add_chart({"type": "scatter", "subtype": "straight"})
    for at, colour in reversed(list(zip(drawn, ("#0072B2", "#BBBBBB", "#56B4E9"), strict=False))):
        cells = {"categories": ["Trace", 1, 0, rows, 0], "values": ["Trace", 1, at, rows, at]}
        chart.add_series(cells | {"name": ["Trace", 0, at], "line": {"color": colour, "width": 1}})
    chart.set_title({"name": "Power (SIMULATED)" if simulated else "Power"})
    chart.set_x_axis({"name": "Time (s)"})
    chart.set_y_axis({"name": "W"})
    chart.set_size({"width": 1000, "height": 420})
    return chart


def _summary_rows(segments: list[Segment]) -> list[list[Cell]]:
    """Formulas go by position, so a figure that is not in the first columns comes last."""
    rows = [_first_columns(segment) for segment in segments]
    names = [name for row in rows for name in row]
    rows = [
        row | _cells(it, it.figures) | {"repetition": it.repetition}
        for row, it in zip(rows, segments, strict=True)
    ]
    names = list(dict.fromkeys(names + [name for row in rows for name in row]))
    return [[*names], *([row.get(name) for name in names] for row in rows)]


def _first_columns(segment: Segment) -> dict[str, Cell]:
    row: dict[str, Cell] = {"segment": segment.name, "simulated": segment.power.simulated}
    row |= {"warnings": " ".join(segment.warnings) or None}
    row |= {"start_s": segment.start_s, "end_s": segment.end_s}
    row |= _cells(segment, ["mean_power", "min_power", "energy"])
    row |= {"coverage": segment.power.coverage}
    row |= _cells(segment, [f"peak_{window}" for window in segment.power.peak_w])
    row["uncertainty_s"] = segment.sync.uncertainty_s
    if idle := segment.idle:
        row |= {"idle_state": idle.label, "idle_verdict": idle.verdict}
    if io := segment.io:
        row |= _cells(segment, ["iops", "throughput", "iops_per_watt", "throughput_per_watt"])
        row |= _cells(segment, [f"latency_{which}" for which in io.latency_us])
    return row


def _cells(segment: Segment, keys: Iterable[str]) -> dict[str, Cell]:
    figures = (FIGURES[key] for key in keys if key in FIGURES)
    return {_column(figure): figure.full_value(figure.of(segment)) for figure in figures}


def _column(figure: Figure) -> str:
    """Names a column with its unit, like `peak_1s_w` or `read_throughput_mb_per_s`."""
    unit = fold_unit(figure.report_unit or figure.unit).replace("/", "_per_").strip("_°")
    name = figure.key if figure.key.endswith(f"_{unit}") or not unit else f"{figure.key}_{unit}"
    return _DOCUMENT_NAMES.get(figure.key, name)


def _write_figures(sheet: Any, run: Run, segments: list[Segment], bold: Any) -> None:
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, 1, 30)
    sheet.set_column(2, 8, 14)
    columns = "value", "low", "high", "unit", "text", "withheld"
    row = write_rows(
        sheet, 0, [["segment", "figure", *columns, "spoiled_by", "repetition", *CAUSES]], bold
    )
    for segment in segments:
        for key, found in segment.figures.items():
            codes = ", ".join(it.code for it in run.spoiling(segment, key))
            cells = [
                segment.name,
                key,
                *(getattr(found, it) for it in columns),
                codes or None,
                segment.repetition,
                *(_part(found, cause) for cause in CAUSES),
            ]
            row = write_rows(sheet, row, [cells])


def _part(found: FigureValue, cause: str) -> Cell:
    return "unknown" if cause in found.unknown else found.parts.get(cause)

"""An XLSX workbook."""

import warnings
from collections.abc import Iterator
from datetime import date, time
from typing import Any

from rig.importers.packed import zip_members
from rig.kinds.importer import BadInput, CaptureFile, Finding, Row, TableImporter
from rig.text import Upload

_MAX_COLUMNS = 256


class Workbook(TableImporter):
    has_titles = True
    row_name = "line"

    def recognises(self, file: Upload) -> bool:
        return "xl/workbook.xml" in zip_members(file)

    def read(self, file: CaptureFile) -> Iterator[Row | Finding]:
        """Reads the sheet named Trace, as `rig export` writes it, or else the first filled one."""
        names = [name for name, rows in workbook_sheets(file) if any(map(any, rows))]
        chosen = "Trace" if "Trace" in names else next(iter(names), "")
        for name, rows in workbook_sheets(file):
            if name == chosen:
                yield from rows
        if others := ", ".join(it for it in names if it not in (chosen, "Segments", "Figures")):
            yield Finding(
                "rows_left_out",
                f"Only the sheet {chosen} is read. Save each other one as its own file: {others}.",
            )


def workbook_sheets(file: Upload) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Yields each sheet's name and rows. Formulas give the values that were saved with them."""
    import openpyxl

    def damaged(error: Exception) -> BadInput:
        return BadInput(f"{file.label} cannot be read as XLSX ({error}). Save it again, or as CSV.")

    def rows(sheet: Any) -> Iterator[list[str]]:
        try:
            sheet.reset_dimensions()  # some writers give the wrong ones
            for row in sheet.iter_rows(values_only=True):
                yield [_text(value) for value in row[:_MAX_COLUMNS]]
        except Exception as error:  # openpyxl lets its parsers' errors through
            raise damaged(error) from None

    with file.path.open("rb") as content:
        try:
            with warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(content, read_only=True, data_only=True)
        except Exception as error:
            raise damaged(error) from None
        for sheet in book.worksheets:
            yield sheet.title, rows(sheet)


def _text(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)


KIND = Workbook()

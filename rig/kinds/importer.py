"""What a plug-in needs to teach `rig import` a kind of file. The names in `__all__` are public."""

import csv
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TextIO

from rig.errors import BadInput
from rig.importers.columns import Columns, Meanings
from rig.importers.header import Header
from rig.importers.headings import plain_text
from rig.importers.source import Source
from rig.importers.text_source import TextSource
from rig.models.finding import Finding
from rig.text import Upload, check_readable, open_text

__all__ = ["BadInput", "CaptureFile", "Finding", "Importer", "Row", "TableImporter"]

Row = Sequence[object]


class CaptureFile(Upload):
    """A file to import. `path` is already gunzipped, and `label` is what its user calls it."""

    @property
    def name(self) -> str:
        return Path(self.label).name.removesuffix(".gz")

    @cached_property
    def first_bytes(self) -> bytes:
        return check_readable(self.path, self.label)

    @cached_property
    def first_text(self) -> str:
        """This is empty if the file is not text."""
        try:
            with self.open_text() as text:
                return text.read(65_536)
        except BadInput:
            return ""

    def open_text(self) -> TextIO:
        return open_text(self.path, self.label)


class Importer(ABC):
    is_last_resort = False

    @abstractmethod
    def recognises(self, file: CaptureFile) -> bool:
        """Says whether the file is of this kind. It is asked about every file that is imported."""

    @abstractmethod
    def open(self, files: list[CaptureFile], meanings: Meanings, scratch: Path) -> Source:
        """Opens the parts of one capture. Plug-ins inherit this from `TableImporter`."""


class TableImporter(Importer):
    """Its table is checked and read as a CSV file would be."""

    has_titles = False  # if so, the headings are searched for, and need not be the first row
    month_first: bool | None = None  # in dates like 03-04-2025
    row_name = "row"  # in errors, which count the rows below the headings

    @abstractmethod
    def read(self, file: CaptureFile) -> Iterator[Row | Finding]:
        """Yields headings with units, like `time s` and `power mW`, and then each row.

        A cell is a number, its text, a datetime, or None for no reading. Findings go to the run.
        """

    def open(self, files: list[CaptureFile], meanings: Meanings, scratch: Path) -> Source:
        tables = [Upload(scratch / f"table{at}", file.label) for at, file in enumerate(files)]
        findings: list[Finding] = []
        header = None
        for file, table in zip(files, tables, strict=True):
            rows = _set_findings_aside(self.read(file), findings)
            if not self.has_titles:
                headings = [plain_text(str(cell)) for cell in next(rows, [])]
                header = header or Header(0, ",", Columns.of(headings, meanings))
                if headings != header.columns.cells:
                    raise BadInput(f"{file.label} has other columns than {files[0].label}.")
                header.columns.check(file.label, meanings)
                rows = _mark_missing(rows, header.columns.key_position)
            with table.path.open("w", encoding="utf-8", newline="") as text:
                csv.writer(text, lineterminator="\n").writerows(rows)
        source = TextSource(tables, meanings, header, self.month_first, self.row_name)
        source.findings += findings
        return source


def _set_findings_aside(items: Iterator[Row | Finding], findings: list[Finding]) -> Iterator[Row]:
    for item in items:
        if isinstance(item, Finding):
            findings.append(item)
        else:
            yield item


def _mark_missing(rows: Iterator[Row], at: int) -> Iterator[Row]:
    """With nothing in this column, a row would pass for a blank line, and leave no gap."""
    for row in rows:
        is_missing = len(row) > at and (row[at] is None or row[at] != row[at])  # None or NaN
        yield [*row[:at], "#N/A", *row[at + 1 :]] if is_missing else row

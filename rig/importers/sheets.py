"""A workbook's cells as text."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time

from rig.errors import BadInput
from rig.importers.expansion import check_expansion
from rig.text import Upload

_MAX_COLUMNS = 256
_HELD_WHOLE = re.compile(r"xl/(?!worksheets/).*\.xml")  # by openpyxl
_MAX_HELD_BYTES = 64_000_000


def zip_members(file: Upload) -> list[str]:
    """Empty if it is no zip."""
    with file.path.open("rb") as content:
        if content.read(2) != b"PK":
            return []
    try:
        with zipfile.ZipFile(file.path) as packed:
            members = packed.infolist()
        if any(it.header_offset < 0 for it in members):
            raise zipfile.BadZipFile
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise BadInput(f"{file.label} is a damaged or cut zip file. Copy it again.") from None
    # A logic line that never changes does pack so well, and is read a piece at a time.
    sizes = [it.file_size for it in members if not it.filename.startswith("logic-")]
    check_expansion(file.label, file.path.stat().st_size, sum(sizes))
    held_bytes = sum(it.file_size for it in members if _HELD_WHOLE.fullmatch(it.filename))
    if held_bytes > _MAX_HELD_BYTES:
        raise BadInput(f"{file.label} has over 64 MB of text and styles. Save it as CSV.")
    return [member.filename for member in members]


def is_workbook(members: list[str]) -> bool:
    return "xl/workbook.xml" in members


def workbook_sheets(file: Upload) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Formulas give the values that were saved with them."""
    import openpyxl

    def damaged(error: Exception) -> BadInput:
        return BadInput(f"{file.label} cannot be read as XLSX ({error}). Save it again, or as CSV.")

    def rows(name: str) -> Iterator[list[str]]:
        try:
            book[name].reset_dimensions()  # some writers give the wrong ones
            for row in book[name].iter_rows(values_only=True):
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
            yield sheet.title, rows(sheet.title)


def _text(value: object) -> str:
    if isinstance(value, datetime | date | time):
        return value.isoformat()
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)

"""Telling a file's kind by its content."""

from pathlib import Path

from rig.errors import BadInput
from rig.importers import as_text
from rig.importers.columns import Columns, Meanings
from rig.importers.header import Header
from rig.importers.parquet_source import ParquetSource
from rig.importers.sheets import is_workbook, zip_members
from rig.importers.sigrok_source import SigrokSource, is_session
from rig.importers.source import Source
from rig.importers.text_source import TextSource
from rig.text import Upload, check_readable, open_text


def open_source(files: list[Upload], meanings: Meanings, scratch: Path) -> Source:
    """Several files are the parts of one capture."""
    files = [
        as_text.gunzipped(file, scratch / f"unpacked{number}")
        if check_readable(file.path, file.label).startswith(b"\x1f\x8b")
        else file
        for number, file in enumerate(files)
    ]
    kinds = {_kind(file) for file in files}
    if len(files) > 1 and (len(kinds) > 1 or "sigrok" in kinds):
        raise BadInput("These files are not the parts of one capture. Import each by itself.")
    targets = [scratch / f"table{number}" for number in range(len(files))]
    match kinds.pop():
        case "parquet":
            return ParquetSource(files, meanings)
        case "sigrok":
            return SigrokSource(files[0], meanings)
        case "workbook":
            tables = list(map(as_text.from_workbook, files, targets))
            source = TextSource([table for table, _ in tables], meanings)
            source.findings += [finding for _, findings in tables for finding in findings]
            return source
        case "json":
            files = list(map(as_text.from_json_export, files, targets))
        case "ptdaemon":
            tables = list(map(as_text.from_ptdaemon, files, targets))
            header = Header(0, ",", Columns.of(as_text.PTDAEMON_COLUMNS, meanings))
            source = TextSource([table for table, _ in tables], meanings, header, month_first=True)
            source.findings += [finding for _, findings in tables for finding in findings]
            return source
    return TextSource(files, meanings)


def _kind(file: Upload) -> str:
    if check_readable(file.path, file.label).startswith(b"PAR1"):
        return "parquet"
    if members := zip_members(file):
        if is_session(members) or is_workbook(members):
            return "sigrok" if is_session(members) else "workbook"
        raise BadInput(f"{file.label} is a zip of other files. Unpack it, and import those.")
    with open_text(file.path, file.label) as text:
        head = text.read(65_536)
    if head.lstrip().startswith("{"):
        return "json"
    return "ptdaemon" if any(map(as_text.PTDAEMON_ROW.match, head.splitlines())) else "text"

"""The export formats, and the marks by which the importer knows them."""

from typing import Literal, NamedTuple

from pydantic import Field

from rig.models.base import Model

ExportFormat = Literal["csv", "parquet", "json", "xlsx", "sr", "archive"]

JSON_TRACE_LINE = '"trace": '
SIGROK_EXTRAS = "powerrig.json"
ARCHIVE_INDEX, ARCHIVE_RUN, ARCHIVE_DRIVE = "archive.json", "run.json", "drive.json"
ARCHIVE_VERSION, ARCHIVE_REPLAYS = 2, "replays"
SHEET_ROWS = 1_048_575  # below the header


class FileType(NamedTuple):
    suffix: str
    media_type: str


FILE_TYPES: dict[ExportFormat, FileType] = {
    "csv": FileType(".csv", "text/csv"),
    "parquet": FileType(".parquet", "application/vnd.apache.parquet"),
    "json": FileType(".json", "application/json"),
    "xlsx": FileType(".xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "sr": FileType(".sr", "application/vnd.sigrok.session"),
    "archive": FileType(".zip", "application/zip"),
}


class ArchiveIndex(Model):
    format_version: int = Field(1, description="It is 2 if it holds a replay's I/O trace.")
    sha256: dict[str, str] = Field(description="Of every other member.")

"""An append-only table of fixed records, in chunks: a journal while open, Parquet once sealed."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from rig.protocols import Records
from rig.storage.trace import checksums

IndexOfRows = Callable[[NDArray[np.int64]], NDArray[np.int64]]


@dataclass(frozen=True, eq=False)
class Table:
    folder: Path
    dtype: np.dtype[Any]
    chunk_rows: int
    group_rows: int
    samples_per_row: int | None = None  # if set, sealed files gain an `index` column

    def dtype_of(self, names: Sequence[str]) -> np.dtype[Any]:
        return _dtype_of(self, tuple(names))

    def journal(self, first_row: int) -> Path:
        return _file_of(self, first_row, "journal")

    def parquet(self, first_row: int) -> Path:
        return _file_of(self, first_row, "parquet")

    def name_of(self, first_row: int) -> str:
        """Returns the name of a chunk in the capture's checksum list."""
        return f"{self.folder.name}/{first_row:016d}.parquet"

    def chunks(self, *suffixes: str) -> list[int]:
        """Returns the first row of each chunk that has a file with one of these suffixes."""
        try:
            names = [it.partition(".") for it in os.listdir(self.folder)]  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return []
        stems = {stem for stem, dot, end in names if dot + end in suffixes}
        return sorted({int(stem) for stem in stems if stem.isdigit()})


@functools.lru_cache(1024)
def _file_of(table: Table, first_row: int, suffix: str) -> Path:
    return table.folder / f"{first_row:016d}.{suffix}"


@functools.lru_cache(256)
def _dtype_of(table: Table, names: tuple[str, ...]) -> np.dtype[Any]:
    return np.dtype([(name, table.dtype[name]) for name in names])


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def seal(table: Table, first_row: int, index_of: IndexOfRows) -> None:
    """Turns a journal into Parquet. The journal is deleted only once that is on disk."""
    partial = table.parquet(first_row).with_suffix(".partial")
    try:
        _write_parquet(table, first_row, index_of, partial)
        checksums.record(table.folder.parent, partial, table.name_of(first_row))
        partial.replace(table.parquet(first_row))
    finally:
        partial.unlink(missing_ok=True)  # or it would keep a full disk full
    sync_folder(table.folder)
    table.journal(first_row).unlink()


def _write_parquet(table: Table, first_row: int, index_of: IndexOfRows, partial: Path) -> None:
    columns = list(table.dtype.names or ())
    fields = [(name, pa.from_numpy_dtype(table.dtype[name])) for name in columns]
    encodings = dict.fromkeys(columns, "BYTE_STREAM_SPLIT")
    if table.samples_per_row:
        fields.insert(0, ("index", pa.int64()))
        encodings["index"] = "DELTA_BINARY_PACKED"
    schema = pa.schema([pa.field(name, kind, nullable=False) for name, kind in fields])
    with table.journal(first_row).open("rb") as journal, partial.open("wb") as file:
        with pq.ParquetWriter(
            file,
            schema,
            compression="zstd",
            use_dictionary=False,
            column_encoding=encodings,
            write_statistics=["index"],
            write_page_checksum=True,
        ) as writer:
            row = first_row
            while len(group := read_records(journal, table.dtype, table.group_rows)):
                arrays = [np.ascontiguousarray(group[name]) for name in columns]
                if table.samples_per_row:
                    rows = np.arange(row, row + len(group), dtype=np.int64)
                    arrays.insert(0, index_of(rows * table.samples_per_row))
                writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
                row += len(group)
        file.flush()
        os.fsync(file.fileno())


def read_records(file: BinaryIO, dtype: np.dtype[Any], count: int) -> Records:
    """Leaves out a last record that a crash cut short."""
    data = file.read(count * dtype.itemsize)
    return np.frombuffer(data, dtype, len(data) // dtype.itemsize)


def joined(parts: Sequence[Records]) -> Records:
    """Concatenates as bytes, because numpy is slow to compare record types field by field."""
    filled = [part for part in parts if len(part)] or [parts[0]]
    if len(filled) == 1:
        return filled[0]
    as_bytes = [np.ascontiguousarray(part).view(np.uint8) for part in filled]
    return np.concatenate(as_bytes).view(parts[0].dtype)


class TableWriter:
    def __init__(
        self,
        table: Table,
        on_chunk_end: Callable[[Table, int], None],
        on_journal: Callable[[Path], None] = lambda _: None,
    ) -> None:
        self.table = table
        self.rows = 0
        self._on_chunk_end, self._on_journal = on_chunk_end, on_journal
        self._journal: BinaryIO | None = None
        self._first_row = 0

    def append(self, records: Records) -> None:
        while len(records):
            if self._journal is None:
                self.table.folder.mkdir(exist_ok=True)
                self._first_row = self.rows
                self._journal = self.table.journal(self.rows).open("xb")
                self._on_journal(self.table.journal(self.rows))
            room = self._first_row + self.table.chunk_rows - self.rows
            part, records = records[:room], records[room:]
            self._journal.write(np.ascontiguousarray(part).view(np.uint8).data)
            self._journal.flush()
            self.rows += len(part)
            if len(part) == room:
                self.close()

    def close(self) -> None:
        if self._journal is not None:
            journal, self._journal = self._journal, None
            journal.close()
            self._on_chunk_end(self.table, self._first_row)

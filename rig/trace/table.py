"""An append-only table of fixed records, in chunks: a journal while open, Parquet once sealed."""

import os
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from rig.errors import StorageError
from rig.protocols import Records

IndexOfRows = Callable[[NDArray[np.int64]], NDArray[np.int64]]

_CACHED_GROUPS = 32


class MissingChunk(StorageError):
    """The rows were thinned out, or their file is lost."""


@dataclass(frozen=True)
class Table:
    folder: Path
    dtype: np.dtype[Any]
    chunk_rows: int
    group_rows: int
    samples_per_row: int | None = None  # if set, sealed files gain an `index` column

    def journal(self, first_row: int) -> Path:
        return self.folder / f"{first_row:016d}.journal"

    def parquet(self, first_row: int) -> Path:
        return self.folder / f"{first_row:016d}.parquet"

    def chunks(self, *suffixes: str) -> list[int]:
        """The first row of each chunk that has a file of one of these kinds."""
        files = self.folder.iterdir() if self.folder.is_dir() else ()
        return sorted({int(f.stem) for f in files if f.suffix in suffixes and f.stem.isdigit()})


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def seal(table: Table, first_row: int, index_of: IndexOfRows) -> None:
    """Turn a journal into Parquet. The journal goes only once its replacement is on disk."""
    columns = list(table.dtype.names or ())
    fields = [(name, pa.from_numpy_dtype(table.dtype[name])) for name in columns]
    encodings = dict.fromkeys(columns, "BYTE_STREAM_SPLIT")
    if table.samples_per_row:
        fields.insert(0, ("index", pa.int64()))
        encodings["index"] = "DELTA_BINARY_PACKED"
    schema = pa.schema([pa.field(name, kind, nullable=False) for name, kind in fields])
    partial = table.parquet(first_row).with_suffix(".partial")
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
            while len(group := _read_records(journal, table.dtype, table.group_rows)):
                arrays = [np.ascontiguousarray(group[name]) for name in columns]
                if table.samples_per_row:
                    rows = np.arange(row, row + len(group), dtype=np.int64)
                    arrays.insert(0, index_of(rows * table.samples_per_row))
                writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
                row += len(group)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(table.parquet(first_row))
    sync_folder(table.folder)
    table.journal(first_row).unlink()


def _read_records(file: BinaryIO, dtype: np.dtype[Any], count: int) -> Records:
    """Leaves out a last record that a crash cut short."""
    data = file.read(count * dtype.itemsize)
    return np.frombuffer(data, dtype, len(data) // dtype.itemsize)


class TableWriter:
    def __init__(self, table: Table, on_chunk_end: Callable[[Table, int], None]) -> None:
        self.table = table
        self.rows = 0
        self._on_chunk_end = on_chunk_end
        self._journal: BinaryIO | None = None
        self._first_row = 0

    def append(self, records: Records) -> None:
        while len(records):
            if self._journal is None:
                self.table.folder.mkdir(exist_ok=True)
                self._first_row = self.rows
                self._journal = self.table.journal(self.rows).open("xb")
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


class TableReader:
    """The rows that existed when it was opened. A writer may append and seal meanwhile."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._file: tuple[int, pq.ParquetFile] | None = None
        self._groups: OrderedDict[int, Records] = OrderedDict()
        chunks = table.chunks(".journal", ".parquet")
        self.rows = chunks[-1] + self._chunk_length(chunks[-1]) if chunks else 0

    def read(self, start: int, stop: int) -> Records:
        size = self.table.group_rows
        records = np.empty(max(stop - start, 0), self.table.dtype)
        row = start
        while row < stop:
            first = row // size * size
            part = self._group(first)[row - first : stop - first]
            if not len(part):
                raise self._damaged(row - row % self.table.chunk_rows, "it is cut short")
            records[row - start : row - start + len(part)] = part
            row += len(part)
        return records

    def check_chunks(self, start: int, stop: int) -> None:
        """Raises now what reading these rows would raise for a lost or cut file."""
        for chunk in range(start - start % self.table.chunk_rows, stop, self.table.chunk_rows):
            self._chunk_length(chunk)

    def _chunk_length(self, chunk: int) -> int:
        try:
            return self.table.journal(chunk).stat().st_size // self.table.dtype.itemsize
        except FileNotFoundError:
            return int(self._parquet(chunk).metadata.num_rows)

    def _group(self, first_row: int) -> Records:
        if first_row not in self._groups:
            if len(self._groups) >= _CACHED_GROUPS:
                self._groups.popitem(last=False)
            self._groups[first_row] = self._load_group(first_row)
        return self._groups[first_row]

    def _load_group(self, first_row: int) -> Records:
        table = self.table
        offset = first_row % table.chunk_rows
        chunk = first_row - offset
        try:
            with table.journal(chunk).open("rb") as journal:
                journal.seek(offset * table.dtype.itemsize)
                return _read_records(journal, table.dtype, table.group_rows)
        except FileNotFoundError:
            pass
        columns = list(table.dtype.names or ())
        try:
            group = self._parquet(chunk).read_row_group(
                offset // table.group_rows, columns, use_threads=False
            )
        except (OSError, pa.ArrowException) as error:
            raise self._damaged(chunk, str(error)) from None
        records = np.empty(group.num_rows, table.dtype)
        for name in columns:
            records[name] = group[name].to_numpy()
        return records

    def _parquet(self, chunk: int) -> pq.ParquetFile:
        if self._file is None or self._file[0] != chunk:
            path = self.table.parquet(chunk)
            try:
                self._file = chunk, pq.ParquetFile(path, page_checksum_verification=True)
            except FileNotFoundError:
                raise MissingChunk(f"{path} is missing. Restore it from a backup.") from None
            except (OSError, pa.ArrowException) as error:
                raise self._damaged(chunk, str(error)) from None
        return self._file[1]

    def _damaged(self, chunk: int, cause: str) -> StorageError:
        cause = " ".join(cause.split())[:100]
        return StorageError(
            f"{self.table.parquet(chunk)} is damaged ({cause}). Restore it from a backup."
        )

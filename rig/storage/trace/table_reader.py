"""Reading a table's rows, from journals and from Parquet."""

import functools
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rig.errors import StorageError
from rig.protocols import Records
from rig.storage.trace.checksums import FIX, Checksum, checksum_of
from rig.storage.trace.excerpts import Columns, Excerpts
from rig.storage.trace.table import Table, read_records

Version = tuple[int, int, int]

_CACHE_BYTES = 48 << 20
_CACHED_FOOTERS, _CACHED_CHECKSUMS, _CACHED_FOLDERS = 128, 4096, 256
_QUICK_TO_HASH_BYTES = 4_000_000  # a larger file is known by its size and its pages' checksums
_READ_ERRORS = OSError, LookupError, ValueError, pa.ArrowException


class MissingChunk(StorageError):
    """The rows were thinned out, or their file is lost."""


class _SealedFile(NamedTuple):
    """Identifies one version of a Parquet file, so that caches miss once the file changes."""

    path: Path
    version: Version


class _GroupCache:
    """Holds decoded row groups for all readers, as each query opens its trace again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groups: OrderedDict[object, tuple[Columns, int]] = OrderedDict()
        self._size_bytes = 0

    def get(self, key: object) -> Columns:
        with self._lock:
            if key in self._groups:
                self._groups.move_to_end(key)
            return self._groups.get(key, ({}, 0))[0]

    def put(self, key: object, columns: Columns) -> None:
        size_bytes = sum(column.nbytes + 500 for column in columns.values())
        with self._lock:
            self._size_bytes += size_bytes - self._groups.get(key, ({}, 0))[1]
            self._groups[key] = columns, size_bytes
            while self._size_bytes > _CACHE_BYTES:
                self._size_bytes -= self._groups.popitem(last=False)[1][1]


_cache = _GroupCache()


@functools.lru_cache(_CACHED_FOOTERS)
def _footer(file: _SealedFile) -> pq.FileMetaData:
    return pq.read_metadata(file.path)


@functools.lru_cache(_CACHED_CHECKSUMS)
def _checksum(file: _SealedFile) -> Checksum:
    return checksum_of(file.path)


def _last_chunk(table: Table) -> int | None:
    return max(table.chunks(".journal", ".parquet"), default=None)


@functools.lru_cache(_CACHED_FOLDERS)
def _cached_last_chunk(table: Table, _: Version | None) -> int | None:
    """An ended capture's listing is cached, as a day's capture has thousands of files."""
    return _last_chunk(table)


def version_of(path: Path) -> Version | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_ctime_ns


class TableReader:
    """Reads the rows that existed when it was opened, while a writer may append and seal."""

    def __init__(
        self,
        table: Table,
        expected: Mapping[str, Checksum] | None = None,
        excerpts: Excerpts | None = None,
    ) -> None:
        self.table, self._expected, self._excerpts = table, expected or {}, excerpts
        self._sealed: dict[int, _SealedFile] = {}
        self._open: dict[_SealedFile, pq.ParquetFile] = {}
        version = version_of(table.folder)
        last = _cached_last_chunk(table, version) if expected else _last_chunk(table)
        self.rows = 0 if last is None else last + self._chunk_length(last)
        following = 0 if last is None else last + table.chunk_rows
        if table.samples_per_row != 1 and table.name_of(following) in self._expected:
            self._chunk_length(following)  # raises, as a lost last chunk must not go unnoticed

    def read(self, start: int, stop: int, names: Sequence[str] | None = None) -> Records:
        """`names` are the columns wanted. Fewer are quicker."""
        dtype = self.table.dtype if names is None else self.table.dtype_of(names)
        records, filled = np.empty(max(stop - start, 0), dtype), 0
        for piece in self.pieces(start, stop, dtype.names or ()):
            for name, column in piece.items():
                records[name][filled : filled + len(column)] = column
            filled += len(column)
        return records

    def columns(self, start: int, stop: int, names: Sequence[str]) -> Columns:
        """Returns at least one row as columns, which may be the cache's own."""
        first, *others = self.pieces(start, stop, names)
        if not others:
            return first
        return {name: np.concatenate([first[name], *(it[name] for it in others)]) for name in names}

    def read_all(self) -> Records:
        return self.read(0, self.rows)

    def pieces(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Columns]:
        """Yields the rows one row group at a time, without copying them."""
        size = self.table.group_rows
        while start < stop:
            end = min(stop, start - start % size + size)
            piece = self._piece(start, end, names)
            if len(piece[names[0]]) < end - start:
                raise self._damaged(start - start % self.table.chunk_rows, "it is cut short")
            yield piece
            start = end

    def check_chunks(self, start: int, stop: int) -> None:
        """Raises now what reading these rows would raise for a lost, cut or changed file."""
        if self._excerpts and self._excerpts.read(start, stop):
            return
        size = self.table.chunk_rows
        for chunk in range(start - start % size, stop, size):
            if self._chunk_length(chunk) < min(stop - chunk, size):
                raise self._damaged(chunk, "it is cut short")
            if chunk in self._sealed:
                self._check_content(chunk, self._sealed[chunk])

    def _chunk_length(self, chunk: int) -> int:
        try:
            return self.table.journal(chunk).stat().st_size // self.table.dtype.itemsize
        except FileNotFoundError:
            pass
        try:
            return int(_footer(self._file(chunk)).num_rows)
        except _READ_ERRORS as error:
            raise self._unreadable(chunk, error) from None

    def _piece(self, start: int, stop: int, names: Sequence[str]) -> Columns:
        table = self.table
        offset = start % table.chunk_rows
        chunk = start - offset
        if chunk not in self._sealed:
            try:
                with table.journal(chunk).open("rb") as journal:
                    journal.seek(offset * table.dtype.itemsize)
                    records = read_records(journal, table.dtype, stop - start)
                return {name: records[name] for name in names}
            except FileNotFoundError:
                pass
        number, first = divmod(offset, table.group_rows)
        try:
            group = self._group(self._file(chunk), number, names)
        except _READ_ERRORS as error:
            if self._excerpts and (kept := self._excerpts.read(start, stop)):
                return {name: kept[name] for name in names}
            raise self._unreadable(chunk, error) from None
        return {name: group[name][first : first + stop - start] for name in names}

    def _group(self, file: _SealedFile, number: int, names: Sequence[str]) -> Columns:
        group = _cache.get((file, number))
        if lacking := [name for name in names if name not in group]:
            if file not in self._open:
                options = {"metadata": _footer(file), "page_checksum_verification": True}
                source = pa.OSFile(bytes(file.path))
                latest = list(self._open.items())[-1:]  # a window has two edges
                self._open = dict(latest)
                self._open[file] = pq.ParquetFile(source, pre_buffer=False, **options)
            found = self._open[file].read_row_group(number, lacking, use_threads=False)
            group = group | {name: found.column(name).to_numpy() for name in lacking}
            _cache.put((file, number), group)
        return group

    def _file(self, chunk: int) -> _SealedFile:
        if chunk not in self._sealed:
            found = (path := self.table.parquet(chunk)).stat()
            expected = self._expected.get(self.table.name_of(chunk))
            if expected and expected.size_bytes != found.st_size:
                raise self._damaged(chunk, "its size has changed")
            file = _SealedFile(path, (found.st_ino, found.st_size, found.st_ctime_ns))
            if found.st_size <= _QUICK_TO_HASH_BYTES:
                self._check_content(chunk, file)
            self._sealed[chunk] = file
        return self._sealed[chunk]

    def _check_content(self, chunk: int, file: _SealedFile) -> None:
        expected = self._expected.get(self.table.name_of(chunk))
        if expected and _checksum(file) != expected:
            raise self._damaged(chunk, "it does not match its checksum")

    def _unreadable(self, chunk: int, error: Exception) -> StorageError:
        if isinstance(error, FileNotFoundError):
            return MissingChunk(f"{self.table.parquet(chunk)} is missing. {FIX}")
        return self._damaged(chunk, str(error))

    def _damaged(self, chunk: int, cause: str) -> StorageError:
        cause = " ".join(cause.split())[:100]
        return StorageError(f"{self.table.parquet(chunk)} is damaged ({cause}). {FIX}")

"""Reading the few samples that a thinned capture keeps around its highest spikes."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from rig.errors import StorageError
from rig.storage.trace.checksums import FIX, Checksum, checksum_of
from rig.storage.trace.table import Table

Columns = dict[str, NDArray[Any]]


class Excerpts:
    def __init__(self, table: Table, expected: Mapping[str, Checksum]) -> None:
        self.table, self._expected = table, expected

    @functools.cached_property
    def _first_rows(self) -> list[int]:
        return self.table.chunks(".parquet")

    def ranges(self) -> list[tuple[int, int]]:
        found = ((first, self._columns(first)) for first in self._first_rows)
        return [(first, first + len(columns["index"])) for first, columns in found if columns]

    def read(self, start: int, stop: int) -> Columns | None:
        """Returns the rows if one excerpt holds them all."""
        for first in self._first_rows:
            if first <= start and stop <= first + self.table.chunk_rows:
                columns = self._columns(first)
                if columns and stop <= first + len(columns["index"]):
                    return {name: it[start - first : stop - first] for name, it in columns.items()}
        return None

    def _columns(self, first_row: int) -> Columns:
        """It is empty if a higher spike has just taken this one's place."""
        path = self.table.parquet(first_row)
        try:
            expected = self._expected.get(self.table.name_of(first_row))
            return _decoded(path, path.stat().st_ctime_ns, expected)
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, pa.ArrowException):
            raise StorageError(f"{path} is damaged. {FIX}") from None


@functools.lru_cache(64)
def _decoded(path: Path, _changed_ns: int, expected: Checksum | None) -> Columns:
    if expected and checksum_of(path) != expected:
        raise ValueError("it does not match its checksum")
    found = pq.ParquetFile(path, page_checksum_verification=True).read(use_threads=False)
    return {name: found.column(name).to_numpy() for name in found.column_names}

"""How many samples of each chunk lie at each power. It outlasts the samples themselves."""

import bisect
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rig.protocols import Floats
from rig.storage.trace.table import TableWriter
from rig.storage.trace.table_reader import TableReader

Counts = NDArray[np.int64]

# A slot is the exponent and the top 8 bits of a float32, so it is under 0.4% wide.
_DROPPED_BITS, _FLOOR_W, _A_SIDE = 15, 2.0**-12, 256 * 32
_FIRST = int(np.float32(_FLOOR_W).view(np.int32)) >> _DROPPED_BITS
_SIZES_W = ((np.arange(_A_SIDE + 1, dtype=np.int32) + _FIRST) << _DROPPED_BITS).view(np.float32)

SLOTS = 2 * _A_SIDE
EDGES_W: Floats = np.concatenate([_FLOOR_W - _SIZES_W[:0:-1], _SIZES_W - _FLOOR_W], dtype="f8")


def counted(watts: Floats, weights: NDArray[np.int64] | None = None) -> Counts:
    sizes = (np.abs(watts) + _FLOOR_W).astype(np.float32).view(np.int32) >> _DROPPED_BITS
    slots = np.minimum(sizes + (_A_SIDE - _FIRST), SLOTS - 1)
    if len(watts) and watts.min() < 0:
        slots = np.where(watts < 0, SLOTS - 1 - slots, slots)
    return np.bincount(slots, weights, SLOTS).astype(np.int64, copy=False)


class HistogramWriter:
    def __init__(self, writer: TableWriter, chunk_rows: int) -> None:
        self._writer, self._chunk_rows = writer, chunk_rows
        self._counts, self._first_row, self._rows = np.zeros(SLOTS, np.int64), 0, 0

    def add(self, watts: Floats) -> None:
        while len(watts):
            room = self._chunk_rows - self._rows
            part, watts = watts[:room], watts[room:]
            self._counts += counted(part)
            self._rows += len(part)
            if self._rows == self._chunk_rows:
                self.end_chunk()

    def end_chunk(self) -> None:
        slots = np.flatnonzero(self._counts)
        records = np.empty(len(slots), self._writer.table.dtype)
        records["first_row"], records["low_w"] = self._first_row, EDGES_W[slots]
        records["samples"] = self._counts[slots]
        self._writer.append(records)
        self._counts[:] = 0
        self._first_row, self._rows = self._first_row + self._rows, 0

    def close(self) -> None:
        self._writer.close()


def stored_histograms(table: TableReader, first_rows: range) -> Iterator[Counts]:
    """Yields one for each chunk. It is empty or short if the capture has none, or crashed."""

    def position(first_row: int, lowest: int) -> int:
        def key(at: int) -> int:
            return int(table.read(at, at + 1, ["first_row"])["first_row"][0])

        return bisect.bisect_left(range(table.rows), first_row, lowest, key=key)

    start = position(first_rows.start, 0)
    for first_row in first_rows:
        records = table.read(start, min(start + SLOTS, table.rows))
        records = records[records["first_row"] == first_row]
        counts = np.zeros(SLOTS, np.int64)
        counts[np.searchsorted(EDGES_W, records["low_w"])] = records["samples"]
        start += len(records)
        yield counts

"""Converting rows and indices. A row counts stored samples; an index also counts missing ones."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rig.protocols import Records


class Gaps:
    def __init__(self, records: Records) -> None:
        # Where each unbroken stretch of samples starts.
        self._first_rows = np.concatenate([[0], records["row"]]).astype(np.int64)
        self._missing_before = np.concatenate([[0], np.cumsum(records["missing"])]).astype(np.int64)
        self._first_indices = self._first_rows + self._missing_before

    def index_of(self, rows: ArrayLike) -> NDArray[np.int64]:
        rows = np.asarray(rows, np.int64)
        if len(self._first_rows) == 1:
            return rows
        stretch = np.searchsorted(self._first_rows, rows, "right") - 1
        return np.asarray(rows + self._missing_before[stretch])

    def row_at(self, indices: ArrayLike) -> NDArray[np.int64]:
        """Returns the first row at or after each index."""
        indices = np.maximum(np.asarray(indices, np.int64), 0)
        stretch = np.searchsorted(self._first_indices, indices, "right") - 1
        next_first_rows = np.append(self._first_rows[1:], np.iinfo(np.int64).max)
        rows = np.minimum(indices - self._missing_before[stretch], next_first_rows[stretch])
        return np.asarray(rows)

    def ranges(self) -> list[tuple[int, int]]:
        starts = self._first_rows[1:] + self._missing_before[:-1]
        return list(zip(starts.tolist(), self._first_indices[1:].tolist(), strict=True))

    def stretches(self, first: int, stop: int) -> Iterator[tuple[int, int]]:
        """Yields the rows of each unbroken stretch that meets these. The last ends at `stop`."""
        low, high = np.searchsorted(self._first_rows, [first, stop - 1], "right")
        yield from itertools.pairwise(
            [*self._first_rows[low - 1 : high].tolist(), stop] if first < stop else []
        )

    def strike_broken(self, sums: NDArray[np.float64], first_row: int, length: int) -> None:
        """Sets to -inf each moving sum that spans a gap or starts before the first row."""
        if first_row - length + 1 >= self._first_rows[-1]:
            return
        if len(self._first_rows) == 1:
            sums[: length - 1 - first_row] = -np.inf
            return
        stop = first_row + len(sums)
        latest = self._first_rows[np.searchsorted(self._first_rows, stop - 1, "right") - 1]
        if latest > first_row - length + 1:
            rows = np.arange(first_row, stop, dtype=np.int64)
            starts = self._first_rows[np.searchsorted(self._first_rows, rows, "right") - 1]
            sums[rows - starts + 1 < length] = -np.inf

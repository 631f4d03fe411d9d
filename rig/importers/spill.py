"""A file's numbers in scratch space, so that they can be read again in flat memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rig.importers.source import Batch
from rig.storage.store import check_room


class Spill:
    """`filled`, `non_zero` and `fractional` each have a value for every channel."""

    def __init__(self, path: Path, batches: Iterable[Batch], width: int, label: str) -> None:
        self._path, self._width, self._count = path, width, 0
        self.rows = 0
        self.filled = np.zeros(width, np.int64)
        self.non_zero, self.fractional = np.zeros((2, width), bool)
        with path.open("wb") as file, np.errstate(invalid="ignore"):
            for batch in batches:
                check_room(path.parent, 8 * width * len(batch.places), label)
                places = batch.places
                is_unbroken = places[-1] - places[0] == len(places) - 1
                np.save(file, places[:1] if is_unbroken else places)
                for at, values in enumerate(batch.values):
                    is_whole = np.array_equal(whole := values.astype(np.int32), values)
                    np.save(file, whole if is_whole else values)
                    self.filled[at] += len(values) - (0 if is_whole else np.isnan(values).sum())
                    self.fractional[at] |= not is_whole
                    self.non_zero[at] = self.non_zero[at] or (np.abs(values) > 0).any()
                self.rows += len(places)
                self._count += 1

    def complete_rows(self, needed: Iterable[int]) -> Iterator[tuple[NDArray[np.int64], Batch]]:
        """Yields the rows with every needed value, and their positions among all rows."""
        holed = [at for at in needed if self.filled[at] < self.rows]
        first = 0
        with self._path.open("rb") as file:
            for _ in range(self._count):
                places, *values = (np.load(file) for _ in range(self._width + 1))
                offsets = np.arange(len(values[0]))
                places = places + offsets if len(places) == 1 else places
                positions, first = first + offsets, first + len(offsets)
                if holed:
                    keep = ~np.any([np.isnan(values[at]) for at in holed], axis=0)
                    positions, places = positions[keep], places[keep]
                    values = [column[keep] for column in values]
                if len(places):
                    yield positions, Batch(places, values)

"""Finding the highest moving mean in a range. Finer bins are read only where it could be."""

import math
from typing import NamedTuple

import numpy as np

from rig.storage.trace.reader import Trace
from rig.storage.trace.table_reader import MissingChunk


class FoundPeak(NamedTuple):
    watts: float | None = None
    first_row: int = 0
    at_most_w: float | None = None  # if a higher one could hide in thinned samples at an edge


def find_peak(trace: Trace, name: str, start: int, stop: int) -> FoundPeak:
    """Finds the highest moving mean that lies wholly inside the rows. The earliest wins a tie."""
    length = trace.manifest.peak_samples[name]
    if length is None or stop - start < length:
        return FoundPeak()
    return _Search(trace, name, length).run(start + length - 1, stop)


class _Search:
    """Searches for one peak. Here, as in the bins, a moving mean is known by its last row."""

    def __init__(self, trace: Trace, name: str, length: int) -> None:
        self._trace, self._length = trace, length
        self._fields = f"peak_{name}_max", f"peak_{name}_row"
        self._best_w, self._best_row = -math.inf, 0
        self._edges: list[tuple[float, int, int]] = []  # a bin's own peak, and the rows wanted

    def run(self, start: int, stop: int) -> FoundPeak:
        trace, unseen_w = self._trace, -math.inf
        self._descend(sum(size <= stop - start for size in trace.bin_sizes[1:]), start, stop)
        for first in range(max(start, trace.binned_rows), stop, trace.manifest.group_samples):
            self._consider(*self._scan(first, min(first + trace.manifest.group_samples, stop)))
        for watts, first, last in sorted(self._edges, reverse=True):
            try:
                if self._may_win(watts, first):
                    self._consider(*self._scan(first, last))
            except MissingChunk:
                if not trace.manifest.is_thinned:
                    raise
                unseen_w = max(unseen_w, watts)
        return FoundPeak(
            None if self._best_w == -math.inf else self._best_w,
            self._best_row - self._length + 1,
            unseen_w if unseen_w > self._best_w else None,
        )

    def _descend(self, level: int, start: int, stop: int) -> None:
        trace = self._trace
        table, size = trace.levels[level], trace.bin_sizes[level]
        end = min(stop, table.rows * size, trace.binned_rows)
        if start < end:
            low = start // size
            bins = table.read(low, -(-end // size), self._fields)
            watts, rows = (bins[field] for field in self._fields)
            inside = (start <= rows) & (rows < end)
            highest = np.where(inside, watts, -np.inf).argmax()
            if inside[highest]:
                self._consider(float(watts[highest]), int(rows[highest]))
            for at in np.flatnonzero(~inside).tolist():
                first, last = max(start, (low + at) * size), min(end, (low + at + 1) * size)
                if not level:
                    self._edges.append((float(watts[at]), first, last))
                elif self._may_win(watts[at], first):
                    self._descend(level - 1, first, last)
        if level and end < stop:  # a level lacks the newest rows until they fill one of its bins
            self._descend(level - 1, max(start, end), stop)

    def _may_win(self, watts: float, row: int) -> bool:
        return watts > self._best_w or (watts == self._best_w and row < self._best_row)

    def _consider(self, watts: float, row: int) -> None:
        if self._may_win(watts, row):
            self._best_w, self._best_row = watts, row

    def _scan(self, start: int, stop: int) -> tuple[float, int]:
        trace, length = self._trace, self._length
        sums = trace.watts(start, stop)
        if length > 1:
            # Each later sum gains a sample at its front and drops one at its back.
            sums[1:] -= trace.watts(start - length + 1, stop - length)
            first, covered = trace.total(start - length + 1, start + 1, "watts_sum")
            if covered != (start - length + 1, start + 1):
                raise MissingChunk("These samples were thinned out.")
            sums[0] = first["watts_sum"]
            sums = np.cumsum(sums)
            trace.gaps.strike_broken(sums, start, length)
        highest = int(sums.argmax())
        return float(sums[highest]) / length, start + highest

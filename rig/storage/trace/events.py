"""Finding every stretch above a level. Samples are read only where the bins allow a match."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rig.errors import BadInput
from rig.protocols import Floats
from rig.storage.trace.reader import RowRange
from rig.storage.trace.signal import Signal

Rows = NDArray[np.int64]
_Details = Callable[[], tuple[Floats, Floats, Floats, Floats]]
"""For each stretch: its peak, its peak power, its sum of watts, and that sum before its start."""

_ROUNDING = 1e-9  # a level that the signal only equals is not exceeded
_BIN_ROUNDING = 1e-6
_PIECE_ROWS, _PIECE_BINS = 1 << 18, 4096


@dataclass
class Above:
    """Its rows are the last rows of the moving means that are above the level."""

    start: int
    stop: int
    peak: float
    peak_w: float
    watts_sum: float


@dataclass
class Tally:
    """Counts every stretch, and keeps only a page of them."""

    offset: int
    limit: int
    count: int = 0
    rows_above: int = 0
    is_exact: bool = True
    page: list[Above] = field(default_factory=list)
    open_at: int = -1  # a stretch that starts at this row goes on from the last
    unknown: RowRange = (-1, -1)  # the latest rows that may have been above the level

    def break_off(self) -> None:
        self.open_at, self.unknown = -1, (-1, -1)

    def add_unknown(self, start: int, stop: int) -> None:
        """Such rows are no stretch of their own, but they may be part of one beside them."""
        if start != self.open_at:
            self.unknown = self.unknown[0] if start == self.unknown[1] else start, stop
            return
        self.open_at = stop
        if self.offset < self.count <= self.offset + self.limit:
            self.page[-1].stop = stop

    def add(self, starts: Rows, stops: Rows, details: _Details) -> None:
        if not len(starts):
            return
        goes_on = bool(starts[0] == self.open_at)
        earliest = self.unknown[0] if starts[0] == self.unknown[1] else int(starts[0])
        number = self.count - goes_on
        wanted = range(max(self.offset - number, 0), self.offset + self.limit - number)
        if wanted := wanted[: max(len(starts) - wanted.start, 0)]:
            peaks, peaks_w, sums, lead_ins = details()
            for at in wanted:
                if not (goes_on and at == 0):
                    start = int(starts[at]) if at else earliest
                    self.page.append(Above(start, 0, -np.inf, -np.inf, lead_ins[at]))
                last = self.page[-1]
                last.stop, last.watts_sum = int(stops[at]), last.watts_sum + sums[at]
                last.peak, last.peak_w = max(last.peak, peaks[at]), max(last.peak_w, peaks_w[at])
        self.count, self.open_at = number + len(starts), int(stops[-1])
        self.rows_above += int((stops - starts).sum())


class EventSearch:
    def __init__(self, signal: Signal, level: float, length: int, tally: Tally) -> None:
        """`length` is the number of samples in the moving mean."""
        self._signal, self._trace, self._length, self._tally = signal, signal.trace, length, tally
        self._level = level + _ROUNDING * abs(level)
        self._bin_level = level - _BIN_ROUNDING * abs(level)
        self._part = signal.longest_stored_part(length)
        # Decoding a few more samples is quicker than reading the finest bins.
        self._lowest = 0 if self._trace.manifest.is_thinned else min(1, len(self._trace.levels) - 1)
        self._kept = self._trace.kept_ranges()

    def run(self, first: int, stop: int) -> None:
        self._tally.break_off()
        for start, end in self._candidates(first, stop):
            for unbroken, broken_at in self._trace.gaps.stretches(start, end):
                from_row = max(start, max(unbroken, first) + self._length - 1)
                if from_row == unbroken:
                    self._tally.break_off()
                self._search(from_row, min(end, broken_at))

    def has_samples(self, start: int, stop: int) -> bool:
        return any(low <= start and stop <= high for low, high in self._kept)

    def _candidates(self, first: int, stop: int) -> Iterator[RowRange]:
        """A mean can be above the level only if one of its equal parts is."""
        start = end = first
        for low, high in self._above_in_bins(len(self._trace.levels) - 1, first, stop):
            if low > end:
                yield start, end
                start = low
            end = min(high + self._length - self._part, stop)
        yield start, end

    def _above_in_bins(self, level: int, start: int, stop: int) -> Iterator[RowRange]:
        trace = self._trace
        if start >= stop:
            return
        if level < self._lowest:
            yield start, stop
            return
        size = trace.bin_sizes[level]
        end = max(min(stop, trace.levels[level].rows * size, trace.binned_rows), start)
        for low in range(start // size, -(-end // size) if start < end else 0, _PIECE_BINS):
            high = min(low + _PIECE_BINS, -(-end // size))
            highest = self._signal.highest_in_bins(level, low, high, self._part)
            for begin, finish in zip(*_true_runs(highest > self._bin_level), strict=True):
                rows = max(int(low + begin) * size, start), min(int(low + finish) * size, end)
                yield from self._above_in_bins(level - 1, *rows)
        yield from self._above_in_bins(level - 1, end, stop)  # the newest rows fill no bin yet

    def _search(self, start: int, stop: int) -> None:
        for low, high in self._kept:
            low, high = max(low + self._length - 1, start), min(high, stop)
            if low < high:
                self._search_bins(start, low)
                for first in range(low, high, _PIECE_ROWS):
                    self._search_samples(first, min(first + _PIECE_ROWS, high))
                start = high
        self._search_bins(start, stop)

    def _search_samples(self, first: int, stop: int) -> None:
        means = self._signal.means(first, stop, self._length)
        starts, stops = _true_runs(means > self._level)

        def details() -> tuple[Floats, Floats, Floats, Floats]:
            power, watts = Signal(self._trace), self._trace.watts(first, stop)
            means_w = power.means(first, stop, self._length) if self._signal.channel else means
            return (
                _reduced(np.maximum, means, starts, stops),
                _reduced(np.maximum, means_w, starts, stops),
                _reduced(np.add, watts, starts, stops),
                means_w[starts] * self._length - watts[starts],
            )

        self._tally.add(starts + first, stops + first, details)

    def _search_bins(self, start: int, stop: int) -> None:
        """Where the samples are gone, only bins that surely hold a match count."""
        if start >= stop:
            return
        self._tally.is_exact = False
        trace, size = self._trace, self._trace.manifest.bin_samples
        if self._part != self._length:
            raise BadInput(
                f"Only {trace.manifest.kept} bins of this run were kept, and they have no such "
                "mean. Look at single samples, or at power over 100us, 1ms, 100ms, 1s or 10s.",
                "over",
            )
        for low in range(start // size, -(-stop // size), _PIECE_BINS):
            self._search_some_bins(low, min(low + _PIECE_BINS, -(-stop // size)), start, stop)

    def _search_some_bins(self, low: int, high: int, start: int, stop: int) -> None:
        size = self._trace.manifest.bin_samples
        edges = np.clip(np.arange(low, high + 1) * size, start, stop)
        highest = self._signal.highest_in_bins(0, low, high, self._length)
        is_inside = np.diff(edges) == size
        if (rows := self._signal.rows_of_highest(low, high, self._length)) is not None:
            is_inside = (edges[:-1] <= rows) & (rows < edges[1:])
        starts, stops = _true_runs((highest > self._level) & is_inside)

        def details() -> tuple[Floats, Floats, Floats, Floats]:
            peaks, unknown = (
                _reduced(np.maximum, highest, starts, stops),
                np.full(len(starts), np.nan),
            )
            return peaks, unknown if self._signal.channel else peaks, unknown, unknown

        # A bin's peak may lie in its part that is not asked for, and then the rest is unknown.
        is_unknown = (highest > self._level) & ~is_inside
        if is_unknown[0]:
            self._tally.add_unknown(int(edges[0]), int(edges[1]))
        self._tally.add(edges[starts], edges[stops], details)
        if is_unknown[-1] and len(is_unknown) > 1:
            self._tally.add_unknown(int(edges[-2]), int(edges[-1]))


def _true_runs(mask: NDArray[np.bool_]) -> tuple[Rows, Rows]:
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return changes[::2], changes[1::2]


def _reduced(rule: np.ufunc, values: Floats, starts: Rows, stops: Rows) -> Floats:
    cuts = np.column_stack([starts, stops]).ravel()
    return np.asarray(rule.reduceat(values, cuts[cuts < len(values)])[::2])

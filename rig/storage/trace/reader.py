"""Reading a capture folder: exact totals for any range, from few rows."""

import bisect
import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rig.capture.clock import ClockMap
from rig.errors import StorageError
from rig.protocols import Floats, Records
from rig.storage.trace import checksums
from rig.storage.trace.excerpts import Excerpts
from rig.storage.trace.gaps import Gaps
from rig.storage.trace.manifest import MANIFEST_FILE, Manifest, Tables
from rig.storage.trace.summary import merge, summarise
from rig.storage.trace.table import joined
from rig.storage.trace.table_reader import MissingChunk, TableReader, Version, version_of
from rig.storage.trace.watts import calibrated, power_columns, total_watts

RowRange = tuple[int, int]


@functools.lru_cache(32)
def _layout(
    folder: Path, checksum: str | None, _: Version | None
) -> tuple[Manifest, Tables, Mapping[str, checksums.Checksum]]:
    """It is cached for each version of the manifest, as each query opens its trace again."""
    manifest = Manifest.load(folder)
    expected = checksums.trusted(folder, checksum, manifest.is_thinned) if checksum else {}
    if expected and checksums.checksum_of(folder / MANIFEST_FILE) != expected.get(MANIFEST_FILE):
        raise StorageError(f"{folder / MANIFEST_FILE} was changed. {checksums.FIX}")
    return manifest, Tables(folder, manifest), expected


class Trace:
    """Reads a capture as it was when opened, whether finished, still growing or abandoned."""

    def __init__(self, folder: Path, checksum: str | None = None) -> None:
        """With the `checksum` of a capture that has ended, a lost or changed file is noticed."""
        self._folder = folder
        manifest, tables, expected = _layout(folder, checksum, version_of(folder / MANIFEST_FILE))
        self.manifest, self._tables, self._expected = manifest, tables, expected
        # Tables are opened in the reverse order of writing, so no summary is ahead of its samples.
        self.levels = [TableReader(table, expected) for table in reversed(tables.levels)][::-1]
        self.bin_sizes = [table.samples_per_row or 1 for table in tables.levels]
        self.filled_bin_sizes = self.bin_sizes[: sum(level.rows > 0 for level in self.levels)]
        self.excerpts = Excerpts(tables.excerpts, expected)
        kept = self.excerpts if manifest.is_thinned else None
        self.samples = TableReader(tables.samples, expected, kept)
        self.gaps = Gaps(TableReader(tables.gaps, expected).read_all())
        self.binned_rows = 0
        if bin_count := self.levels[0].rows:
            last_bin = self.levels[0].read(bin_count - 1, bin_count, ["samples_sum"])[0]
            self.binned_rows = (bin_count - 1) * manifest.bin_samples + int(last_bin["samples_sum"])
        self.rows = max(self.samples.rows, self.binned_rows)
        self.end_index = int(self.gaps.index_of(self.rows - 1)) + 1 if self.rows else 0
        self._time_channel, self._power_columns = manifest.channel("time"), power_columns(manifest)

    def arrivals(self) -> Records:
        return TableReader(self._tables.arrivals, self._expected).read_all()

    @property
    def histograms(self) -> TableReader:
        return TableReader(self._tables.histograms, self._expected)

    def kept_ranges(self) -> list[RowRange]:
        """Returns, in order, the rows whose samples are still on disk."""
        if not self.manifest.is_thinned:
            return [(0, self.rows)]
        size, chunks = (
            self.manifest.chunk_samples,
            self.samples.table.chunks(".journal", ".parquet"),
        )
        ranges: list[RowRange] = []
        for first in chunks:
            start = ranges.pop()[0] if ranges and ranges[-1][1] == first else first
            ranges.append((start, min(first + size, self.rows)))
        apart = [
            it
            for it in self.excerpts.ranges()
            if not any(a < it[1] and it[0] < b for a, b in ranges)
        ]
        return sorted(ranges + apart)

    def clock(self, delay_bound_s: float = math.inf) -> ClockMap:
        start_command_ns = self.manifest.start_command_ns
        assert start_command_ns is not None
        return ClockMap(self.arrivals(), self.manifest.period_s, start_command_ns, delay_bound_s)

    def check_whole(self, samples: int) -> None:
        """Raises if a file is lost, cut short or changed, or the sample count differs."""
        if self.rows != samples:
            raise StorageError(f"{self._folder} has lost samples. {checksums.FIX}")
        for level in self.levels:
            level.check_chunks(0, level.rows)
        self.arrivals()
        self.histograms.check_chunks(0, self.histograms.rows)
        if not self.manifest.is_thinned:
            self.samples.check_chunks(0, samples)

    def row_at(self, index: int) -> int:
        return min(int(self.gaps.row_at(index)), self.rows)

    def index_at(self, time_s: float) -> int:
        """Returns the first index that starts at or after a time."""
        period_s = self.manifest.period_s
        # A time that was computed from an index must give that index back.
        time_s -= period_s * 1e-3
        if self._time_channel is None or time_s <= 0:
            return math.ceil(time_s / period_s)
        row = bisect.bisect_left(range(self.rows), time_s, key=self._stored_time_s)
        before = int(self.gaps.index_of(row - 1))
        index = before + math.ceil((time_s - self._stored_time_s(row - 1)) / period_s)
        return index if row == self.rows else min(index, int(self.gaps.index_of(row)))

    def times_s(self, indices: ArrayLike) -> Floats:
        """Returns the time at which each index starts."""
        indices = np.asarray(indices, np.int64)
        if self._time_channel is None:
            return np.asarray(np.round(indices * self.manifest.period_s, 12))
        rows = np.maximum(np.minimum(self.gaps.row_at(indices + 1), self.rows) - 1, 0)
        stored_s = np.array([self._stored_time_s(row) for row in rows.tolist()])
        return np.asarray(stored_s + (indices - self.gaps.index_of(rows)) * self.manifest.period_s)

    def watts(self, start: int, stop: int) -> Floats:
        pieces = self.samples.pieces(start, stop, self._power_columns)
        return np.concatenate([total_watts(self.manifest, it) for it in pieces] or [np.empty(0)])

    def total(self, start: int, stop: int, *names: str) -> tuple[Records, RowRange]:
        """Sums the rows into one bin without peaks. Thinning can widen the returned range."""
        size, bins = self.manifest.bin_samples, self.levels[0].table
        names = names or tuple(it for it in bins.dtype.names or () if not it.startswith("peak_"))
        parts, edges = self._cover(start, stop, names)
        for edge_start, edge_stop in edges:
            try:
                parts.append(self._summed(edge_start, edge_stop, bins.dtype_of(names)))
            except MissingChunk:
                if not self.manifest.is_thinned:
                    raise
                number = edge_start // size
                parts.append(self.levels[0].read(number, number + 1, names))
                start = min(start, number * size)
                stop = max(stop, min((number + 1) * size, self.rows))
        return merge(joined(parts), 1)[0], (start, stop)

    def _summed(self, start: int, stop: int, dtype: np.dtype[Any]) -> Records:
        samples = self.samples.columns(start, stop, self.samples.table.dtype.names or ())
        return summarise(self.manifest, samples, 1, dtype)[0]

    def _cover(
        self, start: int, stop: int, names: Sequence[str]
    ) -> tuple[list[Records], list[RowRange]]:
        """Returns the fewest whole bins inside the rows, and the rest as ranges in one bin."""
        # The samples at an edge are decoded anyway, and are quicker to sum than the lowest bins.
        lowest = 0 if self.manifest.is_thinned or len(self.levels) == 1 else 1
        levels, size, fan_out = self.levels[lowest:], self.bin_sizes[lowest], self.manifest.fan_out
        low = -(-start // size)
        high = levels[0].rows if stop >= self.binned_rows else min(stop // size, levels[0].rows)
        rest = [(start, stop)]
        if low < high:
            rest = [(start, low * size), (min(high * size, self.binned_rows), stop)]
        edges = [
            (max(first, cut), min(last, cut + size))
            for first, last in rest
            if first < last
            for cut in range(first - first % size, last, size)
        ]
        parts = []
        for level, above in zip(levels, [*levels[1:], None], strict=True):
            low_above = -(-low // fan_out)
            high_above = min(high // fan_out, above.rows) if above else 0
            if low_above >= high_above:
                parts.append(level.read(low, high, names))
                break
            parts += [
                level.read(low, low_above * fan_out, names),
                level.read(high_above * fan_out, high, names),
            ]
            low, high = low_above, high_above
        return [part for part in parts if len(part)], edges

    def _stored_time_s(self, row: int) -> float:
        assert self._time_channel is not None
        raw = self.samples.read(row, row + 1)[self._time_channel.column][0]
        return float(calibrated(self._time_channel, raw))

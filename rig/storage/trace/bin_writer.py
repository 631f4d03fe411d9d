"""Writing the pyramid of summaries as samples come."""

from collections.abc import Callable

import numpy as np

from rig.protocols import Records
from rig.storage.trace.gaps import Gaps
from rig.storage.trace.histogram import HistogramWriter
from rig.storage.trace.manifest import Manifest, Tables
from rig.storage.trace.summary import PeakTracker, merge, summarise
from rig.storage.trace.table import Table, TableWriter, joined

_PIECE_ROWS = 60_000  # arrays of this length stay in the processor's cache


class BinWriter:
    def __init__(
        self, manifest: Manifest, tables: Tables, writer_of: Callable[[Table], TableWriter]
    ) -> None:
        self._manifest = manifest
        self._levels = [writer_of(table) for table in tables.levels]
        self._unbinned = np.empty(0, tables.samples.dtype)
        self._unmerged = [np.empty(0, table.dtype) for table in tables.levels]
        self._peaks = PeakTracker(manifest)
        self._histograms = HistogramWriter(writer_of(tables.histograms), manifest.chunk_samples)

    def add_samples(self, samples: Records, gaps: Gaps) -> None:
        waiting = joined([self._unbinned, samples])
        bin_count, left_over = divmod(len(waiting), self._manifest.bin_samples)
        if bin_count:
            self._summarise(waiting[: len(waiting) - left_over], bin_count, gaps)
        self._unbinned = waiting[len(waiting) - left_over :].copy()

    def add_bins(self, bins: Records) -> None:
        """Appends bins to the lowest level, and merges them into the levels above."""
        for level, writer in enumerate(self._levels):
            writer.append(bins)
            waiting = joined([self._unmerged[level], bins])
            group_count, left_over = divmod(len(waiting), self._manifest.fan_out)
            self._unmerged[level] = waiting[len(waiting) - left_over :]
            if not group_count:
                break
            bins = merge(waiting[: len(waiting) - left_over], group_count)

    def add_last_bin(self, gaps: Gaps) -> None:
        if len(self._unbinned):
            self._summarise(self._unbinned, 1, gaps)
        self._histograms.end_chunk()

    def close(self) -> None:
        for writer in self._levels:
            writer.close()
        self._histograms.close()

    def _summarise(self, samples: Records, bin_count: int, gaps: Gaps) -> None:
        size, dtype = len(samples) // bin_count, self._levels[0].table.dtype
        piece_rows, all_bins = max(_PIECE_ROWS // size, 1) * size, []
        for first in range(0, len(samples), piece_rows):
            piece = samples[first : first + piece_rows]
            columns = {name: np.ascontiguousarray(piece[name]) for name in piece.dtype.names or ()}
            bins, watts = summarise(self._manifest, columns, len(piece) // size, dtype)
            self._peaks.fill(bins, watts, gaps)
            self._histograms.add(watts)
            all_bins.append(bins)
        self.add_bins(joined(all_bins))

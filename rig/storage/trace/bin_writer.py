"""Writing the pyramid of summaries as samples come."""

from collections.abc import Callable

import numpy as np

from rig.protocols import Records
from rig.storage.trace.gaps import Gaps
from rig.storage.trace.histogram import HistogramWriter
from rig.storage.trace.manifest import Manifest, Tables
from rig.storage.trace.summary import PeakTracker, merge, summarise
from rig.storage.trace.table import Table, TableWriter


class BinWriter:
    def __init__(
        self, manifest: Manifest, tables: Tables, on_chunk_end: Callable[[Table, int], None]
    ) -> None:
        self._manifest = manifest
        self._levels = [TableWriter(table, on_chunk_end) for table in tables.levels]
        self._unbinned = np.empty(0, tables.samples.dtype)
        self._unmerged = [np.empty(0, table.dtype) for table in tables.levels]
        self._peaks = PeakTracker(manifest)
        histograms = TableWriter(tables.histograms, on_chunk_end)
        self._histograms = HistogramWriter(histograms, manifest.chunk_samples)

    def add_samples(self, samples: Records, gaps: Gaps) -> None:
        waiting = _joined(self._unbinned, samples)
        bin_count, left_over = divmod(len(waiting), self._manifest.bin_samples)
        if bin_count:
            self._summarise(waiting[: len(waiting) - left_over], bin_count, gaps)
        self._unbinned = waiting[len(waiting) - left_over :].copy()

    def add_bins(self, bins: Records) -> None:
        """Appends bins to the lowest level, and merges them into the levels above."""
        for level, writer in enumerate(self._levels):
            writer.append(bins)
            waiting = _joined(self._unmerged[level], bins)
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
        bins, watts = summarise(self._manifest, samples, bin_count)
        self._peaks.fill(bins, watts, gaps)
        self.add_bins(bins)
        self._histograms.add(watts)


def _joined(first: Records, second: Records) -> Records:
    """Concatenates as bytes, because numpy is slow to compare record types field by field."""
    if not len(first):
        return second
    parts = [np.ascontiguousarray(it).view(np.uint8) for it in (first, second)]
    return np.concatenate(parts).view(first.dtype)

"""Finishing a capture whose writer died."""

import os
from pathlib import Path

import numpy as np

from rig.errors import StorageError
from rig.storage.locks import lock_folder
from rig.storage.trace import checksums
from rig.storage.trace.gaps import Gaps
from rig.storage.trace.manifest import Manifest, Tables
from rig.storage.trace.table import Table, seal
from rig.storage.trace.table_reader import TableReader

_PAGE_BYTES = 4096


def seal_abandoned(folder: Path, wait_s: float) -> None:
    """Seals the journals that a dead writer left. Waits for a writer that is still closing."""
    lock = lock_folder(folder, wait_s)
    if lock is None:
        raise StorageError(f"{folder} is still being written. Try again shortly.")
    with lock:
        manifest = Manifest.load(folder)
        tables = Tables(folder, manifest)
        if any(table.chunks(".journal") for table in tables.all):
            _drop_unwritten(manifest, tables)
        gaps = Gaps(TableReader(tables.gaps).read_all())
        for table in tables.all:
            for first_row in table.chunks(".journal"):
                if table.journal(first_row).stat().st_size < table.dtype.itemsize:
                    table.journal(first_row).unlink()
                else:
                    seal(table, first_row, gaps.index_of)
        known = checksums.listed(folder)  # a backup can hold a file that its list does not have yet
        for path in sorted(folder.glob("*/*.parquet")):
            if path.relative_to(folder).as_posix() not in known:
                checksums.record(folder, path)


def _drop_unwritten(manifest: Manifest, tables: Tables) -> None:
    """After a power cut a journal can be short, or hold pages of zeros that were never written."""
    for table in (tables.gaps, tables.arrivals, tables.histograms, *tables.levels):
        _truncate(table, min(_zero_page_rows(table), default=None))
    bins, size = TableReader(tables.levels[0]), manifest.bin_samples
    samples = TableReader(tables.samples)
    sums = [f"{channel.column}_sum" for channel in manifest.channels]

    def is_truly_zero(row: int) -> bool:
        """Zeros are real data, as with the outputs off, if the row's bin agrees with them."""
        if row // size >= bins.rows:
            return False
        start = row - row % size
        found = samples.read(start, min(start + size, samples.rows))
        found_sums = [found[channel.column].sum(dtype="f8") for channel in manifest.channels]
        return np.allclose(found_sums, bins.read(row // size, row // size + 1, sums)[0].tolist())

    by_bin = {row // size: row for row in reversed(_zero_page_rows(tables.samples))}
    unwritten = (row for row in sorted(by_bin.values()) if not is_truly_zero(row))
    _truncate(tables.samples, next(unwritten, None))
    if not tables.samples.chunks(".journal"):
        return
    rows = TableReader(tables.samples).rows
    _truncate(tables.gaps, int((TableReader(tables.gaps).read_all()["row"] < rows).sum()))
    last_size = bins.read(bins.rows - 1, bins.rows)["samples_sum"][0] if bins.rows else 0
    is_last_whole = (bins.rows - 1) * size + last_size == rows
    count = bins.rows if is_last_whole else min(bins.rows, rows // size)
    for table in tables.levels:
        _truncate(table, count)
        count = TableReader(table).rows // manifest.fan_out


def _zero_page_rows(table: Table) -> list[int]:
    """Returns the first row of each journal page, whole or partial, that is all zeros."""
    rows = []
    for first_row in table.chunks(".journal"):
        data = np.fromfile(table.journal(first_row), np.uint8)
        if len(starts := np.arange(0, len(data) - table.dtype.itemsize + 1, _PAGE_BYTES)):
            empty = starts[np.maximum.reduceat(data, starts) == 0]
            rows += (first_row + empty // table.dtype.itemsize).tolist()
    return rows


def _truncate(table: Table, rows: int | None) -> None:
    """Drops journal rows from `rows` on. Sealed chunks were synced, so they are left alone."""
    if rows is None:
        return
    for first_row in table.chunks(".journal"):
        path, size_bytes = table.journal(first_row), (rows - first_row) * table.dtype.itemsize
        if size_bytes < 0:
            path.unlink()
        elif size_bytes < path.stat().st_size:
            os.truncate(path, size_bytes)

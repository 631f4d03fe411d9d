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
    """Seal the journals that a dead writer left. Waits for a writer that is still closing."""
    lock = lock_folder(folder, wait_s)
    if lock is None:
        raise StorageError(f"{folder} is still being written. Try again shortly.")
    try:
        manifest = Manifest.load(folder)
        tables = Tables(folder, manifest)
        if any(table.chunks(".journal") for table in tables.all):
            _drop_unwritten(manifest, tables)
        gap_table = TableReader(tables.gaps)
        gaps = Gaps(gap_table.read(0, gap_table.rows))
        for table in tables.all:
            for first_row in table.chunks(".journal"):
                if table.journal(first_row).stat().st_size < table.dtype.itemsize:
                    table.journal(first_row).unlink()
                else:
                    seal(table, first_row, gaps.index_of)
        known = checksums.listed(folder)  # a backup may have been made between a line and its file
        for path in sorted(folder.glob("*/*.parquet")):
            if path.relative_to(folder).as_posix() not in known:
                checksums.record(folder, path)
    finally:
        lock.release()


def _drop_unwritten(manifest: Manifest, tables: Tables) -> None:
    """After a power cut a journal can be short, or hold pages of zeros that were never written."""
    for table in (tables.gaps, tables.arrivals, *tables.levels):
        _cut(table, min(_zero_page_rows(table), default=None))
    bins, size = TableReader(tables.levels[0]), manifest.bin_samples
    samples = TableReader(tables.samples)
    sums = [f"{channel.column}_sum" for channel in manifest.channels]

    def is_truly_zero(row: int) -> bool:
        """As a line that is low, or outputs that are off, can be."""
        if row // size >= bins.rows:
            return False
        start = row - row % size
        found = samples.read(start, min(start + size, samples.rows))
        found_sums = [found[channel.column].sum(dtype="f8") for channel in manifest.channels]
        return np.allclose(found_sums, bins.read(row // size, row // size + 1, sums)[0].tolist())

    by_bin = {row // size: row for row in reversed(_zero_page_rows(tables.samples))}
    _cut(
        tables.samples, next((it for it in sorted(by_bin.values()) if not is_truly_zero(it)), None)
    )
    if not tables.samples.chunks(".journal"):
        return
    rows, gap_table = TableReader(tables.samples).rows, TableReader(tables.gaps)
    _cut(tables.gaps, int((gap_table.read(0, gap_table.rows)["row"] < rows).sum()))
    last_size = bins.read(bins.rows - 1, bins.rows)["samples_sum"][0] if bins.rows else 0
    is_last_whole = (bins.rows - 1) * size + last_size == rows
    count = bins.rows if is_last_whole else min(bins.rows, rows // size)
    for table in tables.levels:
        _cut(table, count)
        count = TableReader(table).rows // manifest.fan_out


def _zero_page_rows(table: Table) -> list[int]:
    """The first row that each such page, or the end of a journal after the last page, touches."""
    rows = []
    for first_row in table.chunks(".journal"):
        data = np.fromfile(table.journal(first_row), np.uint8)
        if len(starts := np.arange(0, len(data) - table.dtype.itemsize + 1, _PAGE_BYTES)):
            empty = starts[np.maximum.reduceat(data, starts) == 0]
            rows += (first_row + empty // table.dtype.itemsize).tolist()
    return rows


def _cut(table: Table, rows: int | None) -> None:
    """Only journals: what is sealed was synced."""
    if rows is None:
        return
    for first_row in table.chunks(".journal"):
        path, size_bytes = table.journal(first_row), (rows - first_row) * table.dtype.itemsize
        if size_bytes < 0:
            path.unlink()
        elif size_bytes < path.stat().st_size:
            os.truncate(path, size_bytes)

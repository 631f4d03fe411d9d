"""Deleting a capture's samples, apart from those around its highest spikes."""

import contextlib
from pathlib import Path

import numpy as np

from rig.errors import StorageError
from rig.storage.trace.manifest import EXCERPT_ROWS, Manifest
from rig.storage.trace.reader import Trace
from rig.storage.trace.table import seal
from rig.storage.trace.table_reader import MissingChunk

MOST_EXCERPTS = 32
_MOST_KEPT_SHARE = 0.05


def thin(folder: Path, spare_s: list[tuple[float, float]]) -> None:
    """Deletes sealed samples outside the spared times, if `keep` allows. Their bins stay."""
    manifest = Manifest.load(folder)
    if not manifest.is_thinned:
        return
    trace, doomed = Trace(folder), []
    samples = trace.samples.table
    for first_row in samples.chunks(".parquet"):
        stop_row = min(first_row + samples.chunk_rows, trace.rows)
        start_s, end_s = trace.gaps.index_of([first_row, stop_row]) * manifest.period_s
        spared = any(start_s <= to_s and from_s <= end_s for from_s, to_s in spare_s)
        if stop_row <= trace.binned_rows and not spared:
            doomed.append((first_row, stop_row))
    if doomed and (manifest.used_rails or manifest.channel("power")):
        with contextlib.suppress(OSError, StorageError):  # a full disk must still be freed
            _keep_highest(trace, doomed)
    for first_row, _ in doomed:
        samples.parquet(first_row).unlink()


def _keep_highest(trace: Trace, doomed: list[tuple[int, int]]) -> None:
    table = trace.excerpts.table
    most = min(max(int(_MOST_KEPT_SHARE * trace.rows / EXCERPT_ROWS), 1), MOST_EXCERPTS)
    kept = {first: trace.watts(first, stop) for first, stop in trace.excerpts.ranges()}
    spikes = [(watts.max(), first + int(watts.argmax()), first) for first, watts in kept.items()]
    for chunk in doomed:
        spikes += [(watts, row, -1) for watts, row in _highest_apart(trace, *chunk, most)]
    chosen: list[tuple[int, int]] = []
    for _, row, first in sorted(spikes, reverse=True):
        if len(chosen) < most and all(abs(row - other) >= EXCERPT_ROWS for other, _ in chosen):
            chosen.append((row, first))
    written = {_write_excerpt(trace, row) if first < 0 else first for row, first in chosen}
    for first in kept.keys() - written:
        table.parquet(first).unlink()


def _highest_apart(trace: Trace, first: int, stop: int, count: int) -> list[tuple[float, int]]:
    size = trace.manifest.bin_samples
    names = ["peak_sample_max", "peak_sample_row"]
    bins = trace.levels[0].read(first // size, -(-stop // size), names)
    rows = bins["peak_sample_row"]
    watts = np.where((first <= rows) & (rows < stop), bins["peak_sample_max"], -np.inf)
    found: list[tuple[float, int]] = []
    while len(found) < count and watts[at := int(watts.argmax())] > -np.inf:
        found.append((float(watts[at]), int(rows[at])))
        watts[np.abs(rows - rows[at]) < EXCERPT_ROWS] = -np.inf
    return found


def _write_excerpt(trace: Trace, row: int) -> int:
    """Returns its first row. It stops short at a neighbouring chunk that is gone."""
    table, size = trace.excerpts.table, trace.manifest.chunk_samples
    first, stop = max(row - EXCERPT_ROWS // 2, 0), min(row + EXCERPT_ROWS // 2, trace.rows)
    try:
        samples = trace.samples.read(first, stop)
    except MissingChunk:
        first, stop = max(first, row - row % size), min(stop, row - row % size + size)
        samples = trace.samples.read(first, stop)
    table.folder.mkdir(exist_ok=True)
    try:
        table.journal(first).write_bytes(samples.tobytes())
        seal(table, first, trace.gaps.index_of)
    finally:
        table.journal(first).unlink(missing_ok=True)
    return first

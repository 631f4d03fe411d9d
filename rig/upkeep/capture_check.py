"""Holding a capture's files against their checksums, and mending what can be worked out again."""

import math
import shutil
from pathlib import Path

from rig.analysis.power import power_figures, window_indices
from rig.errors import RigError, StorageError
from rig.models.run import Capture, Run
from rig.trace import checksums
from rig.trace.bin_writer import BinWriter
from rig.trace.gaps import Gaps
from rig.trace.manifest import MANIFEST_FILE, Manifest, Tables
from rig.trace.reader import Trace
from rig.trace.table import seal
from rig.trace.table_reader import TableReader

_BLOCK_ROWS = 1 << 18


def damaged_files(folder: Path) -> dict[str, str]:
    """What is wrong with each, by its name in the capture's checksums."""
    expected, found = checksums.listed(folder), {}
    try:
        is_thinned = Manifest.load(folder).is_thinned
    except StorageError:
        is_thinned = True
    for name, checksum in expected.items():
        if not (path := folder / name).exists():
            is_awaited = path.with_suffix(".journal").exists()  # the disk filled as it was sealed
            if not (is_awaited or (is_thinned and name.startswith("samples/"))):
                found[name] = "is missing"
        elif (actual := checksums.checksum_of(path)) != checksum:
            found[name] = (
                "is cut short" if actual.size_bytes < checksum.size_bytes else "was changed"
            )
    return found


def rebuild_bins(folder: Path, capture: Capture, damaged: set[str], scratch: Path) -> bool:
    """From the samples or, if they were thinned, from the lowest bins. False if neither will do."""
    if any(name == MANIFEST_FILE or name.startswith("gaps/") for name in damaged):
        return False
    manifest = Manifest.load(folder)
    old, new = Tables(folder, manifest), Tables(scratch, manifest)
    from_bins = not any(name.startswith("bins0/") for name in damaged)
    if not from_bins and any(name.startswith("samples/") for name in damaged):
        return False
    source, gap_table = (
        TableReader(old.levels[0] if from_bins else old.samples),
        TableReader(old.gaps),
    )
    wanted = range(0, capture.samples, old.samples.chunk_rows)
    if not from_bins and not set(wanted) <= set(old.samples.chunks(".parquet", ".journal")):
        return False
    gaps = Gaps(gap_table.read(0, gap_table.rows))
    writer = BinWriter(
        manifest, new, lambda table, first_row: seal(table, first_row, gaps.index_of)
    )
    for first in range(0, source.rows, _BLOCK_ROWS):
        rows = source.read(first, min(first + _BLOCK_ROWS, source.rows))
        writer.add_bins(rows) if from_bins else writer.add_samples(rows, gaps)
    writer.add_last_bin(gaps)
    writer.close()
    for name in checksums.listed(scratch):
        (folder / name).parent.mkdir(exist_ok=True)
        checksums.record(folder, scratch / name, name)
        shutil.move(scratch / name, folder / name)
    return True


def list_afresh(folder: Path, run: Run, capture: Capture) -> bool:
    """For lost checksums: new ones, if every page reads and gives the figures in the catalog."""
    try:
        trace = Trace(folder)
        trace.check_whole(capture.samples)
        for table in Tables(folder, trace.manifest).all:
            reader = TableReader(table)
            for chunk in table.chunks(".parquet"):
                all(reader.pieces(chunk, min(chunk + table.chunk_rows, reader.rows)))
        if not (_agrees(trace, capture) and _gives_its_figures(trace, run, capture)):
            return False
    except RigError:
        return False
    (folder / checksums.FILE_NAME).unlink(missing_ok=True)
    for path in [folder / MANIFEST_FILE, *sorted(folder.glob("*/*.parquet"))]:
        checksums.record(folder, path)
    return True


def _agrees(trace: Trace, capture: Capture) -> bool:
    found = trace.manifest.period_s, trace.manifest.channels, trace.gaps.ranges()
    return found == (capture.period_s, capture.channels, capture.gaps)


def _gives_its_figures(trace: Trace, run: Run, capture: Capture) -> bool:
    for segment in run.segments if capture in run.sources[0].captures else []:
        if capture.start_s <= segment.start_s < capture.end_s:
            edges_s = (it - capture.start_s for it in (segment.start_s, segment.end_s))
            power = power_figures(trace, *window_indices(trace, *edges_s))
            if power.exact and not math.isclose(power.mean_w or 0, segment.power.mean_w or 0):
                return False
    return True

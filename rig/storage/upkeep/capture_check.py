"""Checking a capture's files against their checksums, and rebuilding those that are derived."""

import contextlib
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from rig.errors import StorageError
from rig.models.run import Capture, Run
from rig.protocols import Records
from rig.storage.store import Store
from rig.storage.trace import checksums
from rig.storage.trace.bin_writer import BinWriter
from rig.storage.trace.gaps import Gaps
from rig.storage.trace.manifest import MANIFEST_FILE, Manifest, Tables, capture_checksum
from rig.storage.trace.sealer import Sealer
from rig.storage.trace.table import TableWriter
from rig.storage.trace.table_reader import TableReader

_BLOCK_ROWS = 1 << 19


def damaged_files(folder: Path) -> dict[str, str]:
    """Maps the name of each damaged file to what is wrong with it."""
    expected, found = checksums.listed(folder), {}
    try:
        is_thinned = Manifest.load(folder).is_thinned
    except StorageError:
        is_thinned = True
    for name, checksum in expected.items():
        if not (path := folder / name).exists():
            is_awaited = path.with_suffix(".journal").exists()  # the disk filled as it was sealed
            if not (is_awaited or (is_thinned and name.startswith(checksums.THINNED))):
                found[name] = "is missing"
        elif (actual := checksums.checksum_of(path)) != checksum:
            found[name] = (
                "is cut short" if actual.size_bytes < checksum.size_bytes else "was changed"
            )
    return found


def rebuild_bins(folder: Path, capture: Capture, damaged: set[str], scratch: Path) -> None:
    """Rebuilds the bins from the lowest level or else the samples, if either is undamaged."""
    if any(name == MANIFEST_FILE or name.startswith("gaps/") for name in damaged):
        return
    manifest = Manifest.load(folder)
    old, new = Tables(folder, manifest), Tables(scratch, manifest)
    from_bins = not any(name.startswith(("bins0/", "histograms/")) for name in damaged)
    if not from_bins and any(name.startswith("samples/") for name in damaged):
        return
    source = TableReader(old.levels[0] if from_bins else old.samples)
    wanted = range(0, capture.samples, old.samples.chunk_rows)
    if not from_bins and not set(wanted) <= set(old.samples.chunks(".parquet", ".journal")):
        return
    gaps = Gaps(TableReader(old.gaps).read_all())
    with contextlib.closing(Sealer()) as sealer:
        seal_later = partial(sealer.add, index_of=gaps.index_of)
        writer = BinWriter(manifest, new, partial(TableWriter, on_chunk_end=seal_later))
        whole_bins_rows = max(_BLOCK_ROWS // manifest.bin_samples, 1) * manifest.bin_samples
        for rows in _read_ahead(source, whole_bins_rows):
            if from_bins:
                writer.add_bins(rows)
            else:
                writer.add_samples(rows, gaps)
        writer.add_last_bin(gaps)
        writer.close()
    for name in checksums.listed(scratch):
        (folder / name).parent.mkdir(exist_ok=True)
        checksums.record(folder, scratch / name, name)
        shutil.move(scratch / name, folder / name)


def _read_ahead(table: TableReader, block_rows: int) -> Iterator[Records]:
    """Arrow decodes the next block while the caller works on this one."""

    def read(first: int) -> Records:
        return table.read(first, min(first + block_rows, table.rows))

    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(read, 0)
        for following in range(block_rows, table.rows + block_rows, block_rows):
            rows, coming = coming.result(), reader.submit(read, following)
            yield rows


def list_afresh(folder: Path, capture: Capture) -> bool:
    """Rewrites a lost checksum list. Returns False if the files do not match the catalog."""
    paths = [folder / MANIFEST_FILE, *sorted(folder.glob("*/*.parquet"))]
    found = {path.relative_to(folder).as_posix(): checksums.checksum_of(path) for path in paths}
    if checksums.digest(found, Manifest.load(folder).is_thinned) != capture.checksum:
        return False
    (folder / checksums.FILE_NAME).unlink(missing_ok=True)
    for path in paths:
        checksums.record(folder, path)
    return True


@contextlib.contextmanager
def changing_files(store: Store, run: Run, capture: Capture) -> Iterator[None]:
    """Clears the stored checksum while files change, so that a crash cannot leave it wrong."""
    capture.checksum = None
    store.catalog.save(run)
    yield
    capture.checksum = capture_checksum(store.run_folder(run.id) / capture.folder)
    store.catalog.save(run)

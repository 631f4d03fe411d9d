"""Merging a pruned capture's bins into longer ones, which keep their true peaks."""

import contextlib
import ctypes
import os
from functools import partial
from pathlib import Path

from rig.storage.trace import checksums
from rig.storage.trace.bin_writer import BinWriter
from rig.storage.trace.manifest import KEPT_BIN_S, MANIFEST_FILE, Manifest, Tables
from rig.storage.trace.reader import Trace
from rig.storage.trace.sealer import Sealer
from rig.storage.trace.summary import merge
from rig.storage.trace.table import TableWriter, sync_folder

_MOST_BINS_AT_ONCE = 100_000
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def bins_per_kept_bin(manifest: Manifest, keep: str) -> int:
    return max(round(KEPT_BIN_S[keep] / manifest.period_s / manifest.bin_samples), 1)


def coarsen(folder: Path, keep: str, scratch: Path) -> None:
    """Builds the new capture in `scratch`, and swaps it in at once, so a crash loses nothing."""
    trace, new = Trace(folder), scratch / folder.name
    count = bins_per_kept_bin(trace.manifest, keep)
    changes = {"keep": keep, "bin_samples": count * trace.manifest.bin_samples}
    manifest = trace.manifest.model_copy(update=changes)
    new.mkdir()
    manifest.save(new)
    with contextlib.closing(Sealer()) as sealer:
        seal_later = partial(sealer.add, index_of=trace.gaps.index_of)
        writer_of = partial(TableWriter, on_chunk_end=seal_later)
        writer, old = BinWriter(manifest, Tables(new, manifest), writer_of), trace.levels[0]
        whole, step = old.rows - old.rows % count, max(_MOST_BINS_AT_ONCE // count, 1) * count
        for first in range(0, whole, step):
            bins = old.read(first, min(first + step, whole))
            writer.add_bins(merge(bins, len(bins) // count))
        if whole < old.rows:
            writer.add_bins(merge(old.read(whole, old.rows), 1))
        writer.close()
    for name in checksums.listed(folder):
        if name != MANIFEST_FILE and not name.startswith("bins") and (folder / name).exists():
            (new / name).parent.mkdir(exist_ok=True)
            (new / name).hardlink_to(folder / name)
            checksums.record(new, new / name)
    for it in (*filter(Path.is_dir, new.iterdir()), new):
        sync_folder(it)
    _swap(new, folder)
    sync_folder(folder.parent)


def _swap(first: Path, second: Path) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE):
        raise OSError(code := ctypes.get_errno(), os.strerror(code), str(second))

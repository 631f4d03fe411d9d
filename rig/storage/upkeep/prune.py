"""Deleting a run's samples, and keeping its figures and summaries."""

import contextlib
import shutil
from pathlib import Path

from rig.errors import StorageError
from rig.models.fields import KeptBins
from rig.models.run import Capture, Run
from rig.models.upkeep import Pruning
from rig.storage.store import Store
from rig.storage.trace.manifest import Manifest
from rig.storage.trace.recovery import seal_abandoned
from rig.storage.trace.thinning import thin
from rig.storage.upkeep.capture_check import changing_files, damaged_files, rebuild_bins
from rig.storage.upkeep.coarsen import bins_per_kept_bin, coarsen

_LONGEST_BIN_S = 1


def prune(store: Store, run_id: str, dry_run: bool, keep: KeptBins | None = None) -> Pruning:
    """With `keep`, it also merges bins that are shorter than that."""
    with store.holding_ended(run_id) as run:
        result = Pruning(run_id=run.id, name=run.name, freed_bytes=0)
        spare_bytes = {it.folder: _spare_bytes(store, run, it, keep) for it in run.captures}
        captures = [it for it in run.captures if spare_bytes[it.folder]]
        reasons = (_reason_to_skip(store, run, it, dry_run) for it in captures)
        nothing = f"it has no samples{f', and no bins under {keep}' if keep else ''}"
        if reason := next(filter(None, reasons), None if captures else nothing):
            return result.model_copy(update={"skipped": reason})
        if dry_run:
            return result.model_copy(update={"freed_bytes": sum(spare_bytes.values())})
        with store.without_readers(run.id):
            store.audit.add(f"Pruning the samples of {run.name}.", run.id)
            for capture in captures:
                folder = store.run_folder(run.id) / capture.folder
                result.freed_bytes += _size_bytes(folder, "*")
                _drop_samples(store, run, capture)
                if keep and bins_per_kept_bin(Manifest.load(folder), keep) > 1:
                    with changing_files(store, run, capture), store.scratch() as scratch:
                        coarsen(folder, keep, scratch)
                        capture.keep = keep
                result.freed_bytes -= _size_bytes(folder, "*")
    return result


def _drop_samples(store: Store, run: Run, capture: Capture) -> None:
    folder = store.run_folder(run.id) / capture.folder
    trace = store.trace(run, capture)
    with changing_files(store, run, capture):
        seal_abandoned(folder, 0)  # what a full disk left open
        if trace.binned_rows < trace.rows:
            with store.scratch() as scratch:
                rebuild_bins(folder, capture, {"bins0/"}, scratch)
        trace.manifest.model_copy(update={"pruned": True, "format_version": 2}).save(folder)
        capture.pruned = True
    thin(folder, [])


def _spare_bytes(store: Store, run: Run, capture: Capture, keep: KeptBins | None) -> int:
    folder = store.run_folder(run.id) / capture.folder
    count = bins_per_kept_bin(Manifest.load(folder), keep) if keep else 1
    return _size_bytes(folder, "samples") + _size_bytes(folder, "bins*") * (count - 1) // count


def _size_bytes(folder: Path, tables: str) -> int:
    return sum(path.stat().st_size for path in folder.glob(f"{tables}/*.*"))


def _reason_to_skip(store: Store, run: Run, capture: Capture, is_quick: bool) -> str | None:
    folder = store.run_folder(run.id) / capture.folder
    manifest = Manifest.load(folder)
    if manifest.channel("time"):
        return "its uneven times are stored with its samples"
    if manifest.bin_samples * manifest.period_s > _LONGEST_BIN_S:
        return f"its bins are over {_LONGEST_BIN_S} s long, and its samples few"
    journal_bytes = sum(path.stat().st_size for path in folder.glob("*/*.journal"))
    if journal_bytes > shutil.disk_usage(store.folder).free:
        return "the disk is too full to seal its last samples. Prune or delete another run first"
    if is_quick:
        return None
    with contextlib.suppress(StorageError):
        store.trace(run, capture).check_whole(capture.samples)
        if not damaged_files(folder):
            return None
    return "it is damaged, so run `rig verify` first"

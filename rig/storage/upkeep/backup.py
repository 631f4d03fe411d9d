"""Copying a data directory while it is in use."""

import filecmp
import glob
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from rig.errors import BadInput
from rig.storage.locks import remove_unless_used, using_folder
from rig.storage.store import Store
from rig.storage.trace.checksums import FILE_NAME


def back_up(
    store: Store, target: Path, earlier: Path | None, on_progress: Callable[[float], None]
) -> int:
    """Copies into a new folder, which appears whole or not at all. Returns the run count."""
    target = target.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise BadInput(f"{target} is not empty. Give each backup a new folder, and see --link-to.")
    if target.is_relative_to(store.folder.resolve()):
        raise BadInput(f"{target} is inside the data directory. Choose a folder elsewhere.")
    if earlier and not (earlier / "catalog.sqlite").exists():
        raise BadInput(f"{earlier} is not a backup. Give --link-to the folder of the last one.")
    partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
    for abandoned in target.parent.glob(f"{glob.escape(target.name)}.[0-9]*.partial/"):
        remove_unless_used(abandoned)
    partial.mkdir(parents=True)
    with using_folder(partial) as cleanup:
        cleanup.callback(shutil.rmtree, partial, ignore_errors=True)
        with store.reading(None):
            run_ids = store.catalog.copy_to(partial / "catalog.sqlite")
            for number, run_id in enumerate(run_ids, 1):
                for capture in sorted(store.run_folder(run_id).glob("*/")):
                    _copy_capture(capture.relative_to(store.folder), store.folder, partial, earlier)
                on_progress(number / len(run_ids))
        for path in [*store.replays_folder.glob("*.npy"), store.audit.path]:
            _copy(path.relative_to(store.folder), store.folder, partial, earlier)
        os.sync()
        partial.replace(target)
    return len(run_ids)


def _copy_capture(capture: Path, source: Path, target: Path, earlier: Path | None) -> None:
    """Copies in the reverse order of writing, so that no summary is ahead of its samples."""
    for name in (FILE_NAME, "capture.json"):
        _copy(capture / name, source, target, earlier)
    bins = sorted((it.name for it in (source / capture).glob("bins*")), reverse=True)
    for table in ("histograms", *bins, "arrivals", "samples", "excerpts", "gaps"):
        for stem in sorted({path.stem for path in (source / capture / table).glob("*.*")}):
            chunk = capture / table / stem  # its journal may be sealed at any moment
            if not _copy(chunk.with_suffix(".journal"), source, target, earlier):
                _copy(chunk.with_suffix(".parquet"), source, target, earlier)


def _copy(name: Path, source: Path, target: Path, earlier: Path | None) -> bool:
    """Returns False if the source file does not exist."""
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    try:
        if not (earlier and _try_link(source / name, earlier / name, target / name)):
            shutil.copy2(source / name, target / name)
    except FileNotFoundError:
        return False
    return True


def _try_link(original: Path, earlier: Path, copy: Path) -> bool:
    """Hard-links to the earlier backup's file, if it is identical and never changes in place."""
    try:
        is_fixed = original.suffix in (".parquet", ".npy")
        if is_same := is_fixed and filecmp.cmp(original, earlier, shallow=False):
            copy.hardlink_to(earlier)
    except OSError:
        return False
    return is_same

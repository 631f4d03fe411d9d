"""Finding damage in a data directory."""

import hashlib
from collections.abc import Callable, Iterator

from rig.errors import Refused, RigError, StorageError, describe
from rig.models.run import Capture, Run
from rig.models.upkeep import Damage, Verification
from rig.storage.store import Store
from rig.storage.trace import checksums
from rig.storage.trace.manifest import capture_checksum
from rig.storage.upkeep.capture_check import (
    changing_files,
    damaged_files,
    list_afresh,
    rebuild_bins,
)

_RESTORE = "Restore it from a backup."


def verify(
    store: Store, run_ids: list[str], repair: bool, on_progress: Callable[[float], None]
) -> Verification:
    """Checks those runs, or the whole directory if none are named. Active runs are skipped."""
    damage = [] if run_ids else list(_shared_damage(store))
    run_ids = [store.catalog.summary(it).id for it in run_ids] or store.catalog.ids()
    checked = 0
    for number, run_id in enumerate(run_ids, 1):
        try:
            if not store.catalog.summary(run_id).ended:
                continue
            checked += 1
            with store.holding_ended(run_id) as run:
                for capture in run.captures:
                    damage += _capture_damage(store, run, capture, repair)
        except Refused:
            checked -= 1
        except (RigError, OSError) as error:
            damage.append(Damage(run_id=run_id, detail=describe(error)))
        on_progress(number / len(run_ids))
    return Verification(ok=all(it.repaired for it in damage), runs=checked, damage=damage)


def _shared_damage(store: Store) -> Iterator[Damage]:
    if problem := store.catalog.integrity_problem():
        yield Damage(run_id=None, detail=f"The catalog is damaged ({problem}). {_RESTORE}")
    folders, known = sorted((store.folder / "runs").iterdir()), set(store.catalog.ids())
    for folder in (it for it in folders if it.name not in known and any(it.glob("*/*"))):
        fix = "Unless you deleted it, restore the catalog."
        yield Damage(run_id=None, detail=f"The catalog lacks runs/{folder.name}. {fix}")
    for name in store.baselines.names():
        try:
            store.baselines.get(name)
        except StorageError as error:
            yield Damage(run_id=None, detail=str(error))
    for path in sorted(store.replays_folder.glob("*.npy")):
        if hashlib.sha256(path.read_bytes()).hexdigest() != path.stem:
            yield Damage(run_id=None, detail=f"replays/{path.name} was changed. {_RESTORE}")


def _capture_damage(store: Store, run: Run, capture: Capture, repair: bool) -> Iterator[Damage]:
    folder = store.run_folder(run.id) / capture.folder

    def found(name: str, problem: str, done: bool, fix: str) -> Damage:
        outcome = "It was made again." if done else fix
        return Damage(
            run_id=run.id, detail=f"{capture.folder}/{name} {problem}. {outcome}", repaired=done
        )

    untried = "`rig verify` will try to make it again."
    if capture.checksum and capture_checksum(folder) != capture.checksum:
        is_listed = repair and list_afresh(folder, capture)
        fix = "Another file differs too. Restore the run from a backup." if repair else untried
        yield found(checksums.FILE_NAME, "is missing or was changed", is_listed, fix)
        if not is_listed:
            return
    damaged = damaged_files(folder)
    bins = {name for name in damaged if name.startswith(("bins", "histograms/"))}
    if repair and (bins or not capture.checksum):
        with (
            store.without_readers(run.id),
            store.scratch() as scratch,
            changing_files(store, run, capture),
        ):
            if bins:
                rebuild_bins(folder, capture, set(damaged), scratch)
    left = damaged_files(folder) if bins and repair else damaged
    for name, problem in damaged.items():
        fix = untried if name in bins and not repair else _RESTORE
        yield found(name, problem, name not in left, fix)
    if not left:
        try:
            store.trace(run, capture).check_whole(capture.samples)
        except StorageError as error:
            yield Damage(run_id=run.id, detail=str(error).replace(checksums.FIX, _RESTORE))

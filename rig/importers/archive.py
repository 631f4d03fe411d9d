"""Taking in a run that another service archived."""

import contextlib
import hashlib
import os
import re
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

from rig.errors import BadInput, NotFound, Refused, StorageError
from rig.exports.formats import (
    ARCHIVE_DRIVE,
    ARCHIVE_INDEX,
    ARCHIVE_REPLAYS,
    ARCHIVE_RUN,
    ARCHIVE_VERSION,
    ArchiveIndex,
)
from rig.importers.packed import ZIP_DAMAGE, zip_members
from rig.models.labels import ArchivedLabel
from rig.models.run import Run
from rig.protocols import Records
from rig.replays.records import IO, load_replay, save_replay
from rig.storage.store import Store, check_room
from rig.text import Upload

_CAPTURE = r"[a-z]+-\d+"
_MEMBER = re.compile(
    rf"(run|drive)\.json|{_CAPTURE}/(capture\.json|checksums\.txt|\w+/\d+\.(parquet|journal))"
    rf"|{ARCHIVE_REPLAYS}/[0-9a-f]{{64}}\.npy"
)
_RUN_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CHUNK_BYTES = 1 << 20
_MAX_DOCUMENT_BYTES = 1 << 28


def is_archive(file: Upload) -> bool:
    return bool({ARCHIVE_INDEX, ARCHIVE_RUN} & zip_members(file))


def import_archive(
    store: Store, file: Upload, on_progress: Callable[[float], None], meta: dict[str, str]
) -> Run:
    """The run keeps its id."""
    with store.scratch() as scratch:
        folder = scratch / "unpacked"
        try:
            with zipfile.ZipFile(file.path) as archive:
                _unpack(archive, folder, file.label, on_progress)
            run, label = _take_documents(folder)
            replays = _take_replays(folder / ARCHIVE_REPLAYS)
            staged = store.staging(scratch)
            staged.run_folder(run.id).parent.mkdir()
            folder = folder.rename(staged.run_folder(run.id))
            for capture in run.captures:
                if not re.fullmatch(_CAPTURE, capture.folder):
                    raise ValueError("a capture's folder has a name that we never give")
                staged.trace(run, capture).check_whole(capture.samples)
        except BadInput:
            raise
        except (*ZIP_DAMAGE, StorageError) as error:
            cause = " ".join(str(error).replace(f"{scratch}/", "").split())[:120]
            raise BadInput(f"{file.label} is damaged ({cause}). Export or copy it again.") from None
        with contextlib.suppress(NotFound):
            store.catalog.summary(run.id)
            raise Refused(
                f"Run {run.id} is here already, and was left as it is.", remedy="show_run"
            )
        run.meta |= meta
        for ios in replays:
            save_replay(store.replays_folder, ios)
        store.adopt(run, folder)
    if label and not run.entered:
        store.drives.adopt(run, label)
    return store.run(run.id)


def _unpack(
    archive: zipfile.ZipFile, folder: Path, label: str, on_progress: Callable[[float], None]
) -> None:
    documents = (it for it in archive.infolist() if it.filename.endswith(".json"))
    if any(it.file_size > _MAX_DOCUMENT_BYTES for it in documents):
        raise ValueError("a document in it is too large")
    index = ArchiveIndex.model_validate_json(archive.read(ARCHIVE_INDEX))
    if index.format_version > ARCHIVE_VERSION:
        raise BadInput(f"{label} was written by a newer powerrig. Upgrade to import it.")
    if ARCHIVE_RUN not in index.sha256:
        raise ValueError(f"it lacks {ARCHIVE_RUN}")
    total_bytes, done_bytes = sum(archive.getinfo(name).file_size for name in index.sha256), 0
    check_room(folder.parent, total_bytes, label)
    for name, expected in index.sha256.items():
        if not _MEMBER.fullmatch(name):
            raise ValueError(f"{name[:60]!r} is no file of a run")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        with archive.open(name) as member, (folder / name).open("wb") as copy:
            while data := member.read(_CHUNK_BYTES):
                digest.update(data)
                done_bytes += copy.write(data)
                on_progress(done_bytes / total_bytes)
            copy.flush()
            os.fsync(copy.fileno())
        if digest.hexdigest() != expected:
            raise ValueError(f"{name} does not match its checksum")


def _take_replays(folder: Path) -> list[Records]:
    """Takes out the I/O traces that the run replayed, which every run of the store shares."""
    replays = [load_replay(folder, path.stem) for path in folder.glob("*.npy")]
    if any(ios.dtype != IO or ios.ndim != 1 or not len(ios) for ios in replays):
        raise ValueError("a replay in it is no I/O trace")
    shutil.rmtree(folder, ignore_errors=True)
    return replays


def _take_documents(folder: Path) -> tuple[Run, ArchivedLabel | None]:
    """Takes the run and its drive's label out of the folder, as the catalog will hold them."""
    run, label = Run.model_validate_json((folder / ARCHIVE_RUN).read_bytes()), None
    if not (_RUN_ID.fullmatch(run.id) and run.ended):
        raise ValueError("its run has a bad id, or had not ended")
    if (folder / ARCHIVE_DRIVE).exists():
        label = ArchivedLabel.model_validate_json((folder / ARCHIVE_DRIVE).read_bytes())
    for name in (ARCHIVE_RUN, ARCHIVE_DRIVE):
        (folder / name).unlink(missing_ok=True)
    return run, label

"""A whole run as a zip, with a checksum of every file."""

import hashlib
import zipfile
from collections.abc import Iterator
from pathlib import Path

from rig.errors import Refused
from rig.exports.formats import (
    ARCHIVE_DRIVE,
    ARCHIVE_INDEX,
    ARCHIVE_REPLAYS,
    ARCHIVE_RUN,
    ARCHIVE_VERSION,
    ArchiveIndex,
)
from rig.exports.streams import Sink
from rig.models.labels import DriveLabel
from rig.models.run import Run
from rig.models.sequence import PHASES
from rig.storage.store import Store

_CHUNK_BYTES = 1 << 20


def archive_files(store: Store, run: Run) -> dict[str, Path]:
    """Returns the files to archive, by name. Raises if the run has not ended or is not whole."""
    if not run.ended:
        raise Refused(f"Run {run.id} is {run.state}. Archive it when it has ended.")
    files, folder = dict[str, Path](), store.run_folder(run.id)
    for capture in run.captures:
        store.trace(run, capture).check_whole(capture.samples)
        paths = (
            it for it in sorted((folder / capture.folder).rglob("*.*")) if it.suffix != ".partial"
        )
        files |= {path.relative_to(folder).as_posix(): path for path in paths}
    replayed = _replay_ids(run)
    paths = (it for it in sorted(store.replays_folder.glob("*.npy")) if it.stem in replayed)
    return files | {f"{ARCHIVE_REPLAYS}/{path.name}": path for path in paths}


def _replay_ids(run: Run) -> set[str]:
    steps = (step for phase in PHASES for step in (run.sequence or {}).get(phase, ()))
    return {step["replay"].get("id") for step in steps if "replay" in step}


def archive_chunks(run: Run, label: DriveLabel | None, files: dict[str, Path]) -> Iterator[bytes]:
    sink, index = Sink(), ArchiveIndex(sha256={})
    if any(name.startswith(ARCHIVE_REPLAYS) for name in files):
        index.format_version = ARCHIVE_VERSION
    documents = {ARCHIVE_RUN: run.model_dump_json()}
    if label:
        documents[ARCHIVE_DRIVE] = label.model_dump_json(exclude={"runs"})
    with zipfile.ZipFile(sink, "w", compresslevel=1) as archive:
        for name, document in documents.items():
            archive.writestr(name, document, zipfile.ZIP_DEFLATED)
            index.sha256[name] = hashlib.sha256(document.encode()).hexdigest()
        for name, path in files.items():
            digest = hashlib.sha256()
            with path.open("rb") as file, archive.open(name, "w", force_zip64=True) as member:
                while data := file.read(_CHUNK_BYTES):
                    member.write(data)
                    digest.update(data)
                    yield sink.take()
            index.sha256[name] = digest.hexdigest()
        archive.writestr(ARCHIVE_INDEX, index.model_dump_json(indent=1))
    yield sink.take()

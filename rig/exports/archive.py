"""A whole run as a zip, with a checksum of every file."""

import hashlib
import zipfile
from collections.abc import Iterator
from pathlib import Path

from rig.errors import Refused
from rig.exports.formats import ARCHIVE_DRIVE, ARCHIVE_INDEX, ARCHIVE_RUN, ArchiveIndex
from rig.exports.streams import Sink
from rig.models.labels import DriveLabel
from rig.models.run import Run
from rig.storage.store import Store

_CHUNK_BYTES = 1 << 20


def archive_files(store: Store, run: Run) -> list[Path]:
    """Returns the files to archive. Raises if the run has not ended or its data is not whole."""
    if not run.ended:
        raise Refused(f"Run {run.id} is {run.state}. Archive it when it has ended.")
    files = []
    for capture in run.captures:
        store.trace(run, capture).check_whole(capture.samples)
        folder = store.run_folder(run.id) / capture.folder
        files += [it for it in sorted(folder.rglob("*.*")) if it.suffix != ".partial"]
    return files


def archive_chunks(
    run: Run, label: DriveLabel | None, folder: Path, files: list[Path]
) -> Iterator[bytes]:
    sink, index = Sink(), ArchiveIndex(sha256={})
    documents = {ARCHIVE_RUN: run.model_dump_json()}
    if label:
        documents[ARCHIVE_DRIVE] = label.model_dump_json(exclude={"runs"})
    with zipfile.ZipFile(sink, "w", compresslevel=1) as archive:
        for name, document in documents.items():
            archive.writestr(name, document, zipfile.ZIP_DEFLATED)
            index.sha256[name] = hashlib.sha256(document.encode()).hexdigest()
        for path in files:
            name, digest = path.relative_to(folder).as_posix(), hashlib.sha256()
            with path.open("rb") as file, archive.open(name, "w", force_zip64=True) as member:
                while data := file.read(_CHUNK_BYTES):
                    member.write(data)
                    digest.update(data)
                    yield sink.take()
            index.sha256[name] = digest.hexdigest()
        archive.writestr(ARCHIVE_INDEX, index.model_dump_json(indent=1))
    yield sink.take()

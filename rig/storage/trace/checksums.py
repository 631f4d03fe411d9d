"""A capture's list of its finished files. The catalog holds the checksum of the list."""

import functools
import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from rig.errors import StorageError

FILE_NAME = "checksums.txt"
THINNED = "samples/", "excerpts/"  # thinning may delete these
FIX = "Run `rig verify`, or restore it from a backup."

# Not anchored, so that a line which a power cut tore does not spoil the next.
_LINE = re.compile(r"([0-9a-f]{64}) (\d+) ([\w./]+)\n")


class Checksum(NamedTuple):
    sha256: str
    size_bytes: int


def checksum_of(path: Path) -> Checksum:
    with path.open("rb") as file:
        return Checksum(hashlib.file_digest(file, "sha256").hexdigest(), file.tell())


def record(folder: Path, path: Path, name: str | None = None) -> None:
    """Lists a file, under `name` if it is about to be renamed. A name's last line wins."""
    sha256, size_bytes = checksum_of(path)
    with (folder / FILE_NAME).open("a", encoding="ascii") as file:
        file.write(f"{sha256} {size_bytes} {name or path.relative_to(folder).as_posix()}\n")
        file.flush()
        os.fsync(file.fileno())


def listed(folder: Path) -> dict[str, Checksum]:
    try:
        text = (folder / FILE_NAME).read_text("ascii", "replace")
    except FileNotFoundError:
        return {}
    return {name: Checksum(sha256, int(size)) for sha256, size, name in _LINE.findall(text)}


def digest(checksums: dict[str, Checksum], is_thinned: bool) -> str:
    """Hashes the list, sorted and without samples that thinning may delete, so it is stable."""
    names = (it for it in sorted(checksums) if not (is_thinned and it.startswith(THINNED)))
    lines = (f"{checksums[name].sha256} {checksums[name].size_bytes} {name}\n" for name in names)
    return hashlib.sha256("".join(lines).encode()).hexdigest()


@functools.lru_cache(8)
def trusted(folder: Path, sha256: str, is_thinned: bool) -> dict[str, Checksum]:
    if digest(checksums := listed(folder), is_thinned) != sha256:
        raise StorageError(f"{folder / FILE_NAME} is missing or was changed. {FIX}")
    return checksums

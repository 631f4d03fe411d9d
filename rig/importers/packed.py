"""Gzip and zip files. A small one must not unpack into a huge one."""

import gzip
import re
import zipfile
import zlib
from pathlib import Path

from rig.errors import BadInput
from rig.storage.store import check_room
from rig.text import Upload, check_readable

ZIP_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError

_MOST_TIMES = 200  # a table of numbers packs 3 to 30 times
_ALWAYS_ALLOWED_BYTES = _MAX_HELD_BYTES = 64_000_000
_COPY_BYTES = 1 << 24
_HELD_WHOLE = re.compile(r"xl/(?!worksheets/).*\.xml")  # by openpyxl


def gunzipped(file: Upload, target: Path) -> Path:
    """Returns the file's own path if it is not gzipped."""
    if not check_readable(file.path, file.label).startswith(b"\x1f\x8b"):
        return file.path
    try:
        with gzip.open(file.path) as packed, target.open("wb") as plain:
            while data := packed.read(_COPY_BYTES):
                _check_expansion(file, plain.tell() + len(data))
                check_room(target.parent, len(data), file.label)
                plain.write(data)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInput(f"{file.label} is damaged or cut short ({error}). Copy it again.") from None
    return target


def zip_members(file: Upload) -> set[str]:
    """Returns no names if the file is not a zip."""
    if not re.match(rb"PK[\0-\x08]", check_readable(file.path, file.label)):
        return set()
    try:
        with zipfile.ZipFile(file.path) as packed:
            members = packed.infolist()
        if any(it.header_offset < 0 for it in members):
            raise zipfile.BadZipFile
    except ZIP_DAMAGE:
        raise BadInput(f"{file.label} is a damaged or cut zip file. Copy it again.") from None
    # A logic line that never changes does pack so well, and is read a piece at a time.
    sizes = [it.file_size for it in members if not it.filename.startswith("logic-")]
    _check_expansion(file, sum(sizes))
    if sum(it.file_size for it in members if _HELD_WHOLE.fullmatch(it.filename)) > _MAX_HELD_BYTES:
        raise BadInput(f"{file.label} has over 64 MB of text and styles. Save it as CSV.")
    return {member.filename for member in members}


def _check_expansion(file: Upload, unpacked_bytes: int) -> None:
    if unpacked_bytes > max(_MOST_TIMES * file.path.stat().st_size, _ALWAYS_ALLOWED_BYTES):
        raise BadInput(
            f"{file.label} unpacks to over {_MOST_TIMES} times its size, as no capture does. If it "
            "is sound, unpack it yourself, and import that or pack it again with no compression."
        )

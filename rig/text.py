"""Users' text: opening their files however they were saved, and showing it safely."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from rig.errors import BadInput

_PROBE_BYTES = 1 << 20


@dataclass(frozen=True)
class Upload:
    path: Path
    label: str  # what its user calls it

    @property
    def natural_order(self) -> str:
        """Sorts part 2 before part 10."""
        return re.sub(r"\d+", lambda number: number[0].zfill(20), self.label)


def open_text(path: Path, label: str) -> TextIO:
    """UTF-8, UTF-16 or Windows-1252, with any line ending."""
    return path.open(encoding=_encoding(check_readable(path, label), label), errors="replace")


def check_readable(path: Path, label: str) -> bytes:
    """Returns its start."""
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"{label} is not a file. Give the path of a file.")
        with path.open("rb") as file:
            return file.read(_PROBE_BYTES)
    except FileNotFoundError:
        raise BadInput(f"{label} does not exist. Check the path.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {label}: {error.strerror}. Check its permissions.") from None


def _encoding(head: bytes, label: str) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in head[:4096]:
        for encoding, high_bytes in (("utf-16-le", head[1:64:2]), ("utf-16-be", head[:64:2])):
            if high_bytes.count(0) >= 0.9 * len(high_bytes) and head[:64].strip(b"\0"):
                return encoding
        raise BadInput(f"{label} is not a text file. Save or export it as text.")
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def one_line(text: object, longest: int = 200) -> str:
    """Any text as a name."""
    return printable(" ".join(str(text).split()))[:longest]

"""Users' text: opening their files however they were saved, and showing it safely."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from rig.errors import BadInput

_PROBE_BYTES = 1 << 20
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


@dataclass(frozen=True)
class Upload:
    path: Path
    label: str  # what its user calls it

    @property
    def natural_order(self) -> str:
        """Sorts part 2 before part 10."""
        return re.sub(r"\d+", lambda number: number[0].zfill(20), self.label)


def open_text(path: Path, label: str) -> TextIO:
    """Opens UTF-8, UTF-16 or Windows-1252, with any line ending."""
    return path.open(encoding=_encoding(check_readable(path, label), label), errors="replace")


def check_readable(path: Path, label: str) -> bytes:
    """Returns the file's first megabyte."""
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
    import charset_normalizer  # slow to load, and most commands open no user's file

    if len(head) == _PROBE_BYTES:  # so that it does not end inside a character
        head = head[: (head.rfind(b"\n") + 1) // 2 * 2] or head
    # With every encoding to choose from, it reads `µs` as Big5.
    found = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=1).best()
    if found is None or "\0" in str(found)[:4096]:
        raise BadInput(f"{label} is not a text file in a known encoding. Save it as UTF-8.")
    return "utf_8_sig" if found.encoding == "utf_8" else found.encoding


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def one_line(text: object, longest: int = 200) -> str:
    """Makes any text fit to be a name."""
    return printable(" ".join(str(text).split()))[:longest]

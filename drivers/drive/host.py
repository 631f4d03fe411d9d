"""This computer as a drive's `Host`."""

import errno
import os
from pathlib import Path

from rig.errors import InstrumentError, Refused


class LocalHost:
    def __init__(self, root: Path = Path("/")) -> None:
        self._root = root

    def read_text(self, path: str) -> str | None:
        try:
            return self._at(path).read_text("latin-1")  # some files hold raw bytes
        except OSError:  # sysfs also refuses to read what a device lacks
            return None

    def write_text(self, path: str, text: str) -> None:
        try:
            # Never created: a missing file means that the drive lacks that setting.
            with os.fdopen(os.open(self._at(path), os.O_WRONLY), "wb", buffering=0) as file:
                file.write(text.encode())
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise Refused(f"Cannot write {path}: {error.strerror}. Run as root.") from None
            raise InstrumentError(
                f"{path} refused {text!r}: {error.strerror}. Check what the drive supports."
            ) from None

    def resolve(self, path: str) -> str:
        return f"/{self._at(path).resolve().relative_to(self._root.resolve())}"

    def list_folder(self, path: str) -> list[str]:
        folder = self._at(path)
        return sorted(entry.name for entry in folder.iterdir()) if folder.is_dir() else []

    def _at(self, path: str) -> Path:
        return self._root / path.lstrip("/")

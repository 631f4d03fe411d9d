"""What must be put back on a drive, kept where the next process finds it after a crash."""

import json
import os

from rig.errors import Refused
from rig.protocols import Host
from rig.storage.locks import device_file
from rig.storage.whole_files import write_whole

PASSWORD = "erase password"
"""This note outlasts a reboot, because the drive's password does."""

_BOOT_ID = "/proc/sys/kernel/random/boot_id"


class Notes:
    """Only the holder of the drive's lock may use them. They lapse at a reboot, as sysfs does."""

    def __init__(self, drive: str, host: Host) -> None:
        self._host = host
        self._path = device_file(drive, ".notes")

    def read(self) -> dict[str, str]:
        try:
            with os.fdopen(os.open(self._path, os.O_RDONLY | os.O_NOFOLLOW)) as file:
                # The folder is open to all, and these decide what root writes into sysfs.
                if os.fstat(file.fileno()).st_uid != os.geteuid():
                    raise PermissionError
                content = json.load(file)
            notes = dict(content["notes"])
            if content["boot"] == self._host.read_text(_BOOT_ID):
                return notes
            return {key: value for key, value in notes.items() if key == PASSWORD}
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, KeyError, TypeError):
            raise Refused(
                f"{self._path} holds a drive's saved settings, but is another user's or damaged. "
                "Run as that user, or check the drive's settings and delete it."
            ) from None

    def put(self, notes: dict[str, str]) -> None:
        self._write(self.read() | notes)

    def drop(self, *keys: str) -> None:
        self._write({key: value for key, value in self.read().items() if key not in keys})

    def _write(self, notes: dict[str, str]) -> None:
        if not notes:
            self._path.unlink(missing_ok=True)
            return
        content = {"boot": self._host.read_text(_BOOT_ID), "notes": notes}
        write_whole(self._path, json.dumps(content).encode())

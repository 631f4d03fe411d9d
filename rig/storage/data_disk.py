"""Checking the filesystem under a data directory, and reserving room on it."""

import contextlib
import os
import re
import shutil
from pathlib import Path

from rig.errors import Refused

MOUNTS = Path("/proc/self/mountinfo")

_NETWORKED = re.compile(
    r"nfs4?|cifs|smb3|9p|afs|ceph|lustre|gpfs|beegfs|fuse\.(sshfs|glusterfs|ceph-fuse|rclone|s3fs)"
)
_SPARE_BYTES, _PORTION_BYTES = 16 << 20, 2 << 20


def check_is_local(folder: Path) -> None:
    """Neither SQLite's log nor our locks reach another computer that shares the folder."""
    device = next(it for it in (folder, *folder.parents) if it.exists()).stat().st_dev
    for line in MOUNTS.read_text(errors="replace").splitlines():
        fields = line.split(" ")
        kind = fields[fields.index("-") + 1]
        if fields[2] == f"{os.major(device)}:{os.minor(device)}" and _NETWORKED.fullmatch(kind):
            raise Refused(
                f"{folder} is on a network filesystem ({kind}), where the catalog can be "
                "corrupted. Name a folder on a local disk with --data or RIG_DATA. To keep any "
                "runs that are in this one, copy all of it there first."
            )


class SpareRoom:
    """Reserves room in a file, so that a run can be ended, pruned or deleted on a full disk."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def settle(self) -> None:
        """Gives up a portion if the disk is full, and takes it all back once there is room."""
        with contextlib.suppress(OSError):  # as on a backup that can only be read
            free_bytes = shutil.disk_usage(self._path.parent).free
            held_bytes = self._path.stat().st_size if self._path.exists() else 0
            if free_bytes < _PORTION_BYTES / 2:
                os.truncate(self._path, max(held_bytes - _PORTION_BYTES, 0))
            elif held_bytes < _SPARE_BYTES and free_bytes > 4 * _SPARE_BYTES:
                with self._path.open("ab") as file:
                    os.posix_fallocate(file.fileno(), 0, _SPARE_BYTES)

"""A test file on the drive's filesystem."""

import contextlib
import os
import shutil
import stat
from pathlib import Path

from rig.errors import Refused
from rig.models.run import DriveIdentity
from rig.models.sequence import IdleCondition
from rig.protocols import Checkpoint, IoTarget

_LAYOUT_CHUNK_BYTES = 4 * 1024**2


class FileDrive:
    def __init__(self, path: Path, size_bytes: int | None, destructible: bool) -> None:
        self._path = path
        self._size_bytes = size_bytes
        self._destructible = destructible
        self._marker = path.with_name(f"{path.name}.powerrig")

    def identity(self) -> DriveIdentity:
        return DriveIdentity(kind="file", capacity_bytes=self._capacity_bytes())

    def io_target(self, writes: bool) -> IoTarget:
        capacity_bytes = self._capacity_bytes()
        missing_bytes = capacity_bytes - (self._stored_bytes() or 0)
        if (writes or missing_bytes > 0) and not self._may_write():
            raise Refused(
                f"{self._path} was not made by powerrig, and this would "
                f"{'overwrite' if writes else 'extend'} it. Name a new file in the bench file, "
                "or add `destructible: true`."
            )
        if not self._path.parent.is_dir():
            raise Refused(f"{self._path.parent} does not exist. Mount the drive, or fix the path.")
        if missing_bytes > shutil.disk_usage(self._path.parent).free:
            raise Refused(f"{self._path} does not fit on its filesystem. Lower its `size`.")
        return IoTarget("file", self._path, capacity_bytes)

    def claimed(self, writes: bool) -> contextlib.AbstractContextManager[IoTarget]:
        return contextlib.nullcontext(self.io_target(writes))

    def prepare(self, checkpoint: Checkpoint) -> None:
        """Fill it with random data: reading a hole would never reach the drive."""
        missing_bytes = self.io_target(writes=False).capacity_bytes - (self._stored_bytes() or 0)
        if missing_bytes <= 0:
            return
        if self._stored_bytes() is None:
            self._path.touch(exist_ok=False)
            self._marker.write_text(self._stamp())
        with self._path.open("ab") as file:
            for left in range(missing_bytes, 0, -_LAYOUT_CHUNK_BYTES):
                checkpoint()
                file.write(os.urandom(min(left, _LAYOUT_CHUNK_BYTES)))
            file.flush()
            os.fsync(file.fileno())

    def in_use(self) -> str | None:
        folder = self._path.parent
        if self._path.exists() or (folder.is_dir() and _device(folder) != _device(Path("/"))):
            return f"the filesystem that holds {self._path} is mounted. Unmount it first"
        return None

    def detach(self) -> None:
        """Which drive held the filesystem is not known once it is unmounted."""

    def attach(self) -> None:
        """Nothing was detached."""

    def warnings(self, data_folder: Path) -> list[str]:
        warnings = []
        if _device(self._path.parent) == _device(data_folder):
            warnings.append(
                "The data directory is on the same filesystem as the target, so the capture's own "
                "writes load the drive being measured. Move it with --data."
            )
        if self._path.exists():
            info = self._path.stat()
            if info.st_blocks * 512 < 0.99 * info.st_size:
                warnings.append(
                    f"{self._path} has holes, and reading them never reaches the drive. "
                    "Name a new file, and powerrig will fill it."
                )
        return warnings

    def link_policy(self) -> str | None:
        return None

    def policy_for(self, condition: IdleCondition) -> str:
        raise Refused(
            f"`condition: {condition}` cannot be set through a file target. Name the drive as a "
            "`device` target, or remove `condition`."
        )

    def idle_in(self, condition: IdleCondition) -> contextlib.AbstractContextManager[None]:
        raise Refused("A file target has no link policy.")

    def restore_settings(self) -> list[str]:
        return []

    def _stored_bytes(self) -> int | None:
        """None if it does not exist yet. Raises unless it is a plain file, links followed."""
        exists = self._path.exists()
        mode = self._path.stat().st_mode if exists else 0
        real = self._path.resolve()
        among_devices = real.is_relative_to("/dev") and not real.is_relative_to("/dev/shm")
        if stat.S_ISBLK(mode) or stat.S_ISCHR(mode) or among_devices:
            raise Refused(
                f"{self._path} is a device, not a file. Name a file on the drive's filesystem, "
                "or give the whole drive as `device`, with its `serial`."
            )
        if not stat.S_ISREG(mode) and (exists or self._path.is_symlink()):
            raise Refused(f"{self._path} is not a plain file. Name a file on the drive.")
        return self._path.stat().st_size if exists else None

    def _capacity_bytes(self) -> int:
        stored_bytes = self._stored_bytes()
        if capacity_bytes := self._size_bytes or stored_bytes:
            return capacity_bytes
        raise Refused(f"{self._path} does not exist or is empty. Give the target a `size`.")

    def _may_write(self) -> bool:
        if self._destructible or self._stored_bytes() is None:
            return True
        return self._marker.is_file() and self._marker.read_text(errors="replace") == self._stamp()

    def _stamp(self) -> str:
        return (
            f"powerrig made {self._path.name} (inode {self._path.stat().st_ino}) as a test file.\n"
        )


def _device(path: Path) -> int | None:
    return path.stat().st_dev if path.exists() else None

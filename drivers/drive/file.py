"""A test file on the drive's filesystem."""

import contextlib
import stat
from pathlib import Path

from drivers.drive.write_back import write_back_folder
from drivers.host.computer import Computer
from rig.errors import Refused
from rig.models.drive import DriveIdentity
from rig.models.finding import Finding
from rig.protocols import Checkpoint, IoTarget

_LAYOUT_CHUNK_BYTES = 32 * 1024**2


class FileDrive:
    control, absent_ns = None, 0

    def __init__(
        self,
        path: Path,
        size_bytes: int | None,
        destructible: bool,
        computer: Computer | None = None,
    ) -> None:
        self._computer = computer or Computer()
        self._machine = self._computer.machine
        self._path, self._folder = str(path.absolute()), str(path.absolute().parent)
        self._size_bytes = size_bytes
        self._destructible = destructible
        self._marker = f"{self._path}.powerrig"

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
        if (writes or missing_bytes > 0) and (loop := self._loop_device()):
            raise Refused(
                f"{self._path} is behind /dev/{loop}. Detach that first, or name it as a `device`."
            )
        if not ((folder := self._machine.status(self._folder)) and stat.S_ISDIR(folder["mode"])):
            raise Refused(f"{self._folder} does not exist. Mount the drive, or fix the path.")
        if missing_bytes > self._machine.free_bytes(self._folder):
            raise Refused(f"{self._path} does not fit on its filesystem. Lower its `size`.")
        return IoTarget("file", Path(self._path), capacity_bytes)

    def claimed(self, writes: bool) -> contextlib.AbstractContextManager[IoTarget]:
        return contextlib.nullcontext(self.io_target(writes))

    def prepare(self, checkpoint: Checkpoint) -> None:
        """Fills the file with random data, as reading a hole would never reach the drive."""
        missing_bytes = self.io_target(writes=False).capacity_bytes - (self._stored_bytes() or 0)
        if missing_bytes <= 0:
            return
        if self._stored_bytes() is None:
            self._machine.create(self._path, "", replace=False)
            self._machine.create(self._marker, self._marker_text(), replace=True)
        for left in range(missing_bytes, 0, -_LAYOUT_CHUNK_BYTES):
            checkpoint()
            self._machine.append_random(self._path, min(left, _LAYOUT_CHUNK_BYTES))

    def in_use(self) -> str | None:
        is_apart = self._filesystem(self._folder) not in (None, self._filesystem("/"))
        if is_apart or self._machine.status(self._path):
            return f"the filesystem that holds {self._path} is mounted. Unmount it first"
        return None

    def write_back(self) -> bool:
        folder = Path(self._machine.resolve(self._path)).parent
        return write_back_folder(self._machine, str(folder))

    def detach(self) -> None:
        """Does nothing, as an unmounted filesystem no longer shows which drive held it."""

    def exposed(self) -> contextlib.AbstractContextManager[IoTarget]:
        raise Refused("A file's drive is mounted, so it may not lose its power.")

    def drop(self) -> None:
        """It is never exposed."""

    def attach(self, deadline_s: float = 0) -> None:
        """Nothing was detached."""

    def findings(self, data_folder: Path) -> list[Finding]:
        findings = []
        is_here = self._computer.clock is None
        if is_here and self._filesystem(self._folder) == self._filesystem(str(data_folder)):
            findings.append(
                Finding(
                    "shared_disk",
                    "The data directory is on the same filesystem as the target, so the capture's "
                    "own writes load the drive being measured. Move it with --data.",
                )
            )
        info = self._machine.status(self._path)
        if info and info["stored_bytes"] < 0.99 * info["size_bytes"]:
            findings.append(
                Finding(
                    "holes",
                    f"{self._path} has holes, and reading them never reaches the drive. "
                    "Name a new file, and powerrig will fill it.",
                )
            )
        return findings

    def _stored_bytes(self) -> int | None:
        """Returns the size, or None if there is no file. Raises unless it is a plain file."""
        try:
            info = self._machine.status(self._path)
            real = Path(self._machine.resolve(self._path))
        except OSError as error:
            raise Refused(f"{self._path}: {error.strerror}. Name a file on the drive.") from None
        mode = info["mode"] if info else 0
        among_devices = real.is_relative_to("/dev") and not real.is_relative_to("/dev/shm")
        if stat.S_ISBLK(mode) or stat.S_ISCHR(mode) or among_devices:
            raise Refused(
                f"{self._path} is a device, not a file. Name a file on the drive's filesystem, "
                "or give the whole drive as `device`, with its `serial`."
            )
        if not stat.S_ISREG(mode) and self._machine.status(self._path, follow_links=False):
            raise Refused(f"{self._path} is not a plain file. Name a file on the drive.")
        return info["size_bytes"] if info else None

    def _capacity_bytes(self) -> int:
        stored_bytes = self._stored_bytes()
        if capacity_bytes := self._size_bytes or stored_bytes:
            return capacity_bytes
        raise Refused(f"{self._path} does not exist or is empty. Give the target a `size`.")

    def _loop_device(self) -> str | None:
        if (info := self._machine.status(self._path)) is None:
            return None
        ours = f"file {info['filesystem']} {info['inode']}", self._machine.resolve(self._path)
        backings = self._machine.loop_backings().items()
        return next((loop for loop, backing in backings if backing.strip() in ours), None)

    def _may_write(self) -> bool:
        if self._destructible or self._stored_bytes() is None:
            return True
        marker = self._machine.status(self._marker)
        if not (marker and stat.S_ISREG(marker["mode"])):
            return False
        text = self._machine.read_text(self._marker, 999)
        return text == self._marker_text().encode().decode("latin-1")

    def _marker_text(self) -> str:
        inode = (info := self._machine.status(self._path)) and info["inode"]
        return f"powerrig made {Path(self._path).name} (inode {inode}) as a test file.\n"

    def _filesystem(self, path: str) -> int | None:
        return info["filesystem"] if (info := self._machine.status(path)) else None

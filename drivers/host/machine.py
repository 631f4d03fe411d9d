"""All that powerrig asks of a drive's computer.

It also runs at the far end of ssh, so it needs only Python 3.8's own library, and everything that
goes in or comes out is JSON.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import platform
import re
import shutil
import stat
import struct
import subprocess
import tempfile
import time
import uuid
from pathlib import Path
from typing import IO, Any, TypedDict

from drivers.processes import python_command, start_program, stop_program
from rig.errors import InstrumentError

_LOOP_GET_STATUS64, _LOOP_STATUS_BYTES = 0x4C05, 232
_DROPPED = "The connection to the drive's host was lost during the step. Check its network."


class FileStatus(TypedDict):
    mode: int
    inode: int
    filesystem: int
    device: str  # major:minor of a block device, else empty
    size_bytes: int
    stored_bytes: int


class Machine:
    def __init__(self, root: Path = Path("/")) -> None:
        self._root = root
        self._held: dict[str, int] = {}
        self._folders: set[str] = set()
        self._programs: dict[str, tuple[subprocess.Popen[bytes], IO[bytes], bool]] = {}
        self._undos: dict[str, list[dict[str, Any]]] = {}

    def read_text(self, path: str, size_bytes: int = -1) -> str | None:
        try:
            with self._at(path).open("rb", buffering=0) as file:
                return file.read(size_bytes).decode("latin-1")  # some files hold raw bytes
        except OSError:  # sysfs also refuses to read what a device lacks
            return None

    def write_text(self, path: str, text: str) -> None:
        # Never created: a missing file means that the drive lacks that setting.
        with os.fdopen(os.open(self._at(path), os.O_WRONLY), "wb", buffering=0) as file:
            file.write(text.encode())

    def resolve(self, path: str) -> str:
        return f"/{self._at(path).resolve().relative_to(self._root.resolve())}"

    def list_folder(self, path: str) -> list[str]:
        folder = self._at(path)
        return sorted(entry.name for entry in folder.iterdir()) if folder.is_dir() else []

    def status(self, path: str, follow_links: bool = True) -> FileStatus | None:
        try:
            info = self._at(path).stat() if follow_links else self._at(path).lstat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return FileStatus(
            mode=info.st_mode,
            inode=info.st_ino,
            filesystem=info.st_dev,
            device=_major_minor(info.st_rdev) if stat.S_ISBLK(info.st_mode) else "",
            size_bytes=info.st_size,
            stored_bytes=info.st_blocks * 512,
        )

    def free_bytes(self, folder: str) -> int:
        return shutil.disk_usage(self._at(folder)).free

    def create(self, path: str, text: str, replace: bool) -> None:
        with self._at(path).open("w" if replace else "x", encoding="utf-8") as file:
            file.write(text)

    def append_random(self, path: str, size_bytes: int) -> None:
        with self._at(path).open("ab") as file:
            file.write(os.urandom(size_bytes))
            file.flush()
            os.fsync(file.fileno())

    def hold(self, path: str) -> str:
        """Opens a disk exclusively. Returns a path that leads to it whatever its name becomes."""
        descriptor = os.open(self._at(path), os.O_RDONLY | os.O_EXCL)
        held = f"/proc/{os.getpid()}/fd/{descriptor}"
        self._held[held] = descriptor
        return held

    def flush(self, held: str) -> None:
        os.fsync(_known(self._held, held))

    def release(self, held: str) -> None:
        descriptor = _known(self._held, held)
        del self._held[held]
        os.close(descriptor)

    def block_number(self, path: str) -> str:
        """Returns a block device's major:minor, or an empty string for any other path."""
        with contextlib.suppress(OSError):
            if status := self.status(path):
                return status["device"]
        return ""

    def loop_backings(self) -> dict[str, str]:
        """Returns what backs each loop device, by number, as the backing name may be gone."""
        backings = {}
        for name in self.list_folder("/sys/block"):
            if (path := self.read_text(f"/sys/block/{name}/loop/backing_file")) is None:
                continue
            try:
                with self._at(f"/dev/{name}").open("rb", buffering=0) as loop:
                    status = fcntl.ioctl(loop, _LOOP_GET_STATUS64, bytes(_LOOP_STATUS_BYTES))
                filesystem, inode, device = struct.unpack_from("=3Q", status)
                backings[name] = _major_minor(device) if device else f"file {filesystem} {inode}"
            except OSError:
                backings[name] = self.block_number(path.strip()) or path
        return backings

    def block_writers(self) -> dict[str, str]:
        """Returns each block device that is open for writing, with a process that holds it."""
        writers = {}
        for process in self._at("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                for link in (process / "fd").iterdir():
                    with contextlib.suppress(OSError):
                        # Only names under /dev are followed, as a stale network file could hang.
                        writes = link.lstat().st_mode & stat.S_IWUSR
                        if writes and re.match("/dev/(?!shm/)", os.readlink(link)):
                            writers[self.block_number(str(link))] = process.name
        return writers

    def new_folder(self, files: dict[str, str], links: dict[str, str]) -> str:
        folder = Path(tempfile.mkdtemp(prefix="powerrig-job-"))
        self._folders.add(str(folder))
        for name, text in files.items():
            (folder / name).write_text(text)
        for name, target in links.items():
            (folder / name).symlink_to(Path(target).absolute())
        return str(folder)

    def read_folder(self, folder: str, pattern: str) -> dict[str, str]:
        return {path.name: path.read_text(errors="replace") for path in Path(folder).glob(pattern)}

    def remove_folder(self, folder: str) -> None:
        if folder in self._folders:
            self._folders.remove(folder)
            shutil.rmtree(folder, ignore_errors=True)

    def find_program(self, name: str) -> str | None:
        # A login through ssh or sudo often lacks the folders of the storage tools.
        found = shutil.which(name, path=f"{os.environ.get('PATH', '/usr/bin')}:/usr/sbin:/sbin")
        return found and str(Path(found).absolute())

    def python_command(self, module: str) -> list[str]:
        return python_command(module)

    def start(self, command: list[str], folder: str | None, tethered: bool) -> str:
        """Starts a program. A tethered one dies with us; any other, like an erase, runs on."""
        if (program := self.find_program(command[0])) is None:
            raise FileNotFoundError(2, "No such program", command[0])
        output = tempfile.TemporaryFile()  # noqa: SIM115
        process = start_program([program, *command[1:]], folder, output, tethered)
        name = uuid.uuid4().hex
        self._programs[name] = process, output, tethered
        return name

    def exit_status(self, program: str) -> int | None:
        process: subprocess.Popen[bytes] = _known(self._programs, program)[0]
        return process.poll()

    def finish(self, program: str) -> str:
        """Stops the program if it still runs, and returns all that it printed."""
        process, output, _ = _known(self._programs, program)
        del self._programs[program]
        stop_program(process)
        with output:
            output.seek(0)
            return str(output.read().decode(errors="replace"))

    def keep_undo(self, steps: list[dict[str, Any]]) -> str:
        """Stores steps for `abandon`. Each is skipped if one of its `same` files has changed."""
        name = uuid.uuid4().hex
        self._undos[name] = steps
        return name

    def drop_undo(self, name: str) -> None:
        _known(self._undos, name)
        del self._undos[name]

    def abandon(self) -> None:
        """Stops the I/O and restores every setting, once the controlling process is gone."""
        for name, (process, _, tethered) in list(self._programs.items()):
            if not tethered:
                process.wait()
            self.finish(name)
        for steps in reversed(self._undos.values()):
            for step in steps:
                with contextlib.suppress(OSError, subprocess.SubprocessError):
                    self._undo(step)
        for folder in list(self._folders):
            self.remove_folder(folder)

    def monotonic_ns(self) -> int:
        return time.monotonic_ns()

    def facts(self) -> dict[str, Any]:
        cpu = re.search(r"^model name\s*: (.+)$", self.read_text("/proc/cpuinfo") or "", re.M)
        name = re.search(r'^PRETTY_NAME="?([^"\n]+)', self.read_text("/etc/os-release") or "", re.M)
        return {
            "cpu": cpu[1] if cpu else platform.machine(),
            "cpu_count": os.cpu_count() or 1,
            "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
            "kernel": platform.release(),
            "os": name[1] if name else platform.system(),
        }

    def _undo(self, step: dict[str, Any]) -> None:
        if any(self.read_text(path) != text for path, text in step["same"].items()):
            return  # the name has passed to another drive
        if "file" in step:
            self.write_text(step["file"], step["text"])
        elif program := self.find_program(step["command"][0]):
            subprocess.run([program, *step["command"][1:]], capture_output=True, timeout=60)

    def _at(self, path: str) -> Path:
        return self._root / path.lstrip("/")


def _known(table: dict[str, Any], name: str) -> Any:
    """Looks up a name. One from an earlier connection raises, as its work has been undone."""
    if name not in table:
        raise InstrumentError(_DROPPED)
    return table[name]


def _major_minor(device: int) -> str:
    return f"{os.major(device)}:{os.minor(device)}"

"""Locks that the kernel releases when their owner dies, however it dies."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path

from rig.errors import Refused


class Lock(contextlib.ExitStack):
    """A lock that is held until `release`, or until the end of a `with` block."""

    def release(self) -> None:
        self.close()


def _lock_whole_file(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _acquire(
    descriptor: int, wait_s: float, take: Callable[[int], object] = _lock_whole_file
) -> Lock | None:
    deadline = time.monotonic() + wait_s
    with Lock() as lock:
        lock.callback(os.close, descriptor)
        while True:
            try:
                take(descriptor)
                return lock.pop_all()
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    return None
                time.sleep(0.02)


def lock_folder(folder: Path, wait_s: float = 0) -> Lock | None:
    """Returns None if somebody else holds the folder's lock."""
    return _acquire(os.open(folder, os.O_RDONLY | os.O_DIRECTORY), wait_s)


def using_folder(folder: Path, wait_s: float = 0) -> Lock:
    """Locks the folder for a `with` block. After `wait_s` the block runs without the lock."""
    return lock_folder(folder, wait_s) or Lock()


def remove_unless_used(folder: Path) -> None:
    if free := lock_folder(folder):
        shutil.rmtree(folder, ignore_errors=True)
        free.release()


def lock_key(path: Path, key: str | None, shared: bool, wait_s: float) -> Lock | None:
    """Locks the byte of an empty file that stands for `key`. None locks every key."""
    start, length = (int(hashlib.sha256(key.encode()).hexdigest()[:15], 16), 1) if key else (0, 0)
    request = struct.pack(
        "hhqqi4x", fcntl.F_RDLCK if shared else fcntl.F_WRLCK, 0, start, length, 0
    )
    descriptor = os.open(path, os.O_CREAT | (os.O_RDONLY if shared else os.O_RDWR), 0o666)
    return _acquire(descriptor, wait_s, lambda it: fcntl.fcntl(it, fcntl.F_OFD_SETLK, request))


def device_file(device: str, suffix: str) -> Path:
    """Returns a path for a device, in a folder that all users and data directories share."""
    default = "/run/lock" if os.access("/run/lock", os.W_OK) else "/tmp"
    folder = Path(os.environ.get("RIG_LOCK_DIR", default))
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"powerrig-{hashlib.sha256(device.encode()).hexdigest()[:16]}{suffix}"


def claim_device(device: str) -> Lock:
    """Makes this process the only owner of an instrument or drive, or refuses."""
    path = device_file(device, ".lock")
    with contextlib.suppress(FileExistsError):
        path.touch(exist_ok=False)
        path.chmod(0o666)
    descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW)
    lock = _acquire(descriptor, wait_s=0)
    if lock is None:
        raise Refused(
            f"{device} is in use by {path.read_text(errors='replace') or 'another process'}. "
            "Wait for it to end or, if it is `rig serve`, go through it with --url."
        )
    command = " ".join([Path(sys.argv[0]).name, *sys.argv[1:2]])
    os.ftruncate(descriptor, 0)
    os.write(descriptor, f"process {os.getpid()} ({command})".encode())
    return lock

"""Whether a block device is the drive that the bench file means, and whether anything uses it."""

import contextlib
import errno
import fcntl
import os
import re
import stat
import struct
from collections.abc import Iterator
from pathlib import Path

from drivers.drive.disk import Disk, disks_with_serial
from rig.errors import Refused
from rig.protocols import Host

_LOOP_GET_STATUS64, _LOOP_STATUS_BYTES = 0x4C05, 232


def find_disk(host: Host, path: Path, serial: str) -> Disk:
    """By device number, so that no link or second node can pass for another disk."""
    try:
        info = path.stat()
    except OSError as error:
        raise Refused(f"{path}: {error.strerror}. {_whereabouts(host, serial)}") from None
    return _checked(host, path, info, serial)


def reason_in_use(disk: Disk) -> str | None:
    """What is known to hold the disk or a partition. An exclusive open finds the rest."""
    folders = {disk.name: "", **{name: f"{name}/" for name in disk.partitions}}
    names = {disk.attribute(f"{folder}dev"): name for name, folder in folders.items()}
    for line in (disk.host.read_text("/proc/self/mountinfo") or "").splitlines():
        fields = line.split()
        source = fields[fields.index("-") + 2]  # btrfs gives a number of its own
        if name := names.get(fields[2]) or (
            source.startswith("/dev/") and names.get(_number(source))
        ):
            return f"/dev/{name} is mounted at {fields[4]}. Unmount it first"
    for line in (disk.host.read_text("/proc/swaps") or "").splitlines()[1:]:
        if name := names.get(_number(line.split()[0])):
            return f"/dev/{name} is in use as swap. Run swapoff first"
    for name, folder in folders.items():
        for holder in disk.host.list_folder(f"{disk.folder}/{folder}holders"):
            return f"/dev/{name} is held by {holder} (LVM, md or the like). Deactivate that first"
    # Neither a loop device nor a plain writer, such as a virtual machine, makes a disk busy.
    loops = dict(_loop_backings(disk.host))
    for loop, backing in loops.items():
        if name := names.get(backing):
            return f"/dev/{name} is behind /dev/{loop}. Detach that first"
        if loop != disk.name and backing == loops.get(disk.name):
            return f"/dev/{disk.name} shares its file with /dev/{loop}. Detach that first"
    for process, number in _block_writers():
        if name := names.get(number):
            return f"/dev/{name} is open for writing in process {process}. End that first"
    return None


@contextlib.contextmanager
def claim(host: Host, path: Path, serial: str) -> Iterator[int]:
    """Yields a descriptor. While it is open, nothing can mount the disk or claim it."""
    disk = find_disk(host, path, serial)
    if reason := reason_in_use(disk):
        raise Refused(f"{reason}.")
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_EXCL)
    except OSError as error:
        busy = error.errno == errno.EBUSY
        fix = "The kernel or a program holds it: see `lsblk`" if busy else "Run as root"
        raise Refused(f"Cannot claim {path}: {error.strerror}. {fix}.") from None
    try:
        _checked(host, path, os.fstat(descriptor), serial)  # the name may have moved meanwhile
        yield descriptor
    finally:
        os.close(descriptor)


def _checked(host: Host, path: Path, info: os.stat_result, serial: str) -> Disk:
    if not stat.S_ISBLK(info.st_mode):
        is_node = stat.S_ISCHR(info.st_mode)
        fix = (
            "For NVMe, name a namespace like /dev/nvme0n1" if is_node else "For a file, use `file`"
        )
        raise Refused(f"{path} is not a block device. {fix}.")
    folder = Path(host.resolve(f"/sys/dev/block/{_major_minor(info.st_rdev)}"))
    if host.read_text(f"{folder}/partition"):
        raise Refused(
            f"{path} is a partition of /dev/{folder.parent.name}, and a target is a whole drive. "
            "Name the drive if all of it may be used, or else a file on it."
        )
    disk = Disk(host, folder.name)
    if disk.serial != serial:
        found = (
            f"its serial number is {disk.serial!r}" if disk.serial else "it has no serial number"
        )
        raise Refused(f"{path} is not the drive {serial!r}: {found}. {_whereabouts(host, serial)}")
    return disk


def _whereabouts(host: Host, serial: str) -> str:
    if disks := disks_with_serial(host, serial):
        return (
            f"The drive {serial!r} is at /dev/{disks[0].name}. Names move, so give its link in "
            "/dev/disk/by-id."
        )
    return (
        f"No drive here is {serial!r}. Check its power, and its label against `lsblk -o +SERIAL`."
    )


def _major_minor(device: int) -> str:
    return f"{os.major(device)}:{os.minor(device)}"


def _number(path: str | Path) -> str:
    """Empty unless it is a block device."""
    with contextlib.suppress(OSError):
        if stat.S_ISBLK((info := Path(path).stat()).st_mode):
            return _major_minor(info.st_rdev)
    return ""


def _loop_backings(host: Host) -> Iterator[tuple[str, str]]:
    """Each loop device with the device or file behind it, by number, as its name may be gone."""
    for name in host.list_folder("/sys/block"):
        if (path := Disk(host, name).attribute("loop/backing_file")) is None:
            continue
        try:
            with Path("/dev", name).open("rb", buffering=0) as loop:
                status = fcntl.ioctl(loop, _LOOP_GET_STATUS64, bytes(_LOOP_STATUS_BYTES))
            filesystem, inode, device = struct.unpack_from("=3Q", status)
            yield name, _major_minor(device) if device else f"file {filesystem} {inode}"
        except OSError:
            yield name, _number(path) or path


def _block_writers() -> Iterator[tuple[str, str]]:
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            for link in (process / "fd").iterdir():
                with contextlib.suppress(OSError):
                    # Only names under /dev are followed, as a stale network file could hang.
                    writes = link.lstat().st_mode & stat.S_IWUSR
                    if writes and re.match("/dev/(?!shm/)", str(link.readlink())):
                        yield process.name, _number(link)

"""Whether a block device is the drive that the bench file means, and whether anything uses it."""

import contextlib
import errno
import stat
from collections.abc import Container, Iterator
from pathlib import Path

from drivers.drive.disk import Disk, disks_with_serial
from drivers.host.computer import released
from drivers.host.machine import Machine
from rig.errors import Refused
from rig.protocols import Host


def find_disk(host: Machine, path: Path, serial: str, held: str | None = None) -> Disk:
    """Finds the disk by device number, so that no link or second node can pass for it."""
    try:
        info = host.status(held or str(path))
    except OSError as error:
        raise Refused(f"{path}: {error.strerror}. {_whereabouts(host, serial)}") from None
    if info is None:
        raise Refused(f"{path} does not exist. {_whereabouts(host, serial)}")
    if not info["device"]:
        fix = "For a file, use `file`"
        if stat.S_ISCHR(info["mode"]):
            fix = "For NVMe, name a namespace like /dev/nvme0n1"
        raise Refused(f"{path} is not a block device. {fix}.")
    folder = Path(host.resolve(f"/sys/dev/block/{info['device']}"))
    if host.read_text(f"{folder}/partition"):
        raise Refused(
            f"{path} is a partition of /dev/{folder.parent.name}, and a target is a whole drive. "
            "Name the drive if all of it may be used, or else a file on it."
        )
    disk = Disk(host, folder.name)
    if disk.serial != serial:
        actual = disk.serial
        found = f"its serial number is {actual!r}" if actual else "it has no serial number"
        raise Refused(f"{path} is not the drive {serial!r}: {found}. {_whereabouts(host, serial)}")
    return disk


def mounts(host: Machine, numbers: Container[str | None]) -> Iterator[tuple[str, str]]:
    """Yields the device number and mount point of each filesystem on one of those devices."""
    for line in (host.read_text("/proc/self/mountinfo") or "").splitlines():
        fields = line.split(" ")
        number, source = fields[2], fields[fields.index("-") + 2]
        if number not in numbers and source.startswith("/dev/"):  # btrfs gives a number of its own
            number = host.block_number(source)
        if number in numbers:
            yield number, fields[4]


def reason_in_use(host: Machine, disk: Disk) -> str | None:
    """Names a known user of the disk or a partition. An exclusive open finds any other."""
    folders = {disk.name: "", **{name: f"{name}/" for name in disk.partitions}}
    names = {disk.attribute(f"{folder}dev"): name for name, folder in folders.items()}
    for number, folder in mounts(host, names):
        return f"/dev/{names[number]} is mounted at {folder}. Unmount it first"
    for line in (host.read_text("/proc/swaps") or "").splitlines()[1:]:
        if name := names.get(host.block_number(line.split()[0])):
            return f"/dev/{name} is in use as swap. Run swapoff first"
    for name, folder in folders.items():
        for holder in host.list_folder(f"{disk.folder}/{folder}holders"):
            return f"/dev/{name} is held by {holder} (LVM, md or the like). Deactivate that first"
    # Neither a loop device nor a plain writer, such as a virtual machine, makes a disk busy.
    loops = host.loop_backings()
    for loop, backing in loops.items():
        if name := names.get(backing):
            return f"/dev/{name} is behind /dev/{loop}. Detach that first"
        if loop != disk.name and backing == loops.get(disk.name):
            return f"/dev/{disk.name} shares its file with /dev/{loop}. Detach that first"
    for number, process in host.block_writers().items():
        if name := names.get(number):
            return f"/dev/{name} is open for writing in process {process}. End that first"
    return None


@contextlib.contextmanager
def claim(host: Machine, path: Path, serial: str) -> Iterator[str]:
    """Yields a path that no renaming can move. Meanwhile nothing can mount or claim the disk."""
    disk = find_disk(host, path, serial)
    if reason := reason_in_use(host, disk):
        raise Refused(f"{reason}.")
    try:
        held = host.hold(str(path))
    except OSError as error:
        busy = error.errno == errno.EBUSY
        fix = "The kernel or a program holds it: see `lsblk`" if busy else "Run as root"
        raise Refused(f"Cannot claim {path}: {error.strerror}. {fix}.") from None
    with released(lambda: host.release(held)):
        find_disk(host, path, serial, held)  # the name may have moved meanwhile
        yield held


def _whereabouts(host: Host, serial: str) -> str:
    if disks := disks_with_serial(host, serial):
        return (
            f"The drive {serial!r} is at /dev/{disks[0].name}. Names move, so give its link in "
            "/dev/disk/by-id."
        )
    return (
        f"No drive here is {serial!r}. Check its power, and its label against `lsblk -o +SERIAL`."
    )

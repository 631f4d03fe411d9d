"""A block device of this computer, behind the guard."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from drivers.drive import guard
from drivers.drive.disk import Disk, disks_with_serial
from drivers.drive.linux import LinuxDrive
from drivers.drive.notes import Notes
from rig.errors import InstrumentError, Refused
from rig.protocols import Host, IoTarget

RETURN_DEADLINE_S = 60.0

_RESCAN, _NAMESPACE = "rescan", "namespace"
_RESCAN_EVERY_S = 2
_PLAN_S = 2  # longer than a plan holds the claim


class BlockDrive(LinuxDrive):
    def __init__(
        self, host: Host, path: Path, serial: str, destructible: bool, power_cycle: bool
    ) -> None:
        super().__init__(Notes(serial), simulated=False)
        self._host, self._path, self._serial = host, path, serial
        self._destructible, self._may_cycle = destructible, power_cycle
        self._claiming = threading.Lock()  # our own threads must not find each other's claim

    def disk(self) -> Disk:
        return guard.find_disk(self._host, self._path, self._serial)

    def io_target(self, writes: bool) -> IoTarget:
        self._check_consent(writes)
        if self._claiming.acquire(blocking=False):  # else we hold it, and so nobody else does
            try:
                with guard.claim(self._host, self._path, self._serial):
                    pass
            finally:
                self._claiming.release()
        return self._target(self._path)

    @contextlib.contextmanager
    def claimed(self, writes: bool) -> Iterator[IoTarget]:
        self._check_consent(writes)
        with (
            self._claiming,
            guard.claim(self._host, self._path, self._serial) as descriptor,
            self._without_scheduler(),
        ):
            disk = self.disk()
            # Through our own descriptor, so that I/O cannot follow a name to another drive.
            yield self._target(Path(f"/proc/{os.getpid()}/fd/{descriptor}"))
            # A claim does not keep a loop device or a plain writer out.
            if reason := guard.reason_in_use(disk):
                raise Refused(f"Something else took the drive during the step: {reason}.")

    def in_use(self) -> str | None:
        if not self._claiming.acquire(timeout=_PLAN_S):
            return "a run is using the drive"
        try:
            return self._reason_to_keep_power()
        finally:
            self._claiming.release()

    def detach(self) -> None:
        disks = disks_with_serial(self._host, self._serial)
        for disk in disks:
            with self._claiming, guard.claim(self._host, _node(disk), self._serial) as descriptor:
                os.fsync(descriptor)
        if not disks:
            return
        disk = self.disk()
        if pci := disk.pci_device:
            remove, rescan = f"{pci}/remove", _pci_rescan_file(pci)
        elif scsi_host := disk.scsi_host:
            remove, rescan = f"{disk.folder}/device/delete", f"{scsi_host}/scan"
        else:
            return
        self._notes.put(_NAMESPACE, disk.attribute("nsid") or "")
        self._notes.put(_RESCAN, rescan)
        self._host.write_text(remove, "1")  # the kernel shuts the drive down in order

    def attach(self) -> None:
        """Only a drive that `detach` removed, and only where it was."""
        notes = self._notes.read()
        if _RESCAN not in notes:
            return
        deadline_s, next_rescan_s = time.monotonic() + RETURN_DEADLINE_S, 0.0
        while (disk := self._returned(notes[_NAMESPACE])) is None:
            if time.monotonic() > deadline_s:
                raise InstrumentError(
                    f"The outputs are on, but the drive {self._serial!r} was not back within "
                    f"{RETURN_DEADLINE_S:g} s. Check its cables, or restart its host."
                )
            if time.monotonic() >= next_rescan_s:
                next_rescan_s = time.monotonic() + _RESCAN_EVERY_S
                rescan = notes[_RESCAN]
                self._host.write_text(rescan, "1" if rescan.endswith("rescan") else "- - -")
            time.sleep(0.05)
        self._notes.drop(_RESCAN)
        self._notes.drop(_NAMESPACE)
        self._path = _node(disk)  # it was checked before it left, and may be back under a new name

    def _reason_to_keep_power(self) -> str | None:
        disks = disks_with_serial(self._host, self._serial)
        if not disks and self._path.exists():
            return f"{self._path} is not the drive {self._serial!r}. Put the bench file right first"
        for disk in disks:
            try:
                with guard.claim(self._host, _node(disk), self._serial):
                    pass
            except Refused as refusal:
                return str(refusal).rstrip(".")
            if disk.kind == "nvme" and not self._may_cycle:
                return (
                    "many hosts crash when a PCIe drive loses power. If this one does not, give "
                    "the target `power_cycle: true`"
                )
        return None

    def _returned(self, namespace: str) -> Disk | None:
        found = [
            disk
            for disk in disks_with_serial(self._host, self._serial)
            if (disk.attribute("nsid") or "") == namespace
            and int(disk.attribute("size") or 0)
            and _node(disk).exists()
        ]
        return found[0] if len(found) == 1 else None

    def _check_consent(self, writes: bool) -> None:
        if writes and not self._destructible:
            raise Refused(
                f"This would overwrite {self._path}. If everything on it may be lost, give the "
                "target `destructible: true`."
            )
        if writes and self.disk().attribute("ro") == "1":
            raise Refused(f"{self._path} is read-only. Find out why, or run only reads.")

    def _target(self, path: Path) -> IoTarget:
        identity = self.identity()
        return IoTarget("block", path, identity.capacity_bytes, identity.sector_bytes or 512)


def _node(disk: Disk) -> Path:
    return Path("/dev", disk.name)


def _pci_rescan_file(device: str) -> str:
    """That of the port above it. A device on a root bus has none."""
    parent = Path(device).parent
    return "/sys/bus/pci/rescan" if parent.name.startswith("pci") else f"{parent}/rescan"

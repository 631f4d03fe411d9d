"""A block device, behind the guard."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path

from drivers.drive import guard
from drivers.drive.disk import Disk, disks_with_serial
from drivers.drive.linux import LinuxDrive
from drivers.drive.write_back import write_back_disk
from drivers.host.machine import Machine
from rig.errors import Refused
from rig.protocols import IoTarget

_CLAIM_WAIT_S = 2  # longer than a plan holds the claim


class BlockDrive(LinuxDrive):
    def __init__(
        self, machine: Machine, path: Path, serial: str, destructible: bool, power_cycle: bool
    ) -> None:
        super().__init__(machine, serial, simulated=False)
        self._machine, self._path, self._serial = machine, path.absolute(), serial
        self._destructible, self._may_cycle = destructible, power_cycle
        self._claiming = threading.Lock()  # our own threads must not find each other's claim

    def disk(self) -> Disk:
        return guard.find_disk(self._machine, self._path, self._serial)

    def io_target(self, writes: bool) -> IoTarget:
        self._check_consent(writes)
        if self._claiming.acquire(blocking=False):  # else we hold it, and so nobody else does
            try:
                with self._claim(self._path):
                    pass
            finally:
                self._claiming.release()
        return self._target(self._path)

    @contextlib.contextmanager
    def claimed(self, writes: bool) -> Iterator[IoTarget]:
        self._check_consent(writes)
        with self._claiming, self._claim(self._path) as held, self._without_scheduler():
            disk = self.disk()
            yield self._target(Path(held))
            # A claim does not keep a loop device or a plain writer out.
            if reason := guard.reason_in_use(self._machine, disk):
                raise Refused(f"Something else took the drive during the step: {reason}.")

    @contextlib.contextmanager
    def exposed(self) -> Iterator[IoTarget]:
        self._check_consent(writes=True)
        with self._claiming, contextlib.ExitStack() as claims:
            disk, held = self.disk(), claims.enter_context(self._claim(self._path))
            for sibling in disks_with_serial(self._machine, self._serial):
                if sibling.name != disk.name:
                    claims.enter_context(self._claim(Path(sibling.node)))
            self._note_way_back(disk)
            yield self._target(Path(held))

    def in_use(self) -> str | None:
        if not self._claiming.acquire(timeout=_CLAIM_WAIT_S):
            return "a run is using the drive"
        try:
            return self._reason_to_keep_power()
        finally:
            self._claiming.release()

    def write_back(self) -> bool:
        disks = disks_with_serial(self._machine, self._serial)
        return any([write_back_disk(self._machine, disk) for disk in disks])  # noqa: C419

    def detach(self) -> None:
        disks = disks_with_serial(self._machine, self._serial)
        for disk in disks:
            with self._claiming, self._claim(Path(disk.node)) as held:
                self._machine.flush(held)
        if disks:
            self._remove(self.disk())

    def _claim(self, path: Path) -> contextlib.AbstractContextManager[str]:
        return guard.claim(self._machine, path, self._serial)

    def _adopt_returned(self, disk: Disk) -> bool:
        if is_there := self._machine.status(disk.node) is not None:
            self._path = Path(disk.node)  # it was checked before it left
        return is_there

    def _reason_to_keep_power(self) -> str | None:
        disks = disks_with_serial(self._machine, self._serial)
        if not disks and self._machine.status(str(self._path)):
            return f"{self._path} is not the drive {self._serial!r}. Put the bench file right first"
        for disk in disks:
            try:
                with self._claim(Path(disk.node)):
                    pass
            except Refused as refusal:
                return str(refusal).rstrip(".")
            if disk.kind == "nvme" and not self._may_cycle:
                return (
                    "many hosts crash when a PCIe drive loses power. If this one does not, give "
                    "the target `power_cycle: true`"
                )
        return None

    def _check_consent(self, writes: bool) -> None:
        if writes and not self._destructible:
            raise Refused(
                f"This would overwrite {self._path}. If everything on it may be lost, give the "
                "target `destructible: true`."
            )
        if writes and self.disk().attribute("ro") == "1":
            raise Refused(f"{self._path} is read-only. Find out why, or run only reads.")

    def _target(self, path: Path) -> IoTarget:
        identity, counters = self.identity(), f"{self.disk().folder}/stat"
        sector_bytes = identity.sector_bytes or 512
        return IoTarget("block", path, identity.capacity_bytes, sector_bytes, counters)

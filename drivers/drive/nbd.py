"""A host's only drive, whose I/O goes to an NBD socket and not through this computer's kernel."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from drivers.drive.disk import Disk
from drivers.drive.linux import LinuxDrive
from rig.errors import InstrumentError
from rig.protocols import Host, IoTarget


class NbdDrive(LinuxDrive):
    def __init__(self, host: Host, nbd_socket: Path, simulated: bool) -> None:
        super().__init__(host, str(nbd_socket), simulated)
        self._nbd_socket = nbd_socket

    def disk(self) -> Disk:
        for name in self._host.list_folder("/sys/block"):
            return Disk(self._host, name)
        raise InstrumentError(
            "The drive is not attached to its host, as when the outputs are off.",
            remedy="switch_on",
        )

    def io_target(self, writes: bool) -> IoTarget:
        return IoTarget("nbd", self._nbd_socket, self.identity().capacity_bytes)

    @contextlib.contextmanager
    def claimed(self, writes: bool) -> Iterator[IoTarget]:
        with self._without_scheduler():
            yield self.io_target(writes)

    @contextlib.contextmanager
    def exposed(self) -> Iterator[IoTarget]:
        self._note_way_back(self.disk())
        yield self.io_target(writes=True)

    def in_use(self) -> str | None:
        return None

    def write_back(self) -> bool:
        return False  # no kernel caches its I/O

    def detach(self) -> None:
        if self._host.list_folder("/sys/block"):
            self._remove(self.disk())

    def _adopt_returned(self, disk: Disk) -> bool:
        return True

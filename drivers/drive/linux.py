"""A whole drive's identity and settings, through its host's sysfs."""

import abc
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from drivers.drive.disk import Disk
from drivers.drive.notes import Notes
from rig.errors import InstrumentError, Refused, RigError
from rig.models.run import DriveIdentity
from rig.models.sequence import IdleCondition
from rig.protocols import Checkpoint, Host, IoTarget

_POLICY_FOR = {"active": "max_performance", "slumber": "min_power"}
_SETTINGS = _LINK_POLICY, _SCHEDULER = "link policy", "scheduler"


class LinuxDrive(abc.ABC):
    def __init__(self, notes: Notes, simulated: bool) -> None:
        self._notes = notes
        self._simulated = simulated

    @abc.abstractmethod
    def disk(self) -> Disk:
        """Raises unless it is the drive that is meant."""

    def identity(self) -> DriveIdentity:
        return self.disk().identity(self._simulated)

    def prepare(self, checkpoint: Checkpoint) -> None:  # noqa: B027
        """A whole drive needs no layout."""

    def warnings(self, data_folder: Path) -> list[str]:
        link = self.identity().link
        if link is None or (link.speed, link.width) == (link.max_speed, link.max_width):
            return []
        now, best = (
            speed + (f" x{width}" if width else "")
            for speed, width in ((link.speed, link.width), (link.max_speed, link.max_width))
        )
        return [
            f"The drive's link runs at {now}, below {best}, which changes its speed and its power. "
            "Check the slot, the cable and any fixture."
        ]

    def link_policy(self) -> str | None:
        return _read_setting(self.disk(), _LINK_POLICY)

    def policy_for(self, condition: IdleCondition) -> str:
        policy = self.link_policy()
        if policy is None:
            raise Refused(
                f"`condition: {condition}` sets a SATA link policy, and this drive has none. "
                "Remove `condition` to measure it as it is."
            )
        if policy == "keep_firmware_settings":
            raise Refused(
                "The link policy is the firmware's, which Linux cannot go back to. Write "
                f"max_performance to {self.disk().link_policy_file} yourself, and run again."
            )
        return _POLICY_FOR[condition]

    def idle_in(self, condition: IdleCondition) -> contextlib.AbstractContextManager[None]:
        return self._changed(_LINK_POLICY, self.policy_for(condition))

    def restore_settings(self) -> list[str]:
        saved = self._notes.read()
        if not any(key.startswith(_SETTINGS) for key in saved):
            return []
        disk = self.disk()
        names = [name for name in _SETTINGS if _note_key(disk, name) in saved]
        return [f"its {name} to {self._restore(disk, name)}" for name in names]

    def _without_scheduler(self) -> contextlib.AbstractContextManager[None]:
        return self._changed(_SCHEDULER, "none")

    @contextlib.contextmanager
    def _changed(self, name: str, value: str) -> Iterator[None]:
        """The note stays until the old value is back, so a drive that vanishes gets it later."""
        disk = self.disk()
        before, serial, key = _read_setting(disk, name), disk.serial, _note_key(disk, name)
        if before is None or before == value:
            yield
            return

        def restore() -> None:
            if disk.serial != serial:
                raise InstrumentError(f"{disk.folder} is gone. Check the drive's power and cable.")
            self._restore(disk, name)

        self._notes.put(key, self._notes.read().get(key, before))
        try:
            _write_setting(disk, name, value)
            yield
        except BaseException:
            with contextlib.suppress(RigError):  # the first error is the cause
                restore()
            raise
        restore()

    def _restore(self, disk: Disk, name: str) -> str:
        key = _note_key(disk, name)
        if _read_setting(disk, name) != (saved := self._notes.read()[key]):
            _write_setting(disk, name, saved)
        self._notes.drop(key)
        return saved


def _note_key(disk: Disk, name: str) -> str:
    """An NVMe drive's namespaces share a serial number, but not a scheduler."""
    return f"{name} {disk.attribute('nsid') or ''}".strip()


def _read_setting(disk: Disk, name: str) -> str | None:
    path = _setting_file(disk, name)
    text = (path and disk.host.read_text(path)) or ""
    chosen = re.search(r"\[(.*)\]", text)  # among those on offer
    return (chosen[1] if chosen else text.strip()) or None


def _write_setting(disk: Disk, name: str, value: str) -> None:
    if path := _setting_file(disk, name):
        disk.host.write_text(path, value)


def _setting_file(disk: Disk, name: str) -> str | None:
    return disk.link_policy_file if name == _LINK_POLICY else f"{disk.folder}/queue/scheduler"


class NbdDrive(LinuxDrive):
    """Its I/O goes to an NBD socket, so this computer's kernel knows nothing of it."""

    def __init__(self, host: Host, name: str, nbd_socket: Path, simulated: bool) -> None:
        super().__init__(Notes(str(nbd_socket)), simulated)
        self._disk = Disk(host, name)
        self._nbd_socket = nbd_socket

    def disk(self) -> Disk:
        return self._disk

    def io_target(self, writes: bool) -> IoTarget:
        return IoTarget("nbd", self._nbd_socket, self.identity().capacity_bytes)

    def claimed(self, writes: bool) -> contextlib.AbstractContextManager[IoTarget]:
        return contextlib.nullcontext(self.io_target(writes))

    def in_use(self) -> str | None:
        return None

    def detach(self) -> None:
        """Nothing is attached."""

    def attach(self) -> None:
        """Nothing was detached."""

"""What all whole drives share: their identity, and leaving and rejoining the kernel."""

import abc
import contextlib
import json
import time
from collections.abc import Iterator
from pathlib import Path

from drivers.drive.control import LinuxControl
from drivers.drive.disk import Disk, disks_with_serial
from drivers.drive.notes import Notes
from drivers.drive.pcie_link import power_saving, restore_power_saving
from drivers.drive.settings import SCHEDULER, Settings
from rig.errors import NotBack, Refused
from rig.models.drive import DriveIdentity
from rig.models.finding import Finding
from rig.protocols import RETURN_DEADLINE_S, Checkpoint, Host

_RESCAN, _NAMESPACE, _SERIAL = "rescan", "namespace", "serial"
_POWER_SAVING = "link before"  # stays in the notes until the link is restored, or a reboot
_RESCAN_EVERY_S = 0.02


class LinuxDrive(abc.ABC):
    def __init__(self, host: Host, lock_name: str, simulated: bool) -> None:
        self._host, self._notes = host, Notes(lock_name, host)
        self.control = LinuxControl(self.disk, self._notes, simulated)
        self.absent_ns = 0

    @abc.abstractmethod
    def disk(self) -> Disk:
        """Returns the disk, and raises unless it is the drive that the bench file means."""

    def identity(self) -> DriveIdentity:
        return self.control.identity()

    def prepare(self, checkpoint: Checkpoint) -> None:  # noqa: B027
        """A whole drive needs no layout."""

    def findings(self, data_folder: Path) -> list[Finding]:
        link, findings = self.identity().link, []
        if link and (link.speed, link.width) != (link.max_speed, link.max_width):
            now, best = (
                speed + (f" x{width}" if width else "")
                for speed, width in ((link.speed, link.width), (link.max_speed, link.max_width))
            )
            findings.append(
                Finding(
                    "slow_link",
                    f"The drive's link runs at {now}, below {best}, which changes its speed and "
                    "its power. Check the slot, the cable and any fixture.",
                )
            )
        if _POWER_SAVING in self._notes.read():
            findings.append(
                Finding(
                    "link_awake",
                    "Linux could not turn the link's power saving back on after a power cut, so "
                    "the drive idles higher than it did. Restart its host.",
                )
            )
        if problem := self.control.survey_problem:
            findings.append(
                Finding("unknown_drive", f"The drive's features are unknown. {problem}")
            )
        return findings

    def attach(self, deadline_s: float = RETURN_DEADLINE_S) -> None:
        """Brings back a drive that `detach` removed, by rescanning only the place it was in."""
        notes = self._notes.read()
        if _RESCAN not in notes:
            return
        end_s, next_rescan_s, rescan_ns = time.monotonic() + deadline_s, 0.0, self.absent_ns
        while not self._has_returned(notes[_SERIAL], notes[_NAMESPACE]):
            if time.monotonic() > end_s:
                raise NotBack(
                    f"The outputs are on, but the drive {notes[_SERIAL]!r} was not back within "
                    f"{deadline_s:g} s. Check its cables, or restart its host."
                )
            if time.monotonic() >= next_rescan_s:
                self.absent_ns, rescan_ns = rescan_ns, time.monotonic_ns()
                self._write(notes[_RESCAN], "1" if notes[_RESCAN].endswith("rescan") else "- - -")
                next_rescan_s = time.monotonic() + _RESCAN_EVERY_S
            else:
                time.sleep(_RESCAN_EVERY_S / 5)
        saved = notes.get(_POWER_SAVING)
        if saved and restore_power_saving(self.disk(), self._notes, json.loads(saved)):
            self._notes.drop(_POWER_SAVING)
        self._notes.drop(_RESCAN, _NAMESPACE, _SERIAL)

    @abc.abstractmethod
    def _adopt_returned(self, disk: Disk) -> bool:
        """Takes up a returned disk, whose name may be new. Returns False until it is usable."""

    def drop(self) -> None:
        """A hot-plug slot may have removed it already, and another drive taken its name."""
        if serial := self._notes.read().get(_SERIAL):
            for disk in disks_with_serial(self._host, serial)[:1]:
                with contextlib.suppress(Refused):  # it may leave at this very moment
                    self._write((_remove_and_rescan_files(disk) or [""])[0], "1")

    def _remove(self, disk: Disk) -> None:
        if remove_file := self._note_way_back(disk):
            self._write(remove_file, "1")  # the kernel shuts the drive down in order

    def _note_way_back(self, disk: Disk) -> str | None:
        """Keeps what `attach` needs. Returns the file that removes the disk, if it has one."""
        if (files := _remove_and_rescan_files(disk)) is None:
            return None
        if disk.pci_device and _POWER_SAVING not in self._notes.read():
            self._notes.put({_POWER_SAVING: json.dumps(power_saving(disk, self._notes))})
        namespace = disk.attribute("nsid") or ""
        self._notes.put({_RESCAN: files[1], _NAMESPACE: namespace, _SERIAL: disk.serial or ""})
        return files[0]

    @contextlib.contextmanager
    def _without_scheduler(self) -> Iterator[None]:
        settings = Settings(self.disk(), self._notes)
        with settings.kept(settings.values([SCHEDULER])):
            settings.set(SCHEDULER, "none")
            yield

    def _has_returned(self, serial: str, namespace: str) -> bool:
        found = [
            disk
            for disk in disks_with_serial(self._host, serial)
            if (disk.attribute("nsid") or "") == namespace and int(disk.attribute("size") or 0)
        ]
        return len(found) == 1 and self._adopt_returned(found[0])

    def _write(self, path: str, text: str) -> None:
        try:
            self._host.write_text(path, text)
        except OSError as error:
            raise Refused(f"Cannot write {path}: {error.strerror}. Run as root.") from None


def _remove_and_rescan_files(disk: Disk) -> tuple[str, str] | None:
    if pci := disk.pci_device:
        return f"{pci}/remove", _pci_rescan_file(pci)
    if scsi_host := disk.scsi_host:
        return f"{disk.folder}/device/delete", f"{scsi_host}/scan"
    return None


def _pci_rescan_file(device: str) -> str:
    """Returns the rescan file of the port above the device, or of all PCI if there is none."""
    parent = Path(device).parent
    return "/sys/bus/pci/rescan" if parent.name.startswith("pci") else f"{parent}/rescan"

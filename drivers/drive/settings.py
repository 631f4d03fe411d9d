"""A drive's settings: read, saved, changed, and put back on every way out."""

import contextlib
import errno
import re
from collections.abc import Iterable, Iterator
from typing import Any

from drivers.drive import nvme
from drivers.drive.disk import Disk
from drivers.drive.notes import Notes
from drivers.drive.tools import run_tool
from drivers.host.computer import released
from rig.errors import InstrumentError, Refused, Unsupported
from rig.storage import audit

SCHEDULER, LINK_POLICY = "scheduler", "link_policy"
POWER_STATE, POWER_LIMIT = "power_state", "power_limit_word"
APST_LATENCY, ASPM_POLICY = "apst_latency_us", "aspm_policy"
L0S, L1 = "l0s_aspm", "l1_aspm"
L1_1, L1_2 = ("l1_1_aspm", "l1_1_pcipm"), ("l1_2_aspm", "l1_2_pcipm")
LINK_STATES = L0S, L1, *L1_1, *L1_2
ASPM = ASPM_POLICY, *LINK_STATES
"""They are written in this order, as the policy resets every link, and L1 its substates."""
POWER_SAVING = LINK_POLICY, APST_LATENCY, *ASPM

_FEATURES = {  # each one's number, and the bits of its value that count
    POWER_STATE: (nvme.POWER_STATE_FEATURE, 0x1F),
    POWER_LIMIT: (nvme.POWER_LIMIT_FEATURE, 0x3FFFF),
}
_ALL = SCHEDULER, *POWER_SAVING, *_FEATURES


class Settings:
    def __init__(self, disk: Disk, notes: Notes) -> None:
        self.disk, self._notes = disk, notes
        self._serial_files = disk.serial_files()
        pci, controller = disk.pci_device, disk.controller
        files = {SCHEDULER: f"{disk.folder}/queue/scheduler", LINK_POLICY: disk.link_policy_file}
        if pci:
            files |= {name: f"{pci}/link/{name}" for name in ASPM}
            files[ASPM_POLICY] = "/sys/module/pcie_aspm/parameters/policy"
            files[APST_LATENCY] = f"{controller}/power/pm_qos_latency_tolerance_us"
        self._files = {name: path for name, path in files.items() if path}

    def read(self, name: str) -> str | None:
        """Returns None for a missing setting. Only NVMe features are asked of the drive."""
        if name in _FEATURES:
            number, bits = _FEATURES[name]
            return str(nvme.feature_value(self.disk.host, self.disk.controller_node, number) & bits)
        text = (name in self._files and self.disk.host.read_text(self._files[name])) or ""
        chosen = re.search(r"\[(.*)\]", text)  # sysfs lists the choices, with this one in brackets
        return (chosen[1] if chosen else text.strip()) or None

    def values(self, names: Iterable[str]) -> dict[str, str]:
        return {name: value for name in names if (value := self.read(name)) is not None}

    def set(self, name: str, value: str) -> None:
        """Does nothing if the setting is missing or already has that value."""
        if self.read(name) in (None, value):
            return
        audit.note(f"Setting {name} of {self.disk.folder} to {value}.")
        if name in _FEATURES:
            run_tool(self.disk.host, self._feature_command(name, value))
            return
        try:
            self.disk.host.write_text(self._files[name], value)
        except OSError as error:
            problem = f"{self._files[name]} refused {value}: {error.strerror}."
            if error.errno in (errno.EACCES, errno.EROFS):
                raise Refused(f"{problem} Run as root.") from None
            if error.errno == errno.EOPNOTSUPP and name == LINK_POLICY:
                raise Unsupported(
                    f"{problem} Linux lists this drive or port as unfit for link power management, "
                    "or was started with `libata.force=nolpm`. See `dmesg`."
                ) from None
            if error.errno in (errno.EPERM, errno.EOPNOTSUPP):
                raise Unsupported(f"{problem} The firmware keeps it from Linux.") from None
            raise InstrumentError(f"{problem} Check what the drive supports.") from None

    @contextlib.contextmanager
    def kept(self, before: dict[str, str]) -> Iterator[None]:
        """Puts `before` back at the end. If the drive has vanished, the notes do it later."""
        if not before:
            yield
            return
        host, earlier = self.disk.host, self._notes.read()
        keys = {name: self._key(name) for name in before}
        before = {name: earlier.get(keys[name], value) for name, value in before.items()}
        self._notes.put({keys[name]: value for name, value in before.items()})
        undo = host.keep_undo([self._undo_step(*setting) for setting in before.items()])
        with released(lambda: host.drop_undo(undo)), released(lambda: self._put_back(before)):
            yield

    def restore(self) -> list[str]:
        """Puts back the settings in the notes, whichever process left them."""
        notes = self._notes.read()
        return self._put_back({n: notes[key] for n in _ALL if (key := self._key(n)) in notes})

    def _put_back(self, before: dict[str, str]) -> list[str]:
        if self.disk.serial_files() != self._serial_files:
            raise InstrumentError(f"{self.disk.folder} is gone. Check the drive's power and cable.")
        changed = []
        for name, value in before.items():
            if self.read(name) not in (None, value):
                self.set(name, value)
                changed.append(f"its {name} to {value}")
        self._notes.drop(*map(self._key, before))
        return changed

    def _undo_step(self, name: str, value: str) -> dict[str, Any]:
        if name in _FEATURES:
            return {"same": self._serial_files, "command": self._feature_command(name, value)}
        return {"same": self._serial_files, "file": self._files[name], "text": value}

    def _feature_command(self, name: str, value: str) -> list[str]:
        return nvme.feature_command(self.disk.controller_node, _FEATURES[name][0], int(value))

    def _key(self, name: str) -> str:
        """An NVMe drive's namespaces share a serial number, but not a scheduler."""
        return f"{name} {self.disk.attribute('nsid') or ''}".strip() if name == SCHEDULER else name


def any_saved(notes: dict[str, str]) -> bool:
    return any(key.startswith(_ALL) for key in notes)

"""A PCIe link's power saving, across a removal of its drive.

Linux turns ASPM off as it removes a device, and at the rescan takes that for the firmware's wish.
Only the computer's policy can turn it on again, so every other link is first pinned as it is.
"""

import contextlib
from typing import TypedDict

from drivers.drive.disk import Disk
from drivers.drive.notes import Notes
from drivers.drive.settings import APST_LATENCY, ASPM_POLICY, LINK_STATES, Settings
from rig.errors import RigError
from rig.protocols import Host

_DEVICES = "/sys/bus/pci/devices"
_SWITCHES = *LINK_STATES, "clkpm"
_PCIE_CAPABILITY, _LINK_CONTROL = 0x10, 0x10


class PowerSaving(TypedDict):
    switches: dict[str, str]
    saves_power: bool
    apst_latency_us: str | None


def power_saving(disk: Disk, notes: Notes) -> PowerSaving:
    return PowerSaving(
        switches=_switches(disk.host, f"{disk.pci_device}"),
        saves_power=link_saves_power(disk),
        apst_latency_us=Settings(disk, notes).read(APST_LATENCY),
    )


def restore_power_saving(disk: Disk, notes: Notes, before: PowerSaving) -> bool:
    """Returns whether the link's power saving is now as it was before."""
    host, device, settings = disk.host, f"{disk.pci_device}", Settings(disk, notes)
    with contextlib.suppress(RigError, OSError):
        if before["apst_latency_us"]:
            settings.set(APST_LATENCY, before["apst_latency_us"])
        _keep_off(host, device, before["switches"])
        if _switches(host, device) != before["switches"]:
            for name in host.list_folder(_DEVICES):
                if name != device.rsplit("/", 1)[1]:
                    _keep_off(host, f"{_DEVICES}/{name}", _switches(host, f"{_DEVICES}/{name}"))
            settings.set(ASPM_POLICY, "powersupersave")
    return power_saving(disk, notes) == before


def link_saves_power(disk: Disk) -> bool:
    """Reads the Link Control register, as sysfs hides what the firmware controls."""
    space = (disk.host.read_text(f"{disk.pci_device}/config", 256) or "").encode("latin-1")
    at, seen = space[0x34] if len(space) == 256 else 0, set()
    while 0 < at < 256 - _LINK_CONTROL and at not in seen:
        if space[at] == _PCIE_CAPABILITY:
            return bool(space[at + _LINK_CONTROL] & 3)
        seen.add(at)
        at = space[at + 1]
    return False


def _switches(host: Host, device: str) -> dict[str, str]:
    texts = {name: host.read_text(f"{device}/link/{name}") for name in _SWITCHES}
    return {name: text.strip() for name, text in texts.items() if text}


def _keep_off(host: Host, device: str, switches: dict[str, str]) -> None:
    """A state that is written as off stays off under any policy."""
    for name, value in switches.items():
        if value == "0":
            host.write_text(f"{device}/link/{name}", "0")

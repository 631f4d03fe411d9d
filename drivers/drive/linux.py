"""A drive as Linux's sysfs shows it, with its I/O going to an NBD socket."""

import re
from pathlib import Path

from rig.errors import InstrumentError, Refused
from rig.models.run import DriveIdentity
from rig.models.sequence import IdleCondition
from rig.protocols import Checkpoint, Host, IoTarget

_SECTOR_BYTES = 512
_POLICY_FOR = {"active": "max_performance", "slumber": "min_power"}


class LinuxDrive:
    def __init__(self, host: Host, name: str, nbd_socket: Path, simulated: bool) -> None:
        self._host = host
        self._block = f"/sys/block/{name}"
        self._is_nvme = name.startswith("nvme")
        self._nbd_socket = nbd_socket
        self._simulated = simulated

    def identity(self) -> DriveIdentity:
        sectors = self._attribute("size")
        if sectors is None:
            raise InstrumentError(f"{self._block} is gone. Check the drive's power and cable.")
        # A SATA drive's serial number follows the 4-byte header of its VPD page.
        vpd_serial = (self._host.read_text(f"{self._block}/device/vpd_pg80") or "")[4:].strip()
        return DriveIdentity(
            kind="nvme" if self._is_nvme else "sata",
            model=self._attribute("device/model"),
            serial=self._attribute("device/serial") or vpd_serial or None,
            firmware=self._attribute("device/firmware_rev" if self._is_nvme else "device/rev"),
            capacity_bytes=int(sectors) * _SECTOR_BYTES,
            simulated=self._simulated,
        )

    def io_target(self, writes: bool) -> IoTarget:
        return IoTarget("nbd", self._nbd_socket, self.identity().capacity_bytes)

    def prepare(self, checkpoint: Checkpoint) -> None:
        """A whole drive needs no layout."""

    def in_use(self) -> str | None:
        return None

    def warnings(self, data_folder: Path) -> list[str]:
        return []

    def link_policy(self) -> str | None:
        path = self._policy_file()
        return (self._host.read_text(path) or "").strip() or None if path else None

    def policy_for(self, condition: IdleCondition) -> str:
        if self.link_policy() is None:
            raise Refused(
                f"`condition: {condition}` sets a SATA link policy, and this drive has none. "
                "Remove `condition` to measure it as it is."
            )
        return _POLICY_FOR[condition]

    def set_link_policy(self, policy: str) -> None:
        path = self._policy_file()
        assert path
        self._host.write_text(path, policy)

    def _policy_file(self) -> str | None:
        port = re.search(r"/ata\d+/(host\d+)/", self._host.resolve(self._block))
        return f"/sys/class/scsi_host/{port[1]}/link_power_management_policy" if port else None

    def _attribute(self, name: str) -> str | None:
        text = self._host.read_text(f"{self._block}/{name}")
        return None if text is None else text.strip()

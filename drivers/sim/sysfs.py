"""The simulated host's sysfs, served over a socket, and the `Host` that reads it."""

import json
import socket
from pathlib import Path
from typing import Any

from drivers.sim.drive import SimulatedDrive
from drivers.sim.loop import Connection, Loop, Parser
from rig.errors import InstrumentError

_SATA_DEVICE = "/sys/devices/pci0000:00/0000:00:17.0/ata1/host0/target0:0:0/0:0:0:0/block/sda"
_NVME_DEVICE = "/sys/devices/pci0000:00/0000:00:1d.0/0000:01:00.0/nvme/nvme0/nvme0n1"
_POLICY_FILE = "/sys/class/scsi_host/host0/link_power_management_policy"
_POLICIES = (
    "max_performance",
    "medium_power",
    "med_power_with_dipm",
    "min_power_with_partial",
    "min_power",
)


def _message(content: object) -> bytes:
    body = json.dumps(content).encode()
    return len(body).to_bytes(4, "big") + body


class SysfsServer:
    def __init__(self, loop: Loop, path: str, drive: SimulatedDrive) -> None:
        self._drive = drive
        self._is_sata = drive.profile.interface == "sata"
        self._device = Path(_SATA_DEVICE if self._is_sata else _NVME_DEVICE)
        loop.listen_unix(path, lambda client: Connection(loop, client, self._serve))

    def _serve(self, connection: Connection) -> Parser:
        while True:
            size = int.from_bytes((yield 4), "big")
            connection.send(_message(self._answer(*json.loads((yield size)))))

    def _answer(self, verb: str, path: str, text: str) -> object:
        block = f"/sys/block/{self._device.name}"
        if verb == "name":
            return self._device.name
        if verb == "resolve":
            return str(self._device) if path == block else path
        if verb == "write":
            accepted = self._is_sata and path == _POLICY_FILE and text.strip() in _POLICIES
            if accepted:
                self._drive.set_link_policy(text.strip())
            return accepted
        profile = self._drive.profile
        files = {
            f"{block}/size": profile.capacity_bytes // 512,
            f"{block}/device/model": profile.model,
        }
        if self._is_sata:
            files[f"{block}/device/rev"] = "SIM1"
            files[f"{block}/device/vpd_pg80"] = "\0\x80\0\x14SIMSATA0001".ljust(23)
            files[_POLICY_FILE] = self._drive.link_policy
        else:
            files[f"{block}/device/firmware_rev"] = "SIM1"
            files[f"{block}/device/serial"] = "SIMNVME0001"
        return f"{files[path]}\n" if path in files else None


class SimulatedHost:
    def __init__(self, socket_path: Path) -> None:
        self._socket_path = socket_path

    def drive_name(self) -> str:
        return str(self._call("name"))

    def read_text(self, path: str) -> str | None:
        text: str | None = self._call("read", path)
        return text

    def write_text(self, path: str, text: str) -> None:
        if not self._call("write", path, text):
            raise InstrumentError(f"{path} refused {text!r}. Check what the link supports.")

    def resolve(self, path: str) -> str:
        return str(self._call("resolve", path))

    def list_folder(self, path: str) -> list[str]:
        """It has no partitions, holders or other disks to list."""
        return []

    def _call(self, verb: str, path: str = "", text: str = "") -> Any:
        try:
            with socket.socket(socket.AF_UNIX) as client:
                client.settimeout(10)
                client.connect(str(self._socket_path))
                client.sendall(_message([verb, path, text]))
                with client.makefile("rb") as reply:
                    return json.loads(reply.read(int.from_bytes(reply.read(4), "big")))
        except (OSError, ValueError):
            raise InstrumentError(
                f"The simulated drive at {self._socket_path} does not answer. "
                "Start `rig sim` and use the bench file that it writes."
            ) from None

"""Erasing an NVMe namespace, and leaving its format as it was.

nvme-cli is not used. It resets the format unless told each part of it, some versions drop the
timeout, and others refuse the path of the descriptor that the guard holds.
"""

from typing import NamedTuple

from drivers.drive.tools import json_in, last_line
from drivers.host import nvme_job
from drivers.host.computer import run_program
from rig.errors import InstrumentError
from rig.models.drive import EraseMethod
from rig.protocols import Checkpoint, Host

_IDENTIFY_S, _FORMAT_S, _START_S = 30, 4 * 3600, 60
_IDENTIFY_BYTES = 4096
_FLBAS, _DPS, _FORMATS = 26, 29, 128  # offsets in Identify Namespace
_STATUS_CODE = 0x7FF
_CAUSES = {
    0x001: "it has no such command",
    0x002: "it does not take those settings",
    0x015: "it is locked, as by Opal or the firmware's Block SID",
    0x020: "the namespace is write-protected",
    0x10A: "it does not take that format",
    0x286: "it denies access, as a locked drive does",
}


class NamespaceFormat(NamedTuple):
    number: int
    sector_bytes: int
    metadata_bytes: int
    metadata_inline: int
    protection_type: int
    protection_first: int

    def __str__(self) -> str:
        return (
            f"format {self.number} ({self.sector_bytes} + {self.metadata_bytes} bytes, "
            f"ms={self.metadata_inline}, pi={self.protection_type}, pil={self.protection_first})"
        )


def erase(host: Host, node: str, method: EraseMethod, tick: Checkpoint) -> None:
    before = namespace_format(host, node)
    cdw10 = (
        before.number & 0xF
        | before.metadata_inline << 4
        | before.protection_type << 5
        | before.protection_first << 8
        | (2 if method == "crypto" else 1) << 9
        | before.number >> 4 << 12
    )
    _send(host, node, "The erase", [nvme_job.FORMAT, cdw10, 0], _FORMAT_S, tick)
    if (after := namespace_format(host, node)) != before:
        raise InstrumentError(
            f"The drive erased itself, but went from {before} to {after}. Put that back with "
            "`nvme format` before you measure it."
        )


def namespace_format(host: Host, node: str) -> NamespaceFormat:
    command = [nvme_job.IDENTIFY, 0, _IDENTIFY_BYTES]
    data = _send(host, node, "Reading the drive's format", command, _IDENTIFY_S, lambda: None)
    number = data[_FLBAS] & 0xF | (data[_FLBAS] >> 5 & 3) << 4
    entry = data[_FORMATS + 4 * number :][:4]
    return NamespaceFormat(
        number=number,
        sector_bytes=2 ** entry[2],
        metadata_bytes=int.from_bytes(entry[:2], "little"),
        metadata_inline=data[_FLBAS] >> 4 & 1,
        protection_type=data[_DPS] & 7,
        protection_first=data[_DPS] >> 3 & 1,
    )


def _send(
    host: Host, node: str, purpose: str, fields: list[int], timeout_s: int, tick: Checkpoint
) -> bytes:
    """`fields` are the opcode, CDW10 and the size of the data."""
    arguments = [node, *map(hex, [*fields, timeout_s * 1000])]
    command = [*host.python_command(nvme_job.__name__), *arguments]
    exit_status, output = run_program(host, command, timeout_s + _START_S, tick)
    if exit_status != 0:
        cause = f"no answer in {timeout_s} s" if exit_status is None else last_line(output)
        raise InstrumentError(f"{purpose} failed ({cause}). Run as root, and check the drive.")
    answer = json_in(output, purpose)
    if code := answer["status"] & _STATUS_CODE:
        cause = f": {_CAUSES[code]}" if code in _CAUSES else ""
        raise InstrumentError(
            f"{purpose} was refused with NVMe status {code:#x}{cause}. Check the drive."
        )
    return bytes.fromhex(answer["data"])

"""Erasing an NVMe namespace, and leaving its format as it was.

nvme-cli is not used. It resets the format unless told each part of it, some versions drop the
timeout, and others refuse the path of the descriptor that the guard holds.
"""

from typing import NamedTuple

from drivers.drive.nvme_admin import send
from drivers.host import nvme_job
from rig.errors import InstrumentError
from rig.models.drive import EraseMethod
from rig.protocols import Checkpoint, Host

_FORMAT_S = 4 * 3600
_IDENTIFY_BYTES = 4096
_FLBAS, _DPS, _FORMATS = 26, 29, 128  # offsets in Identify Namespace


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
    send(host, node, "The erase", [nvme_job.FORMAT, cdw10, 0], _FORMAT_S, tick)
    if (after := namespace_format(host, node)) != before:
        raise InstrumentError(
            f"The drive erased itself, but went from {before} to {after}. Put that back with "
            "`nvme format` before you measure it."
        )


def namespace_format(host: Host, node: str) -> NamespaceFormat:
    command = [nvme_job.IDENTIFY, 0, _IDENTIFY_BYTES]
    data = send(host, node, "Reading the drive's format", command)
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

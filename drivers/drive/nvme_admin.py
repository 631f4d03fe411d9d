"""Raw NVMe admin commands, for what nvme-cli does badly or has no name for."""

from drivers.drive.tools import json_in, last_line
from drivers.host import nvme_job
from drivers.host.computer import run_program
from rig.errors import InstrumentError
from rig.protocols import Checkpoint, Host

_READ_S, _START_S = 30, 60
_KEEP_EVENTS = 1 << 15  # or reading a log would clear an event that the kernel waits for
_STATUS_CODE = 0x7FF
_CAUSES = {
    0x001: "it has no such command",
    0x002: "it does not take those settings",
    0x015: "it is locked, as by Opal or the firmware's Block SID",
    0x020: "the namespace is write-protected",
    0x10A: "it does not take that format",
    0x286: "it denies access, as a locked drive does",
}


def log_page(host: Host, node: str, number: int, size_bytes: int) -> bytes:
    command = [nvme_job.GET_LOG, number | _KEEP_EVENTS | (size_bytes // 4 - 1) << 16, size_bytes]
    return send(host, node, f"Reading the drive's log {number:#04x}", command)


def send(
    host: Host,
    node: str,
    purpose: str,
    fields: list[int],
    timeout_s: int = _READ_S,
    tick: Checkpoint = lambda: None,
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

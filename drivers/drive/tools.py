"""Running the storage tools on a drive's host."""

import json
import re
from typing import Any

from drivers.host.computer import run_program
from rig.errors import InstrumentError, Refused
from rig.protocols import Checkpoint, Host
from rig.tool_versions import TOOLS, version_in

_USUAL_DEADLINE_S = 30


def run_tool(
    host: Host,
    command: list[str],
    deadline_s: float = _USUAL_DEADLINE_S,
    checkpoint: Checkpoint = lambda: None,
    any_status: bool = False,
) -> str:
    try:
        status, output = run_program(host, command, deadline_s, checkpoint)
    except FileNotFoundError:
        package = TOOLS[command[0]].package if command[0] in TOOLS else command[0]
        raise Refused(f"`{command[0]}` is not on the drive's host. Install {package}.") from None
    if status is None:
        raise InstrumentError(f"{_quoted(command)} took over {deadline_s:g} s. Check the drive.")
    if status and not any_status:
        raise InstrumentError(f"{_quoted(command)} failed ({last_line(output)}). Check the drive.")
    return output


def tool_version(host: Host, program: str) -> tuple[int, int] | None:
    try:
        return version_in(run_tool(host, [program, TOOLS[program].version_option], any_status=True))
    except Refused:
        return None


def json_in(output: str, tool: str) -> dict[str, Any]:
    """Tools print warnings around their JSON, and drives put control characters in it."""
    try:
        content, _ = json.JSONDecoder(strict=False).raw_decode(output[output.index("{") :])
    except ValueError:
        raise InstrumentError(f"{tool} gave no JSON ({last_line(output)}). Upgrade it.") from None
    return dict(content)


def last_line(output: str) -> str:
    """A tool's cause comes last, unless it goes on to explain its usage."""
    output = re.split(r"(?im)^\s*usage:", output)[0].strip() or output
    return (output.strip().splitlines() or ["no output"])[-1].strip().rstrip(".")[:200]


def _quoted(command: list[str]) -> str:
    return f"`{' '.join(command)}`"

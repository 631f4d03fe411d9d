"""Pushing what the kernel has cached for a target onto the drive."""

import os
import re

from drivers.drive.disk import Disk
from drivers.drive.guard import mounts
from drivers.drive.tools import run_tool
from drivers.host.machine import Machine

_DEADLINE_S = 3600
_SECTORS_WRITTEN = 6  # in a `stat` file


def write_back_folder(machine: Machine, folder: str) -> bool:
    """Syncs the folder's filesystem. Returns False if that is known to have written nothing."""
    if (status := machine.status(folder)) is None:
        return False
    number = f"{os.major(status['filesystem'])}:{os.minor(status['filesystem'])}"
    return _run_and_see_if_written(
        machine, f"/sys/dev/block/{number}/stat", [["sync", "-f", folder]]
    )


def write_back_disk(machine: Machine, disk: Disk) -> bool:
    """Syncs every filesystem on the disk, and direct writes to the disk or its partitions."""
    names = _stacked_on(machine, [disk.name, *disk.partitions])
    numbers = {(machine.read_text(f"/sys/class/block/{it}/dev") or "").strip() for it in names}
    folders = [_unescaped(folder) for _, folder in mounts(machine, numbers)]
    commands = [["sync", "-f", *folders]] if folders else []
    commands.append(["sync", *(f"/dev/{name}" for name in reversed(names))])
    return _run_and_see_if_written(machine, f"{disk.folder}/stat", commands)


def _stacked_on(machine: Machine, names: list[str]) -> list[str]:
    """Returns the named devices, and then the volumes that are built on them."""
    above = [it for name in names for it in machine.list_folder(f"/sys/class/block/{name}/holders")]
    return names + _stacked_on(machine, above) if names else []


def _run_and_see_if_written(machine: Machine, counters: str, commands: list[list[str]]) -> bool:
    def sectors_written() -> str | None:
        text = machine.read_text(counters)
        return text.split()[_SECTORS_WRITTEN] if text else None

    before = sectors_written()
    for command in commands:
        run_tool(machine, command, _DEADLINE_S)
    return before is None or sectors_written() != before


def _unescaped(mount_point: str) -> str:
    raw = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), mount_point)
    return os.fsdecode(raw.encode("latin-1"))

"""The oldest version of each outside tool that powerrig works with."""

import re
from typing import NamedTuple


class Tool(NamedTuple):
    package: str
    oldest: tuple[int, int]
    needed_for: str
    version_option: str = "--version"


TOOLS = {
    "fio": Tool("fio", (3, 30), "timing its I/O"),  # the first that logs on CLOCK_MONOTONIC
    "nvme": Tool("nvme-cli", (1, 9), "power states and SMART"),
    "hdparm": Tool("hdparm", (9, 43), "the drive's features and its erase", "-V"),
    "smartctl": Tool("smartmontools", (7, 0), "SMART"),  # the first with --json
    "blkdiscard": Tool("util-linux", (2, 36), "TRIM"),  # the first with --force
}


def version_in(text: str) -> tuple[int, int] | None:
    found = re.search(r"(\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2])) if found else None


def shortcoming(program: str, version: tuple[int, int] | None) -> str | None:
    """Returns why a version is too old, with the fix. A missing program has version None."""
    tool = TOOLS[program]
    if version and version >= tool.oldest:
        return None
    state = f"{program} {dotted(version)} is too old" if version else f"There is no {program}"
    return f"{state} for {tool.needed_for}. Install {tool.package} {dotted(tool.oldest)} or later."


def dotted(version: tuple[int, int]) -> str:
    return f"{version[0]}.{version[1]}"

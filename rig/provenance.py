"""The software and the computer behind a run."""

import os
import platform
import re
import sqlite3
from importlib.metadata import version
from pathlib import Path

from rig.models.run import HostSystem


def software_versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("powerrig", "numpy", "pyarrow")}
    return packages | {"python": platform.python_version(), "sqlite": sqlite3.sqlite_version}


def host_system(fio_version: str | None) -> HostSystem:
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    try:
        os_name = platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        os_name = platform.system()
    return HostSystem(
        cpu=model[1] if model else platform.machine(),
        cpu_count=os.cpu_count() or 1,
        memory_bytes=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        kernel=platform.release(),
        os=os_name,
        fio=fio_version,
    )

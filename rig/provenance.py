"""The software behind a run."""

import platform
import sqlite3
from importlib.metadata import version


def software_versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("powerrig", "numpy", "pyarrow")}
    return packages | {"python": platform.python_version(), "sqlite": sqlite3.sqlite_version}

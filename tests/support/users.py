"""Other users of this computer, as numbers that no account has."""

import os
import shutil
from pathlib import Path

from tests.conftest import missing

OWNER, SUDOER, STRANGER = 61_001, 61_002, 61_003


def need_other_users():
    has_them = int(Path("/proc/self/uid_map").read_text().split()[2]) > STRANGER
    if not (os.geteuid() == 0 and has_them and shutil.which("setpriv")):
        missing("needs root and setpriv, to start processes as other users")


def as_user(uid):
    """A command's prefix. It may still read any file, as Python may be in root's home."""
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", *reading]

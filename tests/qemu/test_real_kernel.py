import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.conftest import missing
from tests.support.vm import TOOLS, run_in_vm

pytestmark = [pytest.mark.qemu, pytest.mark.timeout(700)]


def test_the_guard_and_drive_control_in_a_virtual_machine(tmp_path):
    kernel = os.environ.get("RIG_TEST_UNPACKED")
    if not (kernel and all(map(shutil.which, TOOLS))):
        missing(f"needs {', '.join(TOOLS)}, and RIG_TEST_UNPACKED as .ci/run sets it")
    checks = Path(__file__).with_name("in_guest.py")
    command = [
        "RIG_TEST_GUEST=1",
        f"PYTHONPATH={checks.parents[2]}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1",
        sys.executable,
        "-m",
    ]
    command += [
        "pytest",
        "--noconftest",
        "-oaddopts=",
        "-p",
        "no:cacheprovider",
        "--tb=short",
        "--color=no",
    ]
    console = run_in_vm(Path(kernel), tmp_path, [*command, str(checks)], deadline_s=660)
    summary = [line for line in console.splitlines() if line.startswith("=====")][-1:]
    assert summary, console
    assert " passed" in summary[0], console
    assert not any(word in summary[0] for word in ("failed", "error", "skipped")), console

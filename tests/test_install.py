"""The package as users get it: a wheel of the checkout, and the last commit by its git URL."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]


def run(*command, folder):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.install
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_works_outside_the_checkout(tmp_path, source):
    package = f"git+{PROJECT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, PROJECT, folder=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "env", folder=tmp_path)
    pinned = "-c", PROJECT / "constraints.txt"
    run("env/bin/pip", "install", "--no-compile", *pinned, package, folder=tmp_path)
    printed = run("env/bin/rig", "demo", "--set", "duration=500ms", "--json", folder=tmp_path)
    document = json.loads(printed)
    assert (document["state"], len(document["segments"])) == ("finished", 6)
    (installed,) = tmp_path.glob("env/lib/*/site-packages")
    assets = [*PROJECT.glob("api/page/**/*.*"), PROJECT / "rig/reports/report.html"]
    assert [it for it in assets if not (installed / it.relative_to(PROJECT)).exists()] == []

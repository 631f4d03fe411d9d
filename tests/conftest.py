import contextlib
import itertools
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from drivers.engines.fio import FioEngine
from drivers.sim.options import Options
from drivers.sim.process import Simulator
from tests.support.command import Rig
from tests.support.truth import Truth

LOOP_BYTES = 8 * 1024**2

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def missing(reason):
    """Users may lack a tool. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    for name in ("RIG_URL", "RIG_TOKEN", "RIG_READ_TOKEN", "RIG_PIN", "RIG_ALLOW_HTTP", "SUDO_UID"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # hundreds of processes start
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.setenv("RIG_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("RIG_LOCK_DIR", str(tmp_path))


@pytest.fixture
def simulate(tmp_path):
    """Starts a simulator, whose `truth()` reads its log so far."""
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:

        def start(**options):
            log = tmp_path / f"truth{next(numbers)}.jsonl"
            simulator = stack.enter_context(Simulator(Options(truth_log=log, **options)))
            simulator.truth = lambda: Truth(log)
            return simulator

        yield start


@pytest.fixture
def rig(tmp_path):
    with contextlib.closing(Rig(tmp_path)) as command:
        yield command


@pytest.fixture
def fio():
    engine = FioEngine()
    if engine.version is None or "nbd" not in engine._io_engines:
        missing("needs fio with its nbd engine (Debian's has it)")
    return engine


@pytest.fixture
def new_fio():
    engine = FioEngine(os.environ.get("RIG_TEST_NEW_FIO"))
    if engine._version_numbers < (3, 36):
        missing("needs fio 3.36 or later: set RIG_TEST_NEW_FIO to its path")
    return engine


@pytest.fixture
def sigrok():
    if not shutil.which("sigrok-cli"):
        missing("needs sigrok-cli")


@pytest.fixture
def loop(tmp_path):
    """Attaches a new file of zeros, or a given path. Returns a bench target."""
    devices = []

    def attach(*options, backing=None):
        if backing is None:
            (backing := tmp_path / f"disk{len(devices)}.img").write_bytes(bytes(LOOP_BYTES))
        try:
            command = ["losetup", "--find", "--show", *options, backing]
            devices.append(subprocess.check_output(command, text=True).strip())
        except (OSError, subprocess.CalledProcessError):
            missing("needs loop devices, and so root")
        return {"device": devices[-1], "serial": str(backing)}

    yield attach
    for device in reversed(devices):
        subprocess.run(["losetup", "--detach", device], check=True)


@pytest.fixture
def samples():
    """Other people's files, which cannot be kept in this repository."""
    if not os.environ.get("RIG_SAMPLES"):
        pytest.skip("set RIG_SAMPLES to a folder of real captures")
    return Path(os.environ["RIG_SAMPLES"])

"""A `Machine` on another computer, through the system's ssh. Nothing is installed there."""

import contextlib
import importlib.util
import shlex
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import IO, Any

from drivers.host.agent import READY
from drivers.host.clock import RemoteClock
from drivers.processes import close_worker
from drivers.rpc import Call, Channel, Proxy
from rig.errors import InstrumentError, RigError
from rig.models.bench import HostConfig

_SENT_MODULES = (
    "rig.errors",
    "drivers.processes",
    "drivers.rpc",
    "drivers.host.agent",
    "drivers.host.machine",
    "drivers.host.nvme_job",
    "drivers.engines.builtin_job",
    "drivers.engines.counter_job",
    "drivers.engines.integrity_job",
    "drivers.engines.tagged_blocks",
    "drivers.engines.ports",
    "drivers.engines.probe_job",
    "drivers.engines.replay_job",
)
# Its files stay in memory, where they cannot load the drive being measured.
_BOOTSTRAP = """
import json, os, shutil, sys, tempfile
if sys.version_info < (3, 8): sys.exit("its Python is older than 3.8")
home = tempfile.mkdtemp(prefix="powerrig-", dir="/dev/shm" if os.access("/dev/shm", 2) else None)
try:
    for name, text in json.loads(sys.stdin.buffer.readline()).items():
        os.makedirs(os.path.dirname(os.path.join(home, name)), exist_ok=True)
        with open(os.path.join(home, name), "w", encoding="utf-8") as file: file.write(text)
    os.chdir(home)
    sys.path.insert(0, home)
    os.environ["PYTHONPATH"] = tempfile.tempdir = home
    from drivers.host.agent import serve
    serve()
finally:
    shutil.rmtree(home)
"""
_SSH_OPTIONS = (
    "BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=4", "ServerAliveCountMax=3",
    "ControlPath=none", "ClearAllForwardings=yes",
)  # fmt: skip
_CONNECT_S, _ANSWER_S = 30, 120
_CLOCK_EVERY_S, _QUESTIONS = 2, 8


class SshMachine(Proxy):
    """Forwards `Machine`'s methods over ssh. It connects on first use, and again after a loss."""

    def __init__(self, config: HostConfig) -> None:
        self._config = config
        self._lock = threading.RLock()
        self._ssh: tuple[subprocess.Popen[bytes], IO[bytes]] | None = None
        self._clock = RemoteClock()
        self._closed = threading.Event()
        threading.Thread(target=self._poll_clock, name="host clock", daemon=True).start()

    def fresh_clock(self) -> RemoteClock:
        with self._lock:
            self._read_clock()
            return self._clock

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._disconnect()

    def _poll_clock(self) -> None:
        """Reads the remote clock regularly, which also tells the agent that we are alive."""
        while not self._closed.wait(_CLOCK_EVERY_S):
            with self._lock, contextlib.suppress(RigError):
                if self._ssh:
                    self._read_clock()

    def _read_clock(self) -> None:
        readings = [
            (time.monotonic_ns(), self.monotonic_ns(), time.monotonic_ns())
            for _ in range(_QUESTIONS)
        ]
        self._clock.note(*min(readings, key=lambda reading: reading[2] - reading[0]))

    def _ask(self, call: Call) -> Any:
        with self._lock:
            if self._ssh is None:
                self._connect()
            try:
                return self._channel.ask(call, _ANSWER_S)
            except OSError:
                raise InstrumentError(
                    f"The connection to {self._config.url} was lost ({self._disconnect()}). "
                    "That computer stops its I/O and restores its settings. Check its network."
                ) from None

    def _connect(self) -> None:
        errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            process = subprocess.Popen(
                _ssh_command(self._config),
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        except FileNotFoundError:
            errors.close()
            raise InstrumentError("`host` needs ssh. Install OpenSSH's client.") from None
        self._ssh, self._clock = (process, errors), RemoteClock()
        self._channel = Channel.to(process)
        deadline_s = time.monotonic() + _CONNECT_S
        try:
            self._channel.send(_sources())
            while self._channel.read_line(deadline_s) != READY:
                pass
        except OSError:
            raise InstrumentError(
                f"Cannot work on {self._config.url} ({self._disconnect()}). Check that "
                f"`ssh {self._config.url} {self._config.python} -V` runs with no question asked."
            ) from None
        self._read_clock()

    def _disconnect(self) -> str:
        """Returns the last thing that ssh or the agent complained of."""
        if self._ssh is None:
            return ""
        (process, errors), self._ssh = self._ssh, None
        close_worker(process, deadline_s=5)
        with errors:
            errors.seek(0)
            lines = errors.read().decode(errors="replace").strip().splitlines()
        return lines[-1].rstrip(".") if lines else "no answer"


def _ssh_command(config: HostConfig) -> list[str]:
    there = [*(["sudo", "-n"] if config.sudo else []), config.python, "-c", _BOOTSTRAP]
    return [
        *("ssh", "-T"),
        *(("-F", str(config.ssh_config)) if config.ssh_config else ()),
        *(f"-o{option}" for option in _SSH_OPTIONS),
        *("--", config.url, shlex.join(there)),
    ]


def _sources() -> dict[str, str]:
    """Returns the agent's files. Each `__init__` is empty, as the host lacks our libraries."""
    files: dict[str, str] = {}
    for module in _SENT_MODULES:
        spec = importlib.util.find_spec(module)
        assert spec and spec.origin
        path = Path(*module.split(".")).with_suffix(".py")
        files |= {str(folder / "__init__.py"): "" for folder in path.parents[:-1]}
        files[str(path)] = Path(spec.origin).read_text("utf-8")
    return files

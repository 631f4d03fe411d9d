"""Child processes that never outlive us. Run as a module, it is the tether for other programs.

It also runs at the far end of ssh, on Python 3.8.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import os
import resource
import signal
import subprocess
import sys
from typing import IO

_PR_SET_PDEATHSIG = 1
_GRACE_S = 5


def python_command(module: str, *arguments: str) -> list[str]:
    """Returns the command that runs a module. -P stops a user's folders from shadowing ours."""
    safe_path = ["-P"] if hasattr(sys.flags, "safe_path") else []
    return [sys.executable, *safe_path, "-m", module, *arguments]


class _NoPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("powerrig does not use pandas", name=name)


def tune_own_process() -> None:
    """Avoids slow exits and imports. Call it only in our own processes, never in a user's."""
    atexit.register(gc.freeze)  # or the exit walks every object first
    # Arrow imports pandas mid-capture if it is installed, and that stalls.
    sys.meta_path.insert(0, _NoPandas())


def raise_file_limit() -> None:
    """Raises the limit on open files, as each I/O thread has a socket or file of its own."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 16_384)), hard))


def close_worker(process: subprocess.Popen[bytes], deadline_s: float = 15) -> None:
    """Ends a worker by closing its stdin, and kills it if it misses the deadline."""
    assert process.stdin and process.stdout
    with contextlib.suppress(BrokenPipeError):
        process.stdin.close()
    _wait_or_kill(process, deadline_s)
    process.stdout.close()


def start_program(
    command: list[str], folder: str | None, output: IO[bytes], tethered: bool
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        python_command(__name__, str(os.getpid()), *command) if tethered else command,
        cwd=folder,
        env={**os.environ, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.STDOUT,
        start_new_session=True,  # Ctrl-C comes to us, and we stop things in order
    )


def stop_program(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    _wait_or_kill(process, _GRACE_S)


def _wait_or_kill(process: subprocess.Popen[bytes], deadline_s: float) -> None:
    try:
        process.wait(deadline_s)
    except subprocess.TimeoutExpired:
        process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):  # stuck in I/O on a dead drive
            process.wait(_GRACE_S)


def _tether(parent_pid: int, command: list[str]) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job would ignore it
    raise_file_limit()
    if os.getppid() == parent_pid:  # else the parent died before the tether held
        os.execv(command[0], command)


if __name__ == "__main__":
    _tether(int(sys.argv[1]), sys.argv[2:])

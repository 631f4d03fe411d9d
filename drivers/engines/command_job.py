"""Runs a bench file's command, and leaves none of its processes behind.

It also runs at the far end of ssh, so it needs only Python 3.8's own library.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_GRACE_S = 2
_TAIL_BYTES = 4096


def main() -> None:
    job = json.loads(Path("job.json").read_text())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)  # the tether's SIGKILL would spare the children
    libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)  # so that even a daemon stays ours to stop
    (reading, writing), tail = os.pipe(), bytearray()
    reader = threading.Thread(target=_keep_tail, args=(reading, tail), daemon=True)
    reader.start()
    folder, start_ns = job["folder"] or Path.home(), time.monotonic_ns()
    try:
        status = subprocess.Popen(job["words"], cwd=folder, stdout=writing, stderr=writing).wait()
        end_ns = time.monotonic_ns()
    except OSError as error:
        sys.exit(f"{error.filename or job['words'][0]}: {error.strerror}")
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _stop_children()
    os.close(writing)
    reader.join(_GRACE_S)
    output = tail.decode(errors="replace")
    result = {"status": status, "window_ns": [start_ns, end_ns], "output": output}
    Path("result.json").write_text(json.dumps(result))


def _keep_tail(pipe: int, tail: bytearray) -> None:
    """Keeps the end of the command's output in memory, where it cannot load the drive."""
    while chunk := os.read(pipe, 65536):
        tail[:] = (tail + chunk)[-_TAIL_BYTES:]


def _stop_children() -> None:
    """Stops every descendant. Orphans become our children, and are then stopped too."""
    kill_from_s = time.monotonic() + _GRACE_S
    asked: set[int] = set()
    with contextlib.suppress(ChildProcessError):  # none is left
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            is_late = time.monotonic() > kill_from_s
            for child in _children() - (set() if is_late else asked):
                asked.add(child)
                with contextlib.suppress(OSError):
                    os.kill(child, signal.SIGKILL if is_late else signal.SIGTERM)
            time.sleep(0.01)


def _children() -> set[int]:
    children = set()
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.add(int(stat.parent.name))
    return children


if __name__ == "__main__":
    main()

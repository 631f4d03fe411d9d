"""A `Machine` with its clock, and running programs on it."""

import contextlib
import errno
import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from drivers.host.clock import RemoteClock
from drivers.host.machine import Machine
from rig.errors import DriveError, RigError, WorkloadError
from rig.protocols import Checkpoint, Host

JOB_FILE, RESULT_FILE = "job.json", "result.json"

_POLL_S = 0.05


@dataclass(frozen=True)
class Computer:
    machine: Machine = field(default_factory=Machine)
    clock: Callable[[], RemoteClock] | None = None  # None for this computer

    def our_times(self, times_ns: list[int]) -> tuple[list[int], float]:
        """Converts this computer's times to our clock, with the largest uncertainty in seconds."""
        if self.clock is None:
            return times_ns, 0
        ours_ns, doubts_s = zip(*map(self.clock().ours, times_ns), strict=True)
        return list(ours_ns), max(doubts_s)

    @contextlib.contextmanager
    def job_folder(self, files: dict[str, str], links: dict[str, str]) -> Iterator[str]:
        folder = self.machine.new_folder(files, links)
        with released(lambda: self.machine.remove_folder(folder)):
            yield folder

    def run_job(
        self, module: str, job: object, deadline_s: float, checkpoint: Checkpoint, name: str
    ) -> Any:
        """Runs one of our job modules in a process of its own, and returns its result."""
        with self.job_folder({JOB_FILE: json.dumps(job)}, {}) as folder:
            command = self.machine.python_command(module)
            status, output = run_program(self.machine, command, deadline_s, checkpoint, folder)
            if status != 0:
                stopped = "it ran far over its time" if status is None else f"exit status {status}"
                raise (DriveError if os.strerror(errno.EIO) in output else WorkloadError)(
                    f"{name} failed ({(output.splitlines() or [stopped])[-1]}). "
                    "Check the drive, and that it takes direct I/O of this size."
                )
            return json.loads(self.machine.read_folder(folder, RESULT_FILE)[RESULT_FILE])


@contextlib.contextmanager
def released(release: Callable[[], object]) -> Iterator[None]:
    """Like `finally`, but a failure to release never hides the first error, which is the cause."""
    try:
        yield
    except BaseException:
        with contextlib.suppress(RigError, OSError):
            release()
        raise
    release()


def run_program(
    host: Host,
    command: list[str],
    deadline_s: float,
    checkpoint: Checkpoint = lambda: None,
    folder: str | None = None,
) -> tuple[int | None, str]:
    """Returns the exit status (None if it overran) and output. With `folder`, it dies with us."""
    program, output = host.start(command, folder, folder is not None), []
    started_s = time.monotonic()
    end_s = started_s + deadline_s
    with released(lambda: output.append(host.finish(program))):
        while (status := host.exit_status(program)) is None and time.monotonic() < end_s:
            checkpoint()
            time.sleep(min(0.003 + (time.monotonic() - started_s) / 40, _POLL_S))
    return status, output[0]

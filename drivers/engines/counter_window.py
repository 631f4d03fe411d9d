"""A one-thread job's edges from the kernel's counters, where they are sharper than fio's own."""

import contextlib
import json
import time
from collections.abc import Iterator
from typing import NamedTuple

from drivers.engines import counter_job
from drivers.engines.fio_window import ThreadTimeline
from drivers.host.computer import JOB_FILE, RESULT_FILE, Computer, released
from rig.models.actions import Workload
from rig.protocols import Checkpoint, IoTarget

_SECTOR_BYTES = 512
_START_DEADLINE_S = 10


class Edges(NamedTuple):
    start_ms: float
    end_ms: float
    uncertainty_ms: float


class Change(NamedTuple):
    after_ns: int
    by_ns: int
    sectors: int
    busy: bool


class CounterWatch:
    def __init__(self, computer: Computer, workload: Workload, target: IoTarget) -> None:
        self._computer, self._workload = computer, workload
        # Other windows do not run from one I/O to another, so the counters cannot show them.
        is_plain = workload.threads == 1 and not (workload.rate or workload.is_one_pass)
        self._counters = target.counters if is_plain else None
        self._changes: list[Change] = []

    @contextlib.contextmanager
    def watching(self, checkpoint: Checkpoint) -> Iterator[None]:
        if self._counters is None:
            yield
            return
        machine, workload = self._computer.machine, self._workload
        job = {"counters": self._counters} | workload.model_dump(
            include={"ramp_s", "duration_s"}, by_alias=False
        )
        with self._computer.job_folder({JOB_FILE: json.dumps(job)}, {}) as folder:
            program = machine.start(machine.python_command(counter_job.__name__), folder, True)
            with released(lambda: machine.finish(program)):
                deadline_s = time.monotonic() + _START_DEADLINE_S
                while not machine.status(f"{folder}/ready") and time.monotonic() < deadline_s:
                    checkpoint()
                    time.sleep(0.01)
                yield
            rows = machine.read_folder(folder, RESULT_FILE).get(RESULT_FILE, "[]")
        with contextlib.suppress(ValueError):  # fio's own edges then stand
            self._changes = [Change(*row) for row in json.loads(rows)]

    def edges(self, thread: ThreadTimeline, io_bytes: int) -> Edges | None:
        return sharper_edges(self._changes, thread, io_bytes, ramped=self._workload.ramp_s > 0)


def sharper_edges(
    changes: list[Change], thread: ThreadTimeline, io_bytes: int, ramped: bool
) -> Edges | None:
    """Returns the counters' edges, or None if they disagree with fio, as other I/O can cause."""
    # udev reads a disk again just after a writer closes it.
    latest_ns = (thread.end_ms + thread.uncertainty_ms) * 1e6
    changes = [change for change in changes if change.after_ns < latest_ns]
    if len(changes) < 2:
        return None
    last, first = changes[-1], changes[1]
    before_sectors = last.sectors - io_bytes // _SECTOR_BYTES
    if ramped:  # the window opens at the ramp's last completion
        first = next(change for change in changes if change.sectors >= before_sectors)
    elif before_sectors != changes[0].sectors:
        return None
    edges_ms = [(change.after_ns + change.by_ns) / 2e6 for change in (first, last)]
    doubt_ms = max(change.by_ns - change.after_ns for change in (first, last)) / 2e6
    apart_ms = max(abs(edges_ms[0] - thread.start_ms), abs(edges_ms[1] - thread.end_ms))
    if doubt_ms >= thread.uncertainty_ms or apart_ms > thread.uncertainty_ms + doubt_ms:
        return None
    return Edges(edges_ms[0], edges_ms[1], doubt_ms)

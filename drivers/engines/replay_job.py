"""A replay's process. fio logs times in whole ms, which cannot give the drive's busy time.

It also runs at the far end of ssh, on Python 3.8.
"""

from __future__ import annotations

import base64
import itertools
import json
import mmap
import threading
import time
from array import array
from pathlib import Path
from typing import Any

from drivers.engines.builtin_job import DataPool, Tally, run_and_report
from drivers.engines.ports import open_port

READ, WRITE, FLUSH = range(3)
COLUMNS = "time_ns", "operation", "offset", "size"

_LEAD_NS = 50_000_000  # for the threads to get going
_LATE_NS = 10_000_000


class Replayers:
    edge_doubt_ns = 0

    def __init__(self, job: dict[str, Any]) -> None:
        self._job = job
        self._due_ns, self._operations, self._offsets, self._sizes = (
            array("q", base64.b64decode(job[column])) for column in COLUMNS
        )
        self._issued_ns, self._done_ns = array("q", self._due_ns), array("q", self._due_ns)
        self._largest_bytes = max(self._sizes)
        self._pool = DataPool(self._largest_bytes)
        self._positions = itertools.count()
        self._ready = threading.Barrier(job["queue_depth"], self._begin)
        self._zero_ns = self.start_ns = self.end_ns = 0
        self.tallies = [(Tally(), Tally())]
        self.error: str | None = None

    def run(self) -> dict[str, int]:
        threads = [threading.Thread(target=self._work) for _ in range(self._job["queue_depth"])]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.start_ns, self.end_ns = min(self._issued_ns), max(self._done_ns)
        busy_ns = busy_until_ns = late = 0
        for at in sorted(range(len(self._issued_ns)), key=self._issued_ns.__getitem__):
            issued_ns, done_ns = self._issued_ns[at], self._done_ns[at]
            # An I/O counts as late only if the drive was idle, so that the delay was ours.
            if issued_ns - max(self._zero_ns + self._due_ns[at], busy_until_ns) > _LATE_NS:
                late += 1
            busy_ns += max(done_ns - max(issued_ns, busy_until_ns), 0)
            busy_until_ns = max(busy_until_ns, done_ns)
            if (operation := self._operations[at]) != FLUSH:
                interval = (done_ns - self.start_ns) // self._job["interval_ns"]
                self.tallies[0][operation].add(interval, done_ns - issued_ns, self._sizes[at])
        return {"busy_ns": busy_ns, "late": late}

    def _begin(self) -> None:
        self._zero_ns = time.monotonic_ns() + _LEAD_NS

    def _work(self) -> None:
        try:
            port = open_port(self._job["kind"], self._job["path"], self._job["writes"])
            read_buffer = memoryview(mmap.mmap(-1, self._largest_bytes))
            self._ready.wait()
            while self.error is None and (at := next(self._positions)) < len(self._due_ns):
                operation, size = self._operations[at], self._sizes[at]
                buffer = self._pool.take(size) if operation == WRITE else read_buffer[:size]
                if (wait_ns := self._zero_ns + self._due_ns[at] - time.monotonic_ns()) > 0:
                    time.sleep(wait_ns / 1e9)
                self._issued_ns[at] = time.monotonic_ns()
                if operation == FLUSH:
                    port.flush()
                else:
                    port.transfer(operation == WRITE, self._offsets[at], buffer)
                self._done_ns[at] = time.monotonic_ns()
        except Exception as error:
            self.error = self.error or getattr(error, "strerror", None) or repr(error)
            self._ready.abort()


if __name__ == "__main__":
    run_and_report(Replayers(json.loads(Path("job.json").read_text())))

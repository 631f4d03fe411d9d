"""The built-in engine's process: one thread per outstanding I/O. Reads and writes JSON files.

It also runs at the far end of ssh, on Python 3.8.
"""

from __future__ import annotations

import itertools
import json
import math
import mmap
import os
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from drivers.engines.ports import open_port

_PAGE_BYTES = 4096
_POOL_BYTES = 8 * 1024**2


@dataclass(frozen=True)
class Job:
    kind: str
    path: str
    sequential: bool
    block_bytes: int
    region_bytes: int
    read_share: float
    threads: int
    queue_depth: int
    rate_iops: float | None
    ramp_ns: int
    duration_ns: int  # 0 for one pass
    interval_ns: int
    zero_share: float


@dataclass
class Tally:
    """The counts and latencies of one worker's reads, or of its writes."""

    ios_by_interval: Counter[int] = field(default_factory=Counter)
    counts_by_ns: Counter[int] = field(default_factory=Counter)
    sum_ns: int = 0
    max_ns: int = 0
    moved_bytes: int = 0

    def add(self, interval: int, latency_ns: int, size_bytes: int) -> None:
        self.moved_bytes += size_bytes
        self.ios_by_interval[interval] += 1
        # Eight significant bits keep the histogram small, and percentiles within 0.4%.
        dropped = max(latency_ns.bit_length() - 8, 0)
        self.counts_by_ns[(latency_ns >> dropped << dropped) + (1 << dropped >> 1)] += 1
        self.sum_ns += latency_ns
        self.max_ns = max(self.max_ns, latency_ns)


class DataPool:
    """Random data, aligned as O_DIRECT needs. Each write takes a random stretch of it."""

    def __init__(self, largest_bytes: int, zero_share: float = 0) -> None:
        pages = (_POOL_BYTES + largest_bytes) // _PAGE_BYTES + 1
        zeros = bytes(round(_PAGE_BYTES * zero_share))
        self._data = memoryview(mmap.mmap(-1, pages * _PAGE_BYTES))
        self._data[:] = b"".join(os.urandom(_PAGE_BYTES - len(zeros)) + zeros for _ in range(pages))

    def take(self, size_bytes: int) -> memoryview:
        at = random.randrange(0, _POOL_BYTES, _PAGE_BYTES)
        return self._data[at : at + size_bytes]


def shuffled(position: int, count: int, key: int) -> int:
    """Returns the block at `position` in a random order of `count` blocks, without a table."""
    bits = max((count - 1).bit_length(), 2)
    while True:
        for factor in (key | 1, 0x9E3779B97F4A7C15, key >> 20 | 1):
            position = (position * factor + key) % (1 << bits)
            position ^= position >> bits // 2
        if position < count:
            return position


class Workers:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._count = job.threads * job.queue_depth
        self._ready = threading.Barrier(self._count)
        self._started = itertools.count(1)
        self._pool = DataPool(job.block_bytes, job.zero_share)
        self._key = random.getrandbits(64)
        self._last_done_ns = [0] * self._count
        self.tallies = [(Tally(), Tally()) for _ in range(self._count)]
        self.error: str | None = None
        # The window opens once the last worker is under way and the ramp is over.
        self.start_ns: float = math.inf
        self.end_ns: float = math.inf
        self.edge_doubt_ns = 0.0

    def run(self) -> None:
        cursors = [itertools.count() for _ in range(self._job.threads)]
        threads = [
            threading.Thread(
                target=self._work_or_fail, args=(number, cursors[number % len(cursors)])
            )
            for number in range(self._count)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        if not self._job.duration_ns:
            self.end_ns = max(self._last_done_ns)

    def _work_or_fail(self, number: int, cursor: Iterator[int]) -> None:
        try:
            self._work(number, cursor)
        except Exception as error:
            self.error = self.error or getattr(error, "strerror", None) or repr(error)
            self._ready.abort()

    def _work(self, number: int, cursor: Iterator[int]) -> None:
        job, size, dice = self._job, self._job.block_bytes, random.Random()
        port = open_port(job.kind, job.path, writes=job.read_share < 1)
        read_buffer = memoryview(mmap.mmap(-1, size))
        blocks = job.region_bytes // size
        base = number % job.threads * job.region_bytes if job.sequential else 0
        pace_ns = 1e9 * self._count / job.rate_iops if job.rate_iops else 0
        self._ready.wait()
        due_ns = time.monotonic_ns() + pace_ns * number / self._count
        if not job.duration_ns:  # all of a pass counts
            self.start_ns = min(self.start_ns, time.monotonic_ns())
        elif next(self._started) == self._count:
            self.start_ns = time.monotonic_ns() + job.ramp_ns
            self.end_ns = self.start_ns + job.duration_ns
        first_ns, fastest_ns = 0.0, math.inf
        last_issued_ns = done_ns = time.monotonic_ns()
        while self.error is None:
            if pace_ns:
                time.sleep(max(min(due_ns, self.end_ns) - time.monotonic_ns(), 0) / 1e9)
                due_ns += pace_ns
            is_write = dice.random() >= job.read_share
            if job.duration_ns:
                block = next(cursor) % blocks if job.sequential else dice.randrange(blocks)
            elif (block := next(cursor)) >= blocks:
                break
            elif not job.sequential:
                block = shuffled(block, blocks, self._key)
            buffer = self._pool.take(size) if is_write else read_buffer
            issued_ns = time.monotonic_ns()
            if issued_ns >= self.end_ns:
                break
            port.transfer(is_write, base + block * size, buffer)
            done_ns = self._last_done_ns[number] = time.monotonic_ns()
            if self._count == 1:  # nothing else runs, so the window can take in its last I/O
                self.end_ns = max(self.end_ns, done_ns)
                fastest_ns = min(fastest_ns, done_ns - issued_ns)
                if not first_ns and done_ns > self.start_ns:
                    ramp_done_ns = last_issued_ns + fastest_ns  # at the earliest
                    first_ns = done_ns - min(ramp_done_ns, self.start_ns)
                last_issued_ns = issued_ns
            if self.start_ns < done_ns <= self.end_ns:
                interval = int((done_ns - self.start_ns) // job.interval_ns)
                self.tallies[number][is_write].add(interval, done_ns - issued_ns, size)
        if self._count == 1:
            # What an edge's I/O took over the fastest one may have been spent waiting for a core.
            last_ns = (done_ns if pace_ns or not job.duration_ns else self.end_ns) - last_issued_ns
            self.edge_doubt_ns = max(max(first_ns, last_ns) - fastest_ns, 0)


def run_and_report(workers: Any) -> None:
    started_s, cpu_before_s = time.monotonic(), time.process_time()
    extra = workers.run() or {}
    cpu_share = (time.process_time() - cpu_before_s) / (time.monotonic() - started_s)
    if workers.error:
        sys.exit(workers.error)
    tallies = [[vars(tally) for tally in pair] for pair in workers.tallies]
    result = {"start_ns": workers.start_ns, "end_ns": workers.end_ns, "tallies": tallies}
    result.update(extra, cpu_share=cpu_share, edge_doubt_ns=workers.edge_doubt_ns)
    Path("result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    run_and_report(Workers(Job(**json.loads(Path("job.json").read_text()))))

"""Writes tagged blocks until it is told to stop, and keeps the record. A second job reads back.

Its parent and it tell each other things by making empty files. It also runs at the far end of
ssh, on Python 3.8.
"""

from __future__ import annotations

import json
import mmap
import os
import random
import sys
import threading
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from drivers.engines.ports import FilePort, NbdPort, open_port
from drivers.engines.tagged_blocks import History, damage_in, tagged

WRITING, DISTRUST_FLUSHES, STOP, RECORD = "writing", "distrust-flushes", "stop", "record.json"

_CHUNK_BYTES, _POLL_S, _EXAMPLES = 256 * 1024, 0.005, 5
_MOST_UNREADABLE = 100  # each can take the kernel's whole timeout


class Writers:
    """Each thread has blocks of its own, so the order of a block's writes is certain."""

    def __init__(self, job: dict[str, Any]) -> None:
        self._job, self.lock = job, threading.Lock()
        self.histories: dict[int, History] = {}
        self._unflushed: dict[int, int] = {}  # each block's last acknowledged write
        self.issued = self.acknowledged = self.flushes = 0
        self.trusts_flushes, self.must_stop = True, False
        self.error: str | None = None
        self.answered_s = time.monotonic()
        self.threads = [
            threading.Thread(target=self._work, args=(number,), daemon=True)
            for number in range(job["queue_depth"])
        ]

    def _work(self, thread: int) -> None:
        job, size_bytes = self._job, self._job["block_bytes"]
        dice, buffer = random.Random(f"{job['seed']} {thread}"), _buffer(size_bytes)
        blocks = range(thread, job["span_bytes"] // size_bytes, len(self.threads))
        try:
            port = open_port(job["kind"], job["path"], writes=True)
            while not (self.must_stop or self.error):
                block = dice.choice(blocks)
                with self.lock:
                    self.issued = number = self.issued + 1
                    self._change(block, issued=number)
                buffer[:] = tagged(job["key"], block * size_bytes, size_bytes, number)
                port.transfer(True, block * size_bytes, buffer)
                self._acknowledge(block, number)
                if number % job["flush_every"] == 0:
                    self._flush(port)
        except OSError as error:
            self.error = error.strerror

    def _acknowledge(self, block: int, number: int) -> None:
        with self.lock:
            self.acknowledged, self.answered_s = self.acknowledged + 1, time.monotonic()
            self._change(block, acknowledged=number)
            if self._job["volatile_cache"]:
                self._unflushed[block] = number
            else:
                self._change(block, flushed=number)

    def _flush(self, port: FilePort | NbdPort) -> None:
        """A flush covers only the writes that were acknowledged before it was sent."""
        with self.lock:
            covered, self._unflushed = self._unflushed, {}
        port.flush()
        with self.lock:
            self.flushes += self.trusts_flushes
            for block, number in covered.items() if self.trusts_flushes else ():
                self._change(block, flushed=max(number, self.histories[block].flushed))

    def _change(self, block: int, **numbers: int) -> None:
        self.histories[block] = self.histories.get(block, History())._replace(**numbers)


def _buffer(size_bytes: int) -> memoryview:
    return memoryview(mmap.mmap(-1, size_bytes))  # aligned, as O_DIRECT needs


def _chunks(job: dict[str, Any]) -> Iterator[tuple[int, memoryview]]:
    size_bytes = max(_CHUNK_BYTES // job["block_bytes"], 1) * job["block_bytes"]
    buffer = _buffer(size_bytes)
    for offset in range(0, job["span_bytes"], size_bytes):
        yield offset, buffer[: job["span_bytes"] - offset]


def _lay_out(job: dict[str, Any]) -> list[int]:
    """Gives every block its write 0, and returns the checksum of what each held before."""
    port, size_bytes, before = open_port(job["kind"], job["path"], True), job["block_bytes"], []
    for offset, buffer in _chunks(job):
        try:
            port.transfer(False, offset, buffer)
        except OSError:  # an earlier cut may have left it unreadable
            buffer[:] = os.urandom(len(buffer))
        before += [zlib.crc32(buffer[at:][:size_bytes]) for at in range(0, len(buffer), size_bytes)]
        buffer[:] = tagged(job["key"], offset, len(buffer), 0)
        port.transfer(True, offset, buffer)
    port.flush()
    return before


def _write(job: dict[str, Any]) -> None:
    before, writers = _lay_out(job), Writers(job)
    for thread in writers.threads:
        thread.start()
    while not (writers.acknowledged or writers.error):
        time.sleep(_POLL_S)
    Path(WRITING).touch()
    while not Path(STOP).exists():
        if writers.trusts_flushes and Path(DISTRUST_FLUSHES).exists():
            writers.trusts_flushes = False
            Path(DISTRUST_FLUSHES).unlink()
        time.sleep(_POLL_S)
    writers.must_stop, quiet_s = True, time.monotonic() - writers.answered_s
    end_s = time.monotonic() + job["patience_s"]
    for thread in writers.threads:
        thread.join(max(end_s - time.monotonic(), 0))
    with writers.lock:
        record = {
            "acknowledged": writers.acknowledged,
            "flushes": writers.flushes,
            "in_flight": writers.issued - writers.acknowledged,
            "quiet_s": quiet_s,
            "was_upset": bool(writers.error) or any(it.is_alive() for it in writers.threads),
            "expected": {"before": before, "histories": writers.histories},
        }
        Path("record.part").write_text(json.dumps(record))
    Path("record.part").rename(RECORD)


def _blocks(job: dict[str, Any]) -> Iterator[bytes | None]:
    """Yields None for a block that cannot be read."""
    port, size_bytes, unreadable = open_port(job["kind"], job["path"], False), job["block_bytes"], 0
    for offset, buffer in _chunks(job):
        places = range(0, len(buffer), size_bytes)
        try:
            port.transfer(False, offset, buffer)
        except OSError:
            for at in places:
                try:
                    port.transfer(False, offset + at, buffer[:size_bytes])
                except OSError:
                    if (unreadable := unreadable + 1) > _MOST_UNREADABLE:
                        raise
                    yield None
                else:
                    yield bytes(buffer[:size_bytes])
        else:
            yield from (bytes(buffer[at:][:size_bytes]) for at in places)


def _read_back(job: dict[str, Any]) -> None:
    counts: Counter[str] = Counter()
    examples, expected = [], job["expected"]
    for number, block in enumerate(_blocks(job)):
        offset, history = (
            number * job["block_bytes"],
            History(*expected["histories"].get(str(number), ())),
        )
        damage, found = (
            ("corrupt", [])
            if block is None
            else damage_in(block, job["key"], offset, history, expected["before"][number])
        )
        if damage:
            counts[damage] += 1
        if damage and counts[damage] <= _EXAMPLES:
            example = {
                "offset_bytes": offset,
                "damage": damage,
                "found": list(dict.fromkeys(found)),
            }
            examples.append({**example, **history._asdict()})
    Path("result.json").write_text(json.dumps({"blocks": counts, "examples": examples}))


def main() -> None:
    job = json.loads(Path("job.json").read_text())
    try:
        (_read_back if "expected" in job else _write)(job)
    except OSError as error:
        sys.exit(error.strerror)


if __name__ == "__main__":
    main()

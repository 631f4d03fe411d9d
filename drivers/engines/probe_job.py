"""A few exact I/Os: timed ones after gaps, or marks that an erase must remove.

It also runs at the far end of ssh, on Python 3.8.
"""

from __future__ import annotations

import json
import mmap
import os
import random
import sys
import time
from pathlib import Path
from typing import Any

from drivers.engines.ports import open_port

_MARKS = 16


def _timed_ios(job: dict[str, Any], buffer: memoryview, blocks: int) -> list[list[int]]:
    port = open_port(job["kind"], job["path"], job["write"])
    times_ns = []
    for _ in range(job["count"]):
        offset = random.randrange(blocks) * len(buffer)
        if job["write"]:
            buffer[:] = os.urandom(len(buffer))
        time.sleep(job["gap_s"])
        issued_ns = time.monotonic_ns()
        port.transfer(job["write"], offset, buffer)
        times_ns.append([issued_ns, time.monotonic_ns()])
    time.sleep(job["gap_s"])  # keeps closing the drive out of the last I/O's power
    return times_ns


def _marks(job: dict[str, Any], buffer: memoryview, blocks: int) -> int:
    """Writes the seed's random blocks if asked, and returns how many are on the drive."""
    port = open_port(job["kind"], job["path"], job["write"])
    dice, found = random.Random(job["seed"]), 0
    for number in range(_MARKS):
        offset = (blocks - 1) * number // (_MARKS - 1) * len(buffer)
        mark = dice.getrandbits(8 * len(buffer)).to_bytes(len(buffer), "big")
        if job["write"]:
            buffer[:] = mark
            port.transfer(True, offset, buffer)
        port.transfer(False, offset, buffer)
        if buffer == mark:
            found += 1
    return found


def main() -> None:
    job = json.loads(Path("job.json").read_text())
    buffer = memoryview(mmap.mmap(-1, job["block_bytes"]))  # aligned, as O_DIRECT needs
    action = _marks if "seed" in job else _timed_ios
    try:
        result = action(job, buffer, job["capacity_bytes"] // len(buffer))
    except OSError as error:
        sys.exit(error.strerror)
    Path("result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()

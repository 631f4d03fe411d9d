"""Polls a disk's counters around a job's edges, until stopped. Polling sends the disk no I/O.

It also runs at the far end of ssh, on Python 3.8.
"""

from __future__ import annotations

import json
import os
import signal
import time
from pathlib import Path

_FAST_S, _SLOW_S = 0.0001, 0.5
_MARGIN_S = 0.05
_LATE_RAMP_S = 1.2  # some versions of fio look for its end only once a second
_MOST_ROWS = 100_000


def main() -> None:
    job = json.loads(Path("job.json").read_text())
    ramp_s, end_s = job["ramp_s"], job["ramp_s"] + job["duration_s"]
    stopped: list[bool] = []
    signal.signal(signal.SIGTERM, lambda *_: stopped.append(True))
    descriptor = os.open(job["counters"], os.O_RDONLY)
    rows: list[tuple[int, int, int, bool]] = []  # a change lies between its two times
    before_ns, first_ns = time.monotonic_ns(), 0
    while not stopped and len(rows) < _MOST_ROWS:
        asked_ns = time.monotonic_ns()
        fields = os.pread(descriptor, 512, 0).split()
        sectors = int(fields[2]) + int(fields[6])
        if not rows or sectors != rows[-1][2] or not first_ns:
            busy = int(fields[8]) > 0
            if not rows:
                Path("ready").touch()
            elif not first_ns and (busy or sectors != rows[0][2]):
                first_ns = asked_ns
            if first_ns or not rows:
                rows.append((before_ns, time.monotonic_ns(), sectors, busy))
        before_ns = asked_ns
        into_s = (asked_ns - first_ns) / 1e9 if first_ns else 0
        near_ramp = ramp_s and -_MARGIN_S < into_s - ramp_s < _LATE_RAMP_S
        # Fast polling costs a tenth of a core, so the middle of the job is left in peace.
        if not first_ns or near_ramp or into_s > end_s - _MARGIN_S:
            time.sleep(_FAST_S)
        else:
            due_s = (ramp_s if into_s < ramp_s else end_s) - _MARGIN_S
            time.sleep(min(max(due_s - into_s, _FAST_S), _SLOW_S))
    Path("result.json").write_text(json.dumps(rows))


if __name__ == "__main__":
    main()

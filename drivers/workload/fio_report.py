"""Reading fio's JSON, which comes mixed with other text and can report a failure as a result."""

import errno
import json
import os
import re
from collections import Counter
from typing import Any

from drivers.workload.figures import Latencies
from rig.errors import DriveError, WorkloadError

_MEDIA_ERRORS = {errno.EIO, errno.ENODATA, errno.EILSEQ}
_NOISE = re.compile(r"fio: connected to NBD server|note: |Starting \d+")


def split_output(output: str) -> tuple[dict[str, Any] | None, list[str]]:
    """The last JSON document, and the other lines."""
    decoder = json.JSONDecoder(strict=False)
    report, other, at = None, "", 0
    for opening in re.finditer(r"^\{", output, re.MULTILINE):
        if opening.start() >= at:
            try:
                report, end = decoder.raw_decode(output, opening.start())
            except ValueError:
                continue
            other += output[at : opening.start()]
            at = end
    lines = (line.strip() for line in (other + output[at:]).splitlines())
    return report, [line for line in lines if line and not _NOISE.match(line)]


def finished_jobs(
    status: int, output: str, threads: int, duration_s: float
) -> list[dict[str, Any]]:
    """Each thread's report. Raises unless every thread ran its whole time without an error."""
    report, messages = split_output(output)
    jobs = report.get("jobs", []) if report else []
    errors = [job["error"] for job in jobs if job["error"]]
    if status < 0 or status == 128 or any("terminating on signal" in line for line in messages):
        raise WorkloadError("fio was stopped by a signal, so it has no result. Run the step again.")
    if errors or status or len(jobs) != threads:
        cause = os.strerror(errors[0]) if errors else f"exit status {status}"
        said = f": {messages[0][:200]}" if messages else ""
        raise (DriveError if _MEDIA_ERRORS & {*errors} else WorkloadError)(
            f"fio failed ({cause}){said}. "
            "Check the drive, and that it takes direct I/O of this size."
        )
    if min(map(runtime_ms, jobs)) < duration_s * 1000 - 5:
        raise WorkloadError(
            "A fio thread ended early or completed no I/O, so there is no result. "
            "Lengthen `duration`, or use fewer threads."
        )
    return list(jobs)


def runtime_ms(job: dict[str, Any]) -> int:
    return int(max(job["read"]["runtime"], job["write"]["runtime"]))


def latencies(job: dict[str, Any], direction: str) -> Latencies:
    total = job[direction]["lat_ns"]
    counts = Counter({int(value_ns): count for value_ns, count in total.get("bins", {}).items()})
    return Latencies(counts, total["mean"] * counts.total(), total["max"])

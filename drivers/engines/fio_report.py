"""Reading fio's JSON, which can report a failure as a result."""

import errno
import os
from collections import Counter
from typing import Any

from drivers.engines.figures import Latencies
from drivers.engines.fio_job import LEAD_IN
from rig.errors import DriveError, WorkloadError
from rig.fio_output import split_output, was_signalled

_MEDIA_ERRORS = {errno.EIO, errno.ENODATA, errno.EILSEQ}


def finished_jobs(
    status: int, output: str, threads: int, duration_s: float
) -> list[dict[str, Any]]:
    """Each thread's report. Raises unless every thread ran its whole time without an error."""
    report, messages = split_output(output)
    jobs = report.get("jobs", []) if report else []
    errors = [job["error"] for job in jobs if job["error"]]
    jobs = [job for job in jobs if job["jobname"] != LEAD_IN]
    if status < 0 or status == 128 or was_signalled(messages):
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

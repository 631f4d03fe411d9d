"""A small threaded `Engine` for machines without fio."""

import json
import tempfile
from collections import Counter
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from drivers.processes import python_command, run_tethered
from drivers.workload import builtin_job
from drivers.workload.figures import Direction, Latencies, io_figures, series_points
from rig.errors import Refused, WorkloadError
from rig.models.run import EngineInfo
from rig.models.sequence import Workload
from rig.protocols import Checkpoint, IoResult, IoTarget

_MAX_WORKERS = 1024
_OVERDUE_S = 60
_CALL_OVERHEAD_S = 0.0005  # between reading the clock and the I/O reaching the drive
_BUSY_CPU_SHARE = 0.7  # Python's threads share one core


class BuiltinEngine:
    def check(self, workload: Workload, target: IoTarget) -> None:
        if workload.io_engine not in (None, "psync"):
            raise Refused(
                f"Only fio has `{workload.io_engine}`. Install fio, or remove `io_engine`."
            )
        if workload.threads * workload.queue_depth > _MAX_WORKERS:
            raise Refused(
                f"The built-in engine keeps at most {_MAX_WORKERS} I/Os under way. "
                "Lower `threads` or `queue_depth`, or use fio."
            )

    def run(self, workload: Workload, target: IoTarget, checkpoint: Checkpoint) -> IoResult:
        job = builtin_job.Job(
            kind=target.kind,
            path=str(target.path.absolute()),
            sequential=workload.pattern == "sequential",
            block_bytes=workload.block_bytes,
            region_bytes=workload.region_bytes(target.capacity_bytes),
            read_share=workload.read_percent / 100,
            threads=workload.threads,
            queue_depth=workload.queue_depth,
            rate_iops=workload.rate_iops,
            ramp_ns=round(workload.ramp_s * 1e9),
            duration_ns=round(workload.duration_s * 1e9),
            series_points=series_points(workload.duration_s),
        )
        result = _run_job(job, workload.ramp_s + workload.duration_s + _OVERDUE_S, checkpoint)
        read, write = (_direction(tallies, job) for tallies in zip(*result["tallies"], strict=True))
        engine = EngineInfo(name="builtin", version=version("powerrig"), io_engine="threads")
        window_s = (result["end_ns"] - result["start_ns"]) / 1e9
        io = io_figures(read, write, window_s, workload.block_bytes, engine)
        warnings = []
        if result["cpu_share"] > _BUSY_CPU_SHARE:
            warnings.append(
                f"The built-in engine used {result['cpu_share']:.0%} of a core, so it may be the "
                "limit rather than the drive. Use fio."
            )
        return IoResult(
            start_ns=result["start_ns"],
            end_ns=result["end_ns"],
            uncertainty_s=_CALL_OVERHEAD_S + result["edge_doubt_ns"] / 1e9,
            method="built-in engine's timestamps",
            io=io,
            warnings=warnings,
        )


def _run_job(job: builtin_job.Job, deadline_s: float, checkpoint: Checkpoint) -> Any:
    """In a process of its own, so that our other work cannot slow the I/O."""
    with tempfile.TemporaryDirectory(prefix="powerrig-io-") as name:
        folder = Path(name)
        (folder / builtin_job.JOB_FILE).write_text(json.dumps(asdict(job)))
        command = python_command(builtin_job.__name__)
        status, output = run_tethered(command, folder, deadline_s, checkpoint)
        if status != 0:
            stopped = f"it ran {_OVERDUE_S} s over" if status is None else f"exit status {status}"
            raise WorkloadError(
                f"The built-in engine failed ({(output.splitlines() or [stopped])[-1]}). "
                "Check the drive, and that it takes direct I/O of this size."
            )
        return json.loads((folder / builtin_job.RESULT_FILE).read_text())


def _direction(tallies: tuple[dict[str, Any], ...], job: builtin_job.Job) -> Direction:
    direction = Direction([0] * job.series_points, Latencies())
    for tally in tallies:
        for interval, ios in tally["ios_by_interval"].items():
            direction.ios_by_interval[int(interval)] += ios
        counts = Counter({int(value_ns): n for value_ns, n in tally["counts_by_ns"].items()})
        direction.latencies += Latencies(counts, tally["sum_ns"], tally["max_ns"])
    return direction

"""A small threaded `Engine` for machines without fio."""

from collections import Counter
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from drivers.host.computer import Computer
from drivers.workload import builtin_job
from drivers.workload.figures import Direction, Latencies, io_figures, series_points
from drivers.workload.host_time import on_our_clock
from rig.errors import Refused
from rig.models.actions import Workload
from rig.models.run import EngineInfo
from rig.protocols import Checkpoint, IoResult, IoTarget

_MAX_WORKERS = 1024
_OVERDUE_S = 60
_CALL_OVERHEAD_S = 0.0005  # between reading the clock and the I/O reaching the drive
_BUSY_CPU_SHARE = 0.7  # Python's threads share one core


class BuiltinEngine:
    def __init__(self, computer: Computer | None = None) -> None:
        self._computer = computer or Computer()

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
        deadline_s = workload.ramp_s + workload.duration_s + _OVERDUE_S
        result = self._computer.run_job(
            builtin_job.__name__, asdict(job), deadline_s, checkpoint, "The built-in engine"
        )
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
        found = IoResult(
            start_ns=result["start_ns"],
            end_ns=result["end_ns"],
            uncertainty_s=_CALL_OVERHEAD_S + result["edge_doubt_ns"] / 1e9,
            method="built-in engine's timestamps",
            io=io,
            warnings=warnings,
        )
        return on_our_clock(found, self._computer)


def _direction(tallies: tuple[dict[str, Any], ...], job: builtin_job.Job) -> Direction:
    direction = Direction([0] * job.series_points, Latencies())
    for tally in tallies:
        for interval, ios in tally["ios_by_interval"].items():
            direction.ios_by_interval[int(interval)] += ios
        counts = Counter({int(value_ns): n for value_ns, n in tally["counts_by_ns"].items()})
        direction.latencies += Latencies(counts, tally["sum_ns"], tally["max_ns"])
    return direction

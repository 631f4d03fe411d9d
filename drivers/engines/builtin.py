"""A small threaded `Engine` for machines without fio."""

from collections import Counter
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any, Literal

import numpy as np

from drivers.engines import builtin_job
from drivers.engines.deadlines import workload_deadline_s
from drivers.engines.figures import Direction, Latencies, io_figures, series_points
from drivers.engines.host_time import on_our_clock
from drivers.host.computer import Computer
from rig.errors import Refused
from rig.models.actions import Workload
from rig.models.finding import Finding
from rig.models.run import EngineInfo
from rig.protocols import Checkpoint, IoResult, IoTarget

_MAX_WORKERS = 1024
_PASS_INTERVAL_NS = 20_000_000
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
        duration_s = 0 if workload.is_one_pass else workload.duration_s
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
            duration_ns=round(duration_s * 1e9),
            interval_ns=round(duration_s * 1e9 / series_points(duration_s)) or _PASS_INTERVAL_NS,
            zero_share=workload.compressible_percent / 100,
        )
        deadline_s = workload_deadline_s(workload, target)
        result = self._computer.run_job(
            builtin_job.__name__, asdict(job), deadline_s, checkpoint, "The built-in engine"
        )
        found = tallied_result(result, job.interval_ns, "builtin", self._computer)
        if job.threads * job.queue_depth > 1:
            # An I/O under way at an edge may be done, while its thread still waits to see that.
            found = replace(
                found, uncertainty_s=found.uncertainty_s + found.io.latency_us.get("mean", 0) / 1e6
            )
        return found


def tallied_result(
    result: dict[str, Any],
    interval_ns: int,
    name: Literal["builtin", "replay"],
    computer: Computer,
) -> IoResult:
    """Builds an `IoResult` from the result file of the built-in or the replay job."""
    window_ns = result["end_ns"] - result["start_ns"]
    read, write = (
        _direction(tallies, interval_ns, window_ns)
        for tallies in zip(*result["tallies"], strict=True)
    )
    engine = EngineInfo(name=name, version=version("powerrig"), io_engine="threads")
    found = IoResult(
        start_ns=result["start_ns"],
        end_ns=result["end_ns"],
        uncertainty_s=_CALL_OVERHEAD_S + result["edge_doubt_ns"] / 1e9,
        method="built-in engine's timestamps",
        io=io_figures(read, write, window_ns / 1e9, engine),
    )
    found.io.cpu_limited = result["cpu_share"] > _BUSY_CPU_SHARE
    if found.io.cpu_limited:
        advice = " Use fio." if name == "builtin" else ""
        found.findings.append(
            Finding(
                "host_cpu",
                f"The built-in engine used {result['cpu_share']:.0%} of a core, so it may be the "
                f"limit rather than the drive.{advice}",
            )
        )
    return on_our_clock(found, computer)


def _direction(tallies: tuple[dict[str, Any], ...], interval_ns: int, window_ns: int) -> Direction:
    ios, latencies = np.zeros(max(round(window_ns / interval_ns), 1)), Latencies()
    for tally in tallies:
        for interval, count in tally["ios_by_interval"].items():
            ios[min(int(interval), len(ios) - 1)] += count
        counts = Counter({int(value_ns): n for value_ns, n in tally["counts_by_ns"].items()})
        latencies += Latencies(counts, tally["sum_ns"], tally["max_ns"])
    if len(ios) != (points := series_points(window_ns / 1e9)):
        done = np.cumsum([0, *ios])
        ios = np.diff(np.interp(np.linspace(0, len(ios), points + 1), range(len(done)), done))
    moved_bytes = sum(tally["moved_bytes"] for tally in tallies)
    return Direction(ios.tolist(), latencies, moved_bytes / max(latencies.counts_by_ns.total(), 1))

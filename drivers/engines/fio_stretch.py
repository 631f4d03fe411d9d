"""One window and one set of figures from fio's threads, which each have their own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from drivers.engines import fio_report
from drivers.engines.counter_window import Edges
from drivers.engines.figures import Direction, Latencies, io_figures, series_points
from drivers.engines.fio_window import DIRECTIONS, ThreadTimeline
from rig.errors import WorkloadError
from rig.models.finding import Finding
from rig.models.run import EngineInfo
from rig.protocols import IoResult

_TOGETHER = 0.9
_BUSY_THREAD, _BUSY_HOST = 0.9, 0.75


@dataclass(frozen=True)
class Finished:
    """A run of fio, with an entry in each list for each thread."""

    jobs: list[dict[str, Any]]
    threads: list[ThreadTimeline]
    engine: EngineInfo
    cpu_count: int

    @property
    def common_ms(self) -> tuple[float, float]:
        return max(it.start_ms for it in self.threads), min(it.end_ms for it in self.threads)

    @property
    def whole_ms(self) -> tuple[float, float]:
        return min(it.start_ms for it in self.threads), max(it.end_ms for it in self.threads)

    @property
    def cpu_finding(self) -> Finding | None:
        shares = [(job["usr_cpu"] + job["sys_cpu"]) / 100 for job in self.jobs]
        if sum(shares) > _BUSY_HOST * self.cpu_count:
            used = f"fio used {sum(shares):.1f} of the host's {self.cpu_count} cores"
            fix = "Use `io_engine: io_uring`, or a faster host"
        elif max(shares) > _BUSY_THREAD:
            used, fix = f"A fio thread used {max(shares):.0%} of a core", "Use more `threads`"
        else:
            return None
        return Finding(
            "host_cpu", f"{used}, so the host's CPU may be the limit rather than the drive. {fix}."
        )


def common_stretch(finished: Finished, duration_s: float, sharper: Edges | None = None) -> IoResult:
    """Returns figures for the time when all threads ran, as they start up to a second apart."""
    (start_ms, end_ms), count = finished.common_ms, len(finished.threads)
    window_s = (end_ms - start_ms) / 1000
    if window_s < duration_s / 10:
        raise WorkloadError(
            f"fio's {count} threads started so far apart that they hardly ran together. "
            "Lengthen `duration`."
        )
    which = f", the stretch when all {count} threads ran" if count > 1 else ""
    result = _stretch(finished, finished.common_ms, which, sharper)
    if count > 1 and window_s < _TOGETHER * duration_s:
        result.findings.append(
            Finding(
                "threads_apart",
                f"All threads ran together for only {window_s:.2f} s of {duration_s:g} s. "
                "Power and IOPS are from that stretch, but latencies are from the whole job. "
                "Lengthen `duration`.",
            )
        )
    return result


def group_stretch(finished: Finished, has_one_timing: bool, ramps: bool) -> IoResult:
    """Jobs that differ in length are measured from the first start to the last end."""
    common_ms, whole_ms = (end - start for start, end in (finished.common_ms, finished.whole_ms))
    if common_ms >= (0.5 if has_one_timing else _TOGETHER) * whole_ms:
        return common_stretch(finished, 0)
    result = _stretch(finished, finished.whole_ms, ", from the first thread to the last", None)
    if ramps:
        result.findings.append(
            Finding(
                "mixed_jobs",
                "Its jobs ran at different times, so the window holds some ramp I/O that is not "
                "counted. Make them `time_based`, with one longer `runtime`.",
            )
        )
    return result


def _stretch(
    finished: Finished, window_ms: tuple[float, float], which: str, sharper: Edges | None
) -> IoResult:
    jobs, threads, (start_ms, end_ms) = finished.jobs, finished.threads, window_ms
    edges_ms = np.linspace(start_ms, end_ms, series_points((end_ms - start_ms) / 1000) + 1)
    directions = []
    for at, name in enumerate(DIRECTIONS):
        latencies = Latencies()
        for job in jobs:
            latencies += fio_report.latencies(job, name)
        ios = np.array([thread.ios_between(name, edges_ms) for thread in threads])
        moved_bytes = ios.sum(axis=1) @ [thread.sizes_bytes[at] for thread in threads]
        mean_bytes = round(float(moved_bytes / (ios.sum() or 1)), 3)
        directions.append(Direction(ios.sum(axis=0).tolist(), latencies, mean_bytes))
    method = "fio job_start" if "job_start" in jobs[0] else "fio latency log"
    uncertainty_ms = max(thread.uncertainty_ms for thread in threads)
    if sharper:  # the same I/Os, between truer edges
        (start_ms, end_ms, uncertainty_ms), method = sharper, "the kernel's counters"
    return IoResult(
        start_ns=round(start_ms * 1e6),
        end_ns=round(end_ms * 1e6),
        uncertainty_s=uncertainty_ms / 1000,
        method=method + which,
        io=io_figures(directions[0], directions[1], (end_ms - start_ms) / 1000, finished.engine),
    )

"""When each fio thread ran, and how much it had done by when. Times are CLOCK_MONOTONIC in ms."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drivers.engines.fio_job import LOG_PREFIX, ThreadShape
from drivers.engines.fio_report import runtime_ms
from rig.errors import WorkloadError
from rig.protocols import Floats

Log = NDArray[np.int64]
Progress = tuple[Floats, Floats]  # times, and the I/Os completed by each

DIRECTIONS = ("read", "write")

_TIME, _VALUE, _DIRECTION = range(3)
# fio rounds a thread's start down to a millisecond, and its runtime up.
_ROUNDING_MS = 1.5


@dataclass(frozen=True)
class ThreadTimeline:
    start_ms: float
    end_ms: float
    uncertainty_ms: float
    progress: list[Progress]  # in the order of DIRECTIONS
    sizes_bytes: list[float] = field(default_factory=list)  # a mean I/O's size, in that order

    def ios_between(self, direction: str, edges_ms: Floats) -> Floats:
        return np.diff(np.interp(edges_ms, *self.progress[DIRECTIONS.index(direction)]))


def read_timeline(
    logs: dict[str, str], number: int, job: dict[str, Any], shape: ThreadShape
) -> ThreadTimeline:
    interval_ms = shape.interval_ms
    latency_log = _read_log(logs.get(f"{LOG_PREFIX}_lat.{number}.log", ""))
    sizes_bytes = np.array([_mean_bytes(job[name], shape) for name in DIRECTIONS])
    ios = np.array([job[name]["io_bytes"] for name in DIRECTIONS]) / sizes_bytes
    if "job_start" in job:
        epoch_ms, doubt_ms = job["job_start"], 0.0
    elif not len(latency_log):
        raise WorkloadError("A fio thread logged no I/O. Lengthen `duration`; use fewer threads.")
    elif interval_ms:
        epoch_ms, doubt_ms = _epoch_from_averages(latency_log, job, shape, ios.sum())
    else:
        epoch_ms, doubt_ms = _epoch_from_first_io(latency_log, shape)
    start_ms, end_ms = epoch_ms + 0.5, epoch_ms + runtime_ms(job)
    rate_log = _read_log(logs.get(f"{LOG_PREFIX}_bw.{number}.log", ""))
    if interval_ms:
        progress = _progress_from_rates(rate_log, start_ms, end_ms, ios, sizes_bytes, interval_ms)
    else:
        by_direction = (rate_log[rate_log[:, _DIRECTION] == code] for code in range(len(ios)))
        progress = [_progress_from_completions(rows, start_ms, end_ms) for rows in by_direction]
    return ThreadTimeline(start_ms, end_ms, doubt_ms + _ROUNDING_MS, progress, sizes_bytes.tolist())


def _mean_bytes(totals: dict[str, Any], shape: ThreadShape) -> float:
    """Returns an I/O's mean size. A known size is preferred, as fio undercounts after a ramp."""
    return float(shape.block_bytes or totals["io_bytes"] / max(totals["total_ios"], 1) or 1)


def _read_log(text: str) -> Log:
    return np.array([line.split(",")[:3] for line in text.splitlines()], np.int64).reshape(-1, 3)


def _epoch_from_averages(
    log: Log, job: dict[str, Any], shape: ThreadShape, ios: float
) -> tuple[float, float]:
    """Bounds a thread's start from its log, as fio before 3.36 does not report the start."""
    # The last row is written at the last completion, or just after the thread's end.
    from_end_ms = float(log[:, _TIME].max() - runtime_ms(job))
    # Row k of a direction waits for the first completion after k intervals. Its last row does not.
    latest_ms = [] if shape.is_paced else [from_end_ms + 1]
    for code in range(len(DIRECTIONS)):
        times_ms = log[log[:, _DIRECTION] == code][:-1, _TIME]
        latest_ms += (times_ms - shape.interval_ms * np.arange(1, len(times_ms) + 1)).tolist()
    epoch_ms = min(latest_ms, default=from_end_ms)
    completion_gap_ms = runtime_ms(job) / ios
    agreed = epoch_ms - 1 <= from_end_ms <= epoch_ms and latest_ms.count(epoch_ms) > 1
    return epoch_ms, 0.0 if agreed else max(epoch_ms - from_end_ms - 1, completion_gap_ms)


def _epoch_from_first_io(log: Log, shape: ThreadShape) -> tuple[float, float]:
    """A thread starts its clock as it issues an I/O or, after a ramp, while one is under way."""
    latency_ms = float(log[0, _VALUE] // 1_000_000)
    return float(log[0, _TIME]) - latency_ms, latency_ms + 1 if shape.ramps else 0.0


def _progress_from_completions(rows: Log, start_ms: float, end_ms: float) -> Progress:
    done_ms = np.clip(rows[:, _TIME] + 1.0, start_ms + 0.01, end_ms - 0.01)
    # Each completion is a step: the count before it, and the count after.
    times_ms = np.append(np.repeat(done_ms, 2), end_ms)
    return times_ms, np.asarray(np.arange(1, len(times_ms) + 1) // 2, np.float64)


def _progress_from_rates(
    log: Log, start_ms: float, end_ms: float, ios: Floats, sizes_bytes: Floats, interval_ms: int
) -> list[Progress]:
    """The bandwidth log says when I/O was done, and the report says exactly how much."""
    if not len(log):
        return [(np.array([start_ms, end_ms]), np.array([0, total])) for total in ios]
    # Both directions are logged in one go, though a millisecond may turn between their rows.
    first_of_tick = np.diff(log[:, _TIME], prepend=-2) > min(interval_ms // 2, 1)
    times_ms = np.clip(log[first_of_tick, _TIME], start_ms, end_ms - 0.01)
    ios_per_ms = np.zeros((len(DIRECTIONS), len(times_ms)))
    ios_per_ms[log[:, _DIRECTION], np.cumsum(first_of_tick) - 1] = log[:, _VALUE]
    ios_per_ms *= 1.024 / sizes_bytes[:, None]
    tail_ios = ios_per_ms[:, -1] * min(end_ms - times_ms[-1], interval_ms)  # never logged
    # A late row covers the whole wait if the logger was held up, but one interval if I/O was.
    waits_ms = np.diff(times_ms, prepend=start_ms)
    spans_ms = min(
        (waits_ms, np.where(waits_ms < 1.9 * interval_ms, waits_ms, interval_ms)),
        key=lambda spans_ms: abs((ios_per_ms @ spans_ms + tail_ios - ios).sum()),
    )
    edges_ms = np.concatenate([[start_ms], np.c_[times_ms - spans_ms, times_ms].ravel(), [end_ms]])
    is_sparse = ios.sum() < 2 * (end_ms - start_ms) / interval_ms
    progress = []
    for counts, total, tail in zip(ios_per_ms * spans_ms, ios, tail_ios, strict=True):
        # fio divides by whole milliseconds. Rounding undoes that in small counts, scaling in large.
        small = counts < interval_ms / 4
        counts[small] = np.round(counts[small])
        if not small.all():
            scale = (total - tail - counts[small].sum()) / counts[~small].sum()
            counts[~small] *= np.clip(scale, 1 - 1 / interval_ms, 1)
        share = total / max(counts.sum(), 1)
        # Rows undercount I/O that is slower than they are, all along and not only at the end.
        done = np.cumsum(counts) * (share if is_sparse else min(share, 1))
        progress.append((edges_ms, np.concatenate([[0, 0], np.repeat(done, 2)[:-1], [total]])))
    return progress

"""The I/O that Aerospike's act_storage makes, from fio."""

import math
from typing import Literal

from drivers.engines import fio_report
from drivers.engines.figures import Latencies
from drivers.engines.fio import FioEngine
from drivers.engines.fio_stretch import common_stretch
from drivers.engines.fio_window import DIRECTIONS
from rig.errors import Refused, Unsupported
from rig.models.fio_group import FioGroup
from rig.models.methods import (
    ACT_BLOCK_BYTES,
    ACT_READS_PER_S,
    ACT_RECORD_BYTES,
    Act,
)
from rig.protocols import ActRun, Checkpoint, IoTarget

_LARGE_PER_S = 1000 / 85 * 2  # 85 records fill a block, and defragmenting writes each again
_READS_PER_THREAD_S = 2500
_SCREEN_S = 10  # fio has no rule for lag, so a short run finds a hopeless load first
_MOST_LAG_S, _KEPT_UP = 10, 0.95


class ActLike:
    label: Literal["ACT-like"] = "ACT-like"

    def __init__(self, fio: FioEngine) -> None:
        self._fio = fio

    def check(self, act: Act, target: IoTarget) -> None:
        try:
            self._fio.check_group(_group(act, act.start, act.duration_s, target), target)
        except Refused as lack:
            raise Unsupported(f"It needs act_storage or fio. {lack}") from None

    def run(self, act: Act, load: float, target: IoTarget, checkpoint: Checkpoint) -> ActRun:
        if act.duration_s > 3 * _SCREEN_S:
            screen = self._trial(act, load, _SCREEN_S, target, checkpoint)
            if not screen.lasted:
                return screen
        return self._trial(act, load, act.duration_s, target, checkpoint)

    def _trial(
        self, act: Act, load: float, duration_s: float, target: IoTarget, checkpoint: Checkpoint
    ) -> ActRun:
        group = _group(act, load, duration_s, target)
        finished = self._fio.finish_group(group, target, checkpoint)
        least_s = max(_KEPT_UP * duration_s, duration_s - _MOST_LAG_S)
        paces = [job for job in group.jobs for _ in range(job.threads)]
        lasted = all(
            sum(report[name]["io_bytes"] for name in DIRECTIONS) + int(job.options["bs"])
            >= int(job.options["rate"]) * least_s
            for job, report in zip(paces, finished.jobs, strict=True)
        )
        latencies = Latencies()
        for report in finished.jobs[: group.jobs[0].threads]:
            latencies += fio_report.latencies(report, "read")
        result = self._fio.completed(common_stretch(finished, 0), finished, is_paced=lasted)
        return ActRun(
            result, lasted, {ms: latencies.share_over(ms * 1e6) for ms in act.slow_limits}
        )


def _group(act: Act, load: float, duration_s: float, target: IoTarget) -> FioGroup:
    sector_bytes, reads_per_s = target.sector_bytes, load * ACT_READS_PER_S
    small_bytes = math.ceil(ACT_RECORD_BYTES / sector_bytes) * sector_bytes
    threads = min(math.ceil(reads_per_s / _READS_PER_THREAD_S) + 4, 512)
    shared = {"direct": 1, "time_based": 1, "norandommap": 1, "randrepeat": 0}
    shared |= {"size": act.used_bytes(target.capacity_bytes)}
    large = {"bs": ACT_BLOCK_BYTES, "rate": round(load * _LARGE_PER_S * ACT_BLOCK_BYTES)}
    small = {"bs": small_bytes, "rate": round(reads_per_s * small_bytes / threads)}
    jobs = [
        {"rw": "randread", "blockalign": sector_bytes, "numjobs": threads, **small},
        {"rw": "randread", **large},
        {"rw": "randwrite", "sync": "dsync", "refill_buffers": 1, **large},
    ]
    runtime = {"runtime": f"{round(duration_s * 1000)}ms"}
    return FioGroup.model_validate({"jobs": [{"options": job | shared | runtime} for job in jobs]})

"""The `Prober`, which runs probe_job on the drive's host."""

from typing import Any

from drivers.engines import probe_job
from drivers.host.computer import Computer
from rig.protocols import Checkpoint, IoTarget, TimedRead

_OVERDUE_S = 60
_BLOCK_BYTES = 4096


class DirectProber:
    def __init__(self, computer: Computer) -> None:
        self._computer = computer

    def timed_ios(
        self,
        target: IoTarget,
        count: int,
        gap_s: float,
        block_bytes: int,
        checkpoint: Checkpoint,
        writes: bool = False,
    ) -> list[TimedRead]:
        job = {"count": count, "gap_s": gap_s, "block_bytes": max(block_bytes, target.sector_bytes)}
        job["write"], reads = writes, []
        for issued_ns, done_ns in self._run(target, job, (count + 1) * gap_s, checkpoint):
            (ours_ns,), doubt_s = self._computer.our_times([issued_ns])
            reads.append(TimedRead(ours_ns, (done_ns - issued_ns) / 1e9, doubt_s))
        return reads

    def marks(self, target: IoTarget, seed: int, write: bool, checkpoint: Checkpoint) -> int:
        job = {"seed": seed, "write": write, "block_bytes": max(_BLOCK_BYTES, target.sector_bytes)}
        return int(self._run(target, job, 0, checkpoint))

    def _run(
        self, target: IoTarget, job: dict[str, Any], planned_s: float, checkpoint: Checkpoint
    ) -> Any:
        job |= {"kind": target.kind, "path": str(target.path.absolute())}
        job |= {"capacity_bytes": target.capacity_bytes}
        deadline_s = planned_s + _OVERDUE_S
        return self._computer.run_job(probe_job.__name__, job, deadline_s, checkpoint, "A probe")

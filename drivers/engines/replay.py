"""Replaying recorded I/O on a target."""

import base64

from drivers.engines import replay_job
from drivers.engines.builtin import tallied_result
from drivers.engines.deadlines import OVERDUE_S, pass_deadline_s
from drivers.host.computer import Computer
from rig.models.finding import Finding
from rig.models.outcomes import ReplayFigures
from rig.protocols import Checkpoint, IoResult, IoTarget, Records
from rig.replays.records import FLUSH, READ, TRIM, WRITE

_INTERVAL_NS = 20_000_000
_TOLERATED_LATE = 0.01

assert (READ, WRITE, FLUSH) == (replay_job.READ, replay_job.WRITE, replay_job.FLUSH)


class ThreadReplayer:
    def __init__(self, computer: Computer) -> None:
        self._computer = computer

    def run(
        self, ios: Records, queue_depth: int, target: IoTarget, checkpoint: Checkpoint
    ) -> tuple[IoResult, ReplayFigures]:
        sent = ios[ios["operation"] != TRIM]
        job: dict[str, object] = {
            "kind": target.kind,
            "path": str(target.path.absolute()),
            "writes": bool((sent["operation"] == WRITE).any()),
            "queue_depth": queue_depth,
            "interval_ns": _INTERVAL_NS,
        }
        for column in replay_job.COLUMNS:
            job[column] = base64.b64encode(sent[column].astype("<i8").tobytes()).decode()
        recorded_s = float(sent["time_ns"][-1] - sent["time_ns"][0]) / 1e9
        deadline_s = float(sent["time_ns"][-1]) / 1e9 + pass_deadline_s(len(sent), 1) + OVERDUE_S
        found = self._computer.run_job(
            replay_job.__name__, job, deadline_s, checkpoint, "The replay"
        )
        result = tallied_result(found, _INTERVAL_NS, "replay", self._computer)
        if found["late"] > _TOLERATED_LATE * len(sent):
            result.findings.append(
                Finding(
                    "host_cpu",
                    f"The host sent {found['late']:,} of {len(sent):,} I/Os over 10 ms late, to a "
                    "drive that was free. Stop its other work.",
                )
            )
        busy_s = found["busy_ns"] / 1e9
        return result, ReplayFigures(
            busy_s=busy_s,
            data_rate_mb_per_s=int(sent["size"].sum()) / busy_s / 1e6,
            service_time_us=result.io.latency_us["mean"],
            recorded_s=recorded_s,
            skipped_trims=len(ios) - len(sent),
        )

"""The `fio` step: fio jobs that run together."""

from collections.abc import Iterator

from rig.kinds.step import PlanState, StepContext, StepKind
from rig.language.naming import CAP_KEYS
from rig.models.fio_group import FioGroup
from rig.models.run import Segment
from rig.protocols import Checkpoint, IoResult, IoTarget
from sequences.steps.workload import GUESSED_BYTES_PER_S


def plan(group: FioGroup, state: PlanState) -> None:
    state.engines.job_engine.check_group(group, target := state.target(group.writes))
    state.planned.engine = "fio"
    for job in (job for job in group.jobs if not job.seconds("runtime")):
        pattern = "random" if "rand" in job.options.get("rw", "") else "sequential"
        moved_bytes = job.moved_bytes(target.capacity_bytes)
        state.planned.guessed_s += moved_bytes / GUESSED_BYTES_PER_S[pattern]


def run(group: FioGroup, context: StepContext) -> Iterator[Segment]:
    def work(target: IoTarget, checkpoint: Checkpoint) -> IoResult:
        context.meter.expect_edge(min(job.seconds("ramp_time") for job in group.jobs))
        return context.engines.job_engine.run_group(group, target, checkpoint)

    if segment := context.run_io(work, group):
        yield segment


KIND = StepKind(
    FioGroup, run, plan=plan, title_keys=CAP_KEYS, applies_settings=True, reads_smart=True
)

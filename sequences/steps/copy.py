"""The `copy` step: a fixed job, measured until the drive has finished what it left for later."""

import math
from collections.abc import Iterator

import numpy as np
from pydantic import Field

from rig.analysis.checks import check_workload
from rig.analysis.step_results import Figures, figure_text, result
from rig.errors import BadInput
from rig.figures.difference import with_luck
from rig.figures.figure import Measurement
from rig.figures.table import FIGURES
from rig.figures.uncertainty import half_width
from rig.kinds.step import PlanState, StepContext, StepKind
from rig.language.naming import CAP_KEYS
from rig.models.actions import EngineChoice, UnderSettings, Workload
from rig.models.fields import MAX_DURATION_S, ONE_PASS, Bytes, Seconds
from rig.models.outcomes import Result
from rig.models.review import CopyFigures
from rig.models.run import Segment, Sync
from rig.models.sequence import Step
from rig.models.test_id import TestId
from rig.units import format_quantity, rough_bytes
from sequences.steps import workload
from sequences.steps.idle import note_rest
from sequences.steps.idle_watch import IdleWatch

_BLOCK_BYTES = 1024**2
_BUSY_SHARE, _BUSY_W = 1.1, 0.02
_SPELL_S = 0.25  # a mean this long hides an idle drive's brief chores


class Copy(UnderSettings):
    """Reads and writes the same amount, as a large copy within the drive does."""

    size_bytes: Bytes = Field(alias="size", ge=8 * _BLOCK_BYTES, description="How much is copied.")
    quiet_s: Seconds = Field(
        30, alias="quiet", ge=0.5, le=3600, description="How long the drive must rest to be done."
    )
    settle_limit_s: Seconds = Field(
        300,
        alias="settle_limit",
        ge=1,
        le=MAX_DURATION_S,
        description="The longest wait for that, before the copy and after it.",
    )
    engine: EngineChoice = Field("auto", description="`auto` picks fio where it can do the job.")

    @property
    def workload(self) -> Workload:
        fields = {
            "pattern": "sequential",
            "block_size": _BLOCK_BYTES,
            "read": "50%",
            "queue_depth": 4,
        }
        fields |= {"span": self.used_bytes(0), "engine": self.engine, "target": self.target}
        return Workload.model_validate(fields | {"duration": ONE_PASS})

    def used_bytes(self, capacity_bytes: int) -> int:
        return 2 * (self.size_bytes // _BLOCK_BYTES) * _BLOCK_BYTES

    @property
    def writes(self) -> bool:
        return True

    @property
    def is_one_job(self) -> bool:
        return True

    @property
    def planned_s(self) -> float:
        return 2 * self.quiet_s

    @property
    def measures(self) -> set[Measurement]:
        return {"power"}

    @property
    def test_id(self) -> TestId:
        settings = [f"size{self.size_bytes}", self.condition or "as-is"]
        return TestId(
            kind="copy", settings=settings, title=f"copy of {rough_bytes(self.size_bytes)}"
        )


def plan(copy: Copy, state: PlanState) -> None:
    if copy.used_bytes(0) > (capacity_bytes := state.target(writes=True).capacity_bytes):
        most = rough_bytes(capacity_bytes // 2)
        raise BadInput(f"the target has room for a copy of only {most}. Copy less.", "size")
    state.check_workload(copy.workload)
    state.planned.range_s = copy.planned_s, copy.planned_s + 2 * copy.settle_limit_s


def run(copy: Copy, context: StepContext) -> Iterator[Segment]:
    load, engines = copy.workload, context.engines
    watch = IdleWatch(context, 2 * copy.settle_limit_s + 3600)
    # `note_rest` read the awake power before the run's first write left the drive any work.
    awake_w = context.memory.get(None) or watch.reading_w(0)
    busy_w = _BUSY_SHARE * awake_w + _BUSY_W
    was_at_rest = _await_rest(watch, copy, watch.now_s(), busy_w)[1]
    with context.claimed() as target:
        context.set_phase(None)
        context.meter.expect_edge(0)
        done = engines.engines[engines.engine_name(load, target)].run(
            load, target, watch.checkpoint
        )
        sync = Sync(method=done.method, uncertainty_s=done.uncertainty_s)
        job = context.measure((done.start_ns, done.end_ns), sync, done.io)
        rest_s, came_to_rest = _await_rest(watch, copy, job.end_s, busy_w)
    trace = context.meter.trace()
    sync = Sync(
        method=f"{job.sync.method}, until the power fell", uncertainty_s=job.sync.uncertainty_s
    )
    segment = context.measure_samples(
        trace, (trace.index_at(job.start_s), trace.index_at(rest_s)), sync
    )
    _take_scatter(segment, job)
    segment.copy_job = CopyFigures(
        copied_bytes=copy.used_bytes(0) // 2,
        io_s=job.end_s - job.start_s,
        after_s=rest_s - job.end_s,
        after_j=watch.profile.energy_j(job.end_s, rest_s, 0),
    )
    segment.add_findings([*done.findings, *check_workload(job, load)])
    if not (was_at_rest and came_to_rest):
        when = "after" if was_at_rest else "before"
        segment.add_finding(
            "unsettled", f"The drive did not come to rest {when} the copy. Lengthen `settle_limit`."
        )
    yield segment


def _take_scatter(copy: Segment, job: Segment) -> None:
    """The step down to the later work comes in every copy, so only the I/O shows chance."""
    own, of_io, per_gb = copy.power.errors, job.power.errors, FIGURES["energy_per_gb"].of(job)
    if own and of_io and copy.power.mean_w and per_gb and per_gb.estimate and per_gb.value:
        luck = with_luck([it for it in per_gb.estimate.terms if it.shape == "luck"])
        if luck and all(it.size is not None for it in luck):
            own.mean_scatter_w = copy.power.mean_w * half_width(luck) / per_gb.value
            own.peak_scatter_w = of_io.peak_scatter_w


def _await_rest(watch: IdleWatch, copy: Copy, from_s: float, busy_w: float) -> tuple[float, bool]:
    """Returns when the drive was last busy, and whether it has rested for long enough since."""
    profile, busy_until_s = watch.profile, from_s
    spell, last_s = math.ceil(_SPELL_S / profile.bin_s), from_s + copy.settle_limit_s + copy.quiet_s
    while profile.end_s < (end_s := min(busy_until_s + copy.quiet_s, last_s)):
        watch.wait_until(end_s)
        watts = np.nan_to_num(profile.cells(from_s, profile.end_s))
        sums_w = np.cumsum(np.concatenate([[0], watts]))
        if len(spells := np.flatnonzero(sums_w[spell:] - sums_w[:-spell] > spell * busy_w)):
            last = np.flatnonzero(watts[: spells[-1] + spell] > busy_w)[-1]
            busy_until_s = from_s + float(last + 1) * profile.bin_s
    return busy_until_s, busy_until_s + copy.quiet_s <= last_s


def results(_: Copy, step: Step, segments: list[Segment]) -> Iterator[Result]:
    job = (segment := segments[0]).copy_job
    assert job
    figures: Figures = {"energy_j": segment.power.energy_j, **job.model_dump()}
    io, after = (format_quantity(it, "s", 3) for it in (job.io_s, job.after_s))
    text = (
        f"{figure_text(segment, 'energy')} in all. The I/O took {io}, and the drive then worked "
        f"on for {after}, which took {format_quantity(job.after_j, 'J', 2)} of that"
    )
    yield result("copy", segment.name, segment.test_key, [segment], figures, text)


KIND = StepKind(
    Copy,
    run,
    plan=plan,
    title_keys={*CAP_KEYS, "size"},
    leaves=lambda copy, condition, _: workload.leaves(copy.workload, condition, []),
    results=results,
    before_writes=note_rest,
)

"""The `precondition` step: writing the drive into a known condition."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import Field

from rig.analysis.methods import MOST_ROUNDS, STEADY_ROUNDS, is_steady_state
from rig.analysis.step_results import Figures, result
from rig.kinds.step import PlanState, StepContext, StepKind, as_part
from rig.language.naming import DATA_KEYS
from rig.models.actions import WithData, Workload
from rig.models.condition import DriveCondition, Preparation
from rig.models.fields import ONE_PASS, Count, Flag, Seconds
from rig.models.outcomes import Result
from rig.models.run import Segment
from rig.models.sequence import Step
from rig.models.test_id import Role, TestId
from sequences.steps import workload


class Precondition(WithData):
    """Writes all of the span. Left out if the run already has the drive in this condition."""

    role: ClassVar[Role] = "preparation"

    pattern: Literal["random", "sequential"] = Field(
        description="Random writes are 4k, and sequential ones 128k."
    )
    passes: Count = Field(
        2, ge=1, le=100, description="How often every block is written, each time with new data."
    )
    steady_state: Flag = Field(
        False, description="Goes on writing, in rounds, until the speed is steady."
    )
    round_s: Seconds = Field(
        60, alias="round", ge=0.01, le=3600, description="The length of each round."
    )
    queue_depth: Count = Field(32, ge=1, le=1024, description="How many writes are under way.")

    def workload(self, duration: object = ONE_PASS) -> Workload:
        fields = self.model_dump(mode="json", include={*WithData.model_fields, "queue_depth"})
        block_size = "4k" if self.pattern == "random" else "128k"
        fields |= {"pattern": self.pattern, "block_size": block_size, "read": "0%"}
        return Workload.model_validate(fields | {"duration": duration})

    @property
    def writes(self) -> bool:
        return True

    @property
    def planned_s(self) -> float:
        return self.steady_state * STEADY_ROUNDS * self.round_s

    @property
    def test_id(self) -> TestId:
        title = f"{self.pattern} conditioning{self._data_title}"
        return TestId(
            kind="precondition", settings=[self.pattern, *self._data_settings], title=title
        )

    def preparation(self, condition: DriveCondition) -> Preparation:
        used_bytes, zeros = self.used_bytes(condition.capacity_bytes), self.compressible_percent
        return Preparation(self.pattern, used_bytes, zeros, self.passes, self.steady_state)

    def is_met_by(self, condition: DriveCondition) -> bool:
        done, wanted = condition.prepared, self.preparation(condition)
        return (
            done is not None
            and (done.pattern, done.used_bytes) == (wanted.pattern, wanted.used_bytes)
            and done.compressible_percent == wanted.compressible_percent
            and done.passes >= wanted.passes
            and done.steady_state >= wanted.steady_state
        )


def plan(wanted: Precondition, state: PlanState) -> None:
    if wanted.is_met_by(state.condition):
        state.planned.reused = True
    else:
        state.check_workload(wanted.workload())
        state.planned.guessed_s *= wanted.passes
        if wanted.steady_state:
            state.planned.range_s = wanted.planned_s, MOST_ROUNDS * wanted.round_s


def run(wanted: Precondition, context: StepContext) -> Iterator[Segment]:
    if wanted.is_met_by(context.condition):
        return
    for number in range(1, wanted.passes + 1):  # each a new process, and so a new seed
        label = f"pass {number} of {wanted.passes}" if wanted.passes > 1 else "one pass"
        context.set_phase(label)
        yield as_part(context.run_workload(wanted.workload()), label, f"pass{number}")
    rounds: list[Segment] = []
    while wanted.steady_state and len(rounds) < MOST_ROUNDS and not _is_steady(rounds):
        context.set_phase(label := f"round {len(rounds) + 1}")
        rounds.append(context.run_workload(wanted.workload(wanted.round_s)))
        yield as_part(rounds[-1], label, f"round{len(rounds)}")


def leaves(wanted: Precondition, before: DriveCondition, segments: list[Segment]) -> DriveCondition:
    rounds = segments[wanted.passes :]
    done = replace(
        wanted.preparation(before), never_settled=bool(rounds) and not _is_steady(rounds)
    )
    return replace(workload.leaves(wanted.workload(), before, []), prepared=done)


def results(wanted: Precondition, step: Step, segments: list[Segment]) -> Iterator[Result]:
    if not wanted.steady_state:
        return
    rounds = segments[wanted.passes :]
    iops = statistics.mean(it.io.iops for it in rounds[-STEADY_ROUNDS:] if it.io)
    figures: Figures = {"reached": _is_steady(rounds), "rounds": len(rounds), "iops": iops}
    outcome = "reached" if figures["reached"] else "not reached"
    text = f"steady state {outcome} in {len(rounds)} rounds, at {iops:,.0f} IOPS"
    yield result("steady_state", step.title, step.test_id.key, rounds, figures, text, [])


def _is_steady(rounds: list[Segment]) -> bool:
    return is_steady_state([segment.io.iops for segment in rounds if segment.io])


KIND = StepKind(
    Precondition,
    run,
    plan=plan,
    title_keys=DATA_KEYS,
    leaves=leaves,
    resumes=lambda _: "prepares",
    results=results,
    representatives=lambda _: [],
    applies_settings=True,
    reads_smart=True,
)

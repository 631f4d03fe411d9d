"""The `trim` step."""

from collections.abc import Iterator
from typing import ClassVar

from rig.figures.figure import Measurement
from rig.kinds.step import PlanState, StepContext, StepKind
from rig.models.actions import OnTarget
from rig.models.run import Segment, Sync
from rig.models.test_id import Role, TestId
from sequences.bench.drive_setup import whole_drive

BY_TOOL = Sync(method="the tool's start and exit", uncertainty_s=0.05)


class Trim(OnTarget):
    """Discards the whole drive."""

    role: ClassVar[Role] = "preparation"

    @property
    def is_one_job(self) -> bool:
        return True

    @property
    def writes(self) -> bool:
        return True

    @property
    def measures(self) -> set[Measurement]:
        return {"power"}

    @property
    def test_id(self) -> TestId:
        return TestId(kind="trim", title="TRIM")


def plan(_: Trim, state: PlanState) -> None:
    control = whole_drive(state.control)
    state.target(writes=True)
    control.check_trim()


def run(_: Trim, context: StepContext) -> Iterator[Segment]:
    assert context.identity
    with context.claimed() as target:
        context.log(f"Trimming all of {context.identity.serial}.")
        with context.measuring(BY_TOOL) as window:
            whole_drive(context.control).trim(target, context.checkpoint)
    yield window.segment


KIND = StepKind(
    Trim,
    run,
    plan=plan,
    leaves=lambda _, condition, segments: condition.wiped(),
    resumes=lambda _: "wipes",
    discards=True,
)

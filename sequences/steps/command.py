"""The `command` step: one of the bench file's commands, chosen by its name."""

from collections.abc import Iterator

from pydantic import Field

from rig.errors import BadInput
from rig.kinds.step import PlanState, StepContext, StepKind
from rig.models.actions import OnTarget
from rig.models.fields import Name
from rig.models.finding import Finding
from rig.models.run import Segment, Sync
from rig.models.test_id import TestId


class Command(OnTarget):
    """Runs one of the bench file's `commands` on the drive's host."""

    name: Name = Field(description="The command's name in the bench file.")

    @property
    def is_one_job(self) -> bool:
        return True

    @property
    def needs_drive(self) -> bool:
        """It never claims the target, as it works through a mounted filesystem."""
        return False

    @property
    def is_passive(self) -> bool:
        return False

    @property
    def test_id(self) -> TestId:
        return TestId(kind="command", settings=[self.name], title=self.name)


def plan(command: Command, state: PlanState) -> None:
    known = state.engines.command_engine.commands
    if command.name not in known:
        hint = f"It has {', '.join(known)}." if known else "Add it under `commands` in its file."
        raise BadInput(f"the bench has no command {command.name!r}. {hint}", "name")
    state.planned.engine = "command"
    if known[command.name].writes:
        state.planned.overwrites = True
        state.destroys.append(f"Whatever the bench file's command {command.name!r} overwrites")


def run(command: Command, context: StepContext) -> Iterator[Segment]:
    context.log(f"Running the command {command.name!r}.")
    ran = context.engines.command_engine.run(
        command.name,
        context.planned.target,
        context.checkpoint,
        lambda: context.meter.expect_edge(0),
    )
    sync = Sync(method="the command's start, and its writes' end", uncertainty_s=ran.uncertainty_s)
    segment = context.measure(ran.window_ns, sync, ran.io)
    if ran.io is None:
        if context.planned.target is None:
            why = "the step has no `target` whose I/O could be counted."
        elif ran.has_counters:
            why = "no data went to or from the drive. Its files may be elsewhere, or in the cache."
        else:
            why = "the kernel has no block counters for the target, as on tmpfs or a simulator."
        segment.add_findings([Finding("command.no_io", f"It has no I/O figures: {why}", spoils=())])
    yield segment


KIND = StepKind(Command, run, plan=plan)

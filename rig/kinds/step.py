"""All that a kind of step needs. The entry-point group `powerrig.steps` finds each `StepKind`."""

from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

from pydantic import Field

from rig.analysis.step_results import result
from rig.capture.clock import ClockMap
from rig.errors import BadInput, Refused, Unsupported, WorkloadError
from rig.figures.figure import Withheld
from rig.figures.table import FIGURES
from rig.models.actions import Action, OnTarget, UnderSettings, Workload
from rig.models.condition import DriveCondition
from rig.models.documents import keys_of
from rig.models.drive import DriveIdentity
from rig.models.fields import BlockBytes, Bytes, Count, Flag, Name, Percent, Seconds, Volts, Watts
from rig.models.finding import Finding
from rig.models.outcomes import Result
from rig.models.power import PowerChange
from rig.models.power_loss import Dip
from rig.models.requests import PlannedStep
from rig.models.run import IoFigures, Segment, Sync
from rig.models.sequence import Step
from rig.models.test_id import TestId
from rig.protocols import Checkpoint, DriveControl, Engines, IoResult, IoTarget, TimedRead
from rig.storage.trace.reader import Trace

__all__ = [
    "Action", "BadInput", "BlockBytes", "Bytes", "Count", "DriveCondition", "Field", "Finding",
    "Flag", "IoFigures", "IoResult", "IoTarget", "Name", "OnTarget", "Percent", "PlanState",
    "PowerChange", "Refused", "Result", "Seconds", "Segment", "Step", "StepContext", "StepKind",
    "Sync", "TestId", "TimedRead", "UnderSettings", "Unsupported", "Volts", "Watts", "Workload",
    "WorkloadError", "as_part", "result",
]  # fmt: skip

ActionT = TypeVar("ActionT", bound=Action)
IoWork = Callable[[IoTarget, Checkpoint], IoResult | None]
Judged = list[tuple[Segment, float | None]] | Withheld
"""The segments that a limit is held against, each with any value that overrules its own."""

Resume = Literal["needs_preparation", "prepares", "wipes", "independent", "repeated"]
"""
needs_preparation  Whatever prepared the drive for it is done again first.
prepares           It prepares the drive, on top of any preparation just before it.
wipes              It prepares the drive, whatever came before.
independent        The drive's condition does not matter to it.
repeated           Later steps rely on what it set, so it is taken again even if it was done.
"""

HOST_TIMER = Sync(method="host timer", uncertainty_s=0)


class PowerRules(Protocol):
    def nominal_v(self) -> dict[str, float]: ...

    def check_ahead(self, change: PowerChange) -> None:
        """Raises if the change would be refused."""

    def check_power_loss(self, dip: Dip | None, rail: str | None) -> None: ...


class RunSupply(Protocol):
    @property
    def absent_ns(self) -> int:
        """Returns when the drive was last looked for in vain, or 0."""

    def nominal_v(self) -> dict[str, float]: ...

    def change(self, change: PowerChange, announcement: str | None = None) -> tuple[int, int]:
        """Returns when any power-up was asked for, and when the change was over.

        The bench's safety rules apply, and voltages are put back when the run ends.
        """

    def exposed(self, dip: Dip | None, rail: str | None) -> AbstractContextManager[IoTarget]:
        """Claims a drive that the bench file marks for it. Only then may it be cut or dipped."""

    def cut(self) -> None: ...

    def dip(self) -> None: ...

    def drop_drive(self) -> None:
        """Removes it from the kernel, with no flush."""

    def end_cut(self) -> int:
        """Switches on again, and returns when that was asked for."""

    def await_drive(self, deadline_s: float) -> int:
        """Returns when the exposed drive was back, or raises NotBack."""


class LiveTrace(Protocol):
    """The capture that is going on."""

    def trace(self) -> Trace: ...

    def trace_until(self, monotonic_ns: int) -> Trace:
        """Returns the trace once it has had time to reach a host time. It may end sooner."""

    def clock(self, trace: Trace) -> ClockMap: ...

    def expect_edge(self, in_s: float) -> None:
        """A window is about to open, so the samples around then must outlast thinning."""

    def check(self) -> None:
        """Raises with the meter's own reason if its stream is over."""


class _Surroundings(Protocol):
    step: Step
    planned: PlannedStep  # the step's line in the plan, which its kind's `plan` fills in
    control: DriveControl | None  # None for a file, or if the run has no drive
    condition: DriveCondition  # what the steps before have made of the drive
    engines: Engines
    replays_folder: Path

    @property
    def identity(self) -> DriveIdentity | None: ...

    def target(self, writes: bool) -> IoTarget:
        """Returns where I/O would go, or raises if it is not allowed. It claims nothing."""


class PlanState(_Surroundings, Protocol):
    """The bench as it will be when a step's turn comes. A plan sends the drive nothing."""

    power: PowerRules | None  # None behind another run, when the outputs cannot be judged yet
    is_off: bool
    was_cycled: bool
    was_written: bool
    destroys: list[str]  # what may be lost apart from the target's own blocks, in words
    risks: list[str]  # what else may go wrong, in words

    def check_power_loss(self, dip: Dip | None, rail: str | None) -> None:
        """Raises unless the drive may lose its power while it writes."""

    def check_workload(self, workload: Workload) -> None:
        """Raises if the workload could not run. Notes its engine, and the time of one pass."""


@dataclass
class Window:
    """It has its segment once its `with` block has ended."""

    segment: Segment = None  # type: ignore[assignment]


class StepContext(_Surroundings, Protocol):
    """What a step can do while it runs. Times in ns are those of `time.monotonic_ns()`."""

    meter: LiveTrace
    supply: RunSupply
    memory: dict[Any, Any]  # shared by this kind's steps, until the run ends or is resumed

    def checkpoint(self) -> None:
        """Call it often during long work. It raises when the run must stop."""

    def wait(self, duration_s: float) -> None: ...

    def set_phase(self, phase: str | None, planned_s: float = 0) -> None:
        """Shows what the step is busy with, and how long that will take at least."""

    def log(self, text: str) -> None:
        """Adds a line to the run's log, which is on disk when this returns."""

    def claimed(self) -> AbstractContextManager[IoTarget]:
        """Keeps the target from other users. Write to it only if the action `writes`."""

    def timed_reads(self, count: int, gap_s: float, block_bytes: int = 4096) -> list[TimedRead]:
        """Sends single random reads, with a gap before each and after the last.

        It first starts a process, which takes time. So take a window from the reads' own times.
        """

    def run_workload(self, workload: Workload) -> Segment: ...

    def run_io(self, work: IoWork, under: UnderSettings | None = None) -> Segment | None:
        """Measures `work` on the claimed target, with SMART and the drive's settings."""

    def measuring(self, sync: Sync = HOST_TIMER) -> AbstractContextManager[Window]:
        """Measures a `with` block."""

    def measure(
        self, window_ns: tuple[int, int], sync: Sync = HOST_TIMER, io: IoFigures | None = None
    ) -> Segment:
        """Measures a stretch of host time that is over."""

    def measure_samples(self, trace: Trace, indices: tuple[int, int], sync: Sync) -> Segment: ...


def _those_with_the_figure(segments: list[Segment], figure: str) -> Judged:
    """If none has it, all are judged, so that the limit is unusable and does not vanish."""
    having = [segment for segment in segments if FIGURES[figure].read(segment) is not None]
    return [(segment, None) for segment in having or segments]


@dataclass(frozen=True, eq=False)
class StepKind(Generic[ActionT]):
    """Only `settings` and `run` are needed. An action is one step's settings."""

    settings: type[ActionT]
    # It yields each segment as soon as it has it. `Unsupported` leaves the step out.
    run: Callable[[ActionT, StepContext], Iterable[Segment]]
    _: KW_ONLY
    # It raises if the step cannot run, and fills in `state.planned`.
    plan: Callable[[ActionT, PlanState], None] = lambda action, state: None
    # The keys whose values its title shows, so that a matrix need not add them.
    # By default they are those that differ from their defaults.
    title_keys: Collection[str] | None = None
    # The drive's condition after a step that wrote. In a plan there are no segments.
    leaves: Callable[[ActionT, DriveCondition, list[Segment]], DriveCondition] = (
        lambda action, condition, segments: condition.disturbed()
    )
    resumes: Callable[[ActionT], Resume] = lambda action: "needs_preparation"
    results: Callable[[ActionT, Step, list[Segment]], Iterable[Result]] = lambda *_: ()
    # The segments that stand for the step in repeats and summaries.
    representatives: Callable[[list[Segment]], list[Segment]] = list
    # What a limit on the named figure is held against.
    judged: Callable[[list[Segment], str], Judged] = _those_with_the_figure
    # It is called as the run starts, if a step of this kind comes after a write.
    before_writes: Callable[[StepContext], None] | None = None
    applies_settings: bool = False  # else the runner holds its `condition` and cap around it
    reads_smart: bool = False  # through `run_io`; else the runner reads it around each segment
    changes_supply: bool = False  # so a resumed run starts from the voltages that it first found
    discards: bool = False  # a `recovery` summary compares the I/O before it with that after
    unusable: str | None = None  # why it only stands in for a stored run's plug-in

    @property
    def setting_keys(self) -> list[str]:
        settings: type = self.settings
        return keys_of(settings)

    def __post_init__(self) -> None:
        if not issubclass(self.settings, Action):
            raise TypeError(f"{self.settings.__name__} does not derive from Action")
        self.settings.model_json_schema()  # a faulty model must fail here, and spoil no other


def as_part(segment: Segment, label: str, key: str | None = None) -> Segment:
    """Tells one of a step's several segments from the others, in its name and its test key."""
    segment.name = f"{segment.name}, {label}"
    segment.test = segment.test.changed(part=key or label)
    return segment

"""A sequence as it is run: flat lists of steps. `rig.language` makes one from what people write."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, SerializeAsAny, model_validator

from rig.figures.table import FIGURES
from rig.models.actions import Action
from rig.models.criteria import FindingCode, Limit, StepLimits
from rig.models.fields import MAX_DURATION_S, Count, Flag, InputModel, Keep, Name, Seconds
from rig.models.review import Day
from rig.models.test_id import Role, TestId

if TYPE_CHECKING:
    from rig.kinds.step import Resume, StepKind

MAX_STEPS = 10_000
PHASES = "setup", "steps", "teardown"

Phase = Literal["setup", "steps", "teardown"]
SummaryKind = Literal[
    "knee",
    "change",
    "consistency",
    "write_cache",
    "recovery",
    "typical_load",
    "highest_power",
    "heat",
]


class Membership(InputModel):
    """Steps with the same kind and number belong together."""

    kind: SummaryKind | Literal["headline", "spread", "together", "power_states", "claims", "day"]
    number: Count
    name: str = ""
    test_name: str = Field("", description="Its name without any power cap.")
    variant: str = Field("", description="In a `change`, its point of the matrix.")
    counterpart: Count = Field(0, description="In a `change`, the same in every variant.")
    idle_tolerance_percent: float | None = Field(None, description="In `claims`.")
    day: Day | None = None


class Origin(InputModel):
    """Where a step came from. Filled in for you."""

    source: str = Field("", examples=["mixed.yaml, line 12"])
    field: str = Field(examples=["steps[1].steps[0]"])
    test_name: str | None = Field(None, description="The step's name without any power cap.")
    point: dict[str, Any] = Field({}, description="Its value of each matrix.")
    repetition: Count | None = Field(None, description="From 1.")
    groups: list[Membership] = Field([])


class StepFields(InputModel):
    name: Name | None = None
    tag: Name | None = Field(None, description="Tells apart steps that have the same settings.")
    sweep: Name | None = Field(None, description="A report draws its points as curves, not bars.")
    role: Literal["test", "support"] | None = Field(
        None, description="A report gives a `support` step no chart."
    )
    limits: StepLimits | None = None
    place: Origin | None = None


class Step(StepFields):
    """Each kind has a subclass, in which `action` is written under the kind's key."""

    key: ClassVar[str]
    kind: ClassVar["StepKind[Any]"]

    action: Action

    @model_validator(mode="after")
    def _has_its_limits_figures(self) -> Self:
        for name in self.given_limits:
            if not self.has_figure(name):
                raise ValueError(f"this {self.key} step has no {name} to limit. Remove it.")
        return self

    def has_figure(self, name: str) -> bool:
        return self.action.can_measure(FIGURES[name].needs)

    def with_action(self, action: Action) -> Self:
        return self if action is self.action else self.model_copy(update={"action": action})

    @property
    def action_title(self) -> str:
        return self.action.title if self.action.test_id.kind else self.key + self.action.title

    @property
    def title(self) -> str:
        return self.name or self.action_title

    @property
    def test_id(self) -> TestId:
        test, name = self.action.test_id, self.place.test_name if self.place else self.name
        if not test.kind:
            test = test.changed(kind=self.key, title=self.key + test.title)
        return test.changed(tag=self.tag, sweep=self.sweep, name=name)

    @property
    def segment_role(self) -> Role:
        if self.action.role != "test":
            return self.action.role
        return self.role or ("sweep" if self.sweep else "test")

    @property
    def given_limits(self) -> dict[str, Limit]:
        return self.limits.given() if self.limits else {}

    @property
    def resumes(self) -> "Resume":
        return self.kind.resumes(self.action)

    @property
    def groups(self) -> list[Membership]:
        return self.place.groups if self.place else []


class Simulation(InputModel):
    """What the sequence runs on when no bench is given."""

    profile: str = Field(pattern=r"^[a-z0-9-]+$")
    parameters: dict[str, Any] = Field({}, description="Other defaults, to suit that drive.")


class SequenceFields(InputModel):
    version: Literal[1] = 1
    name: Name = "sequence"
    description: str | None = None
    keep: Keep = Field("full", description="The finest detail that stays on disk.")
    check_wiring: Flag | None = Field(
        None, description="First see that reads move the meter. Default: in runs of 60 s or more."
    )
    calibrate_sync: Flag = Field(False, description="First bound the meter's delay with reads.")
    smart: Flag = Field(True, description="Read it before and after each step.")
    temperature_every_s: Seconds | None = Field(
        None,
        alias="temperature_every",
        ge=0,
        le=MAX_DURATION_S,
        description="Under load; 0 is never. "
        "Default: 10 s; on SATA, only for a `temperature` limit.",
    )
    reconnects: Count = Field(0, ge=0, le=100, description="How often to go on after a lost meter.")
    reconnect_limit_s: Seconds = Field(
        300, alias="reconnect_limit", ge=0, le=MAX_DURATION_S, description="The wait for it."
    )
    wear: Flag = Field(False, description="Give the run's wear, from SMART.")
    accept_warnings: list[FindingCode] = Field(
        [], description="Findings with these codes do not make a limit unusable."
    )
    simulation: Simulation | None = None
    parameters: dict[str, Any] = Field({}, description="Values for each `${name}` in the rest.")


class Sequence(SequenceFields):
    setup: list[SerializeAsAny[Step]] = Field([], max_length=MAX_STEPS)
    steps: list[SerializeAsAny[Step]] = Field(min_length=1, max_length=MAX_STEPS)
    teardown: list[SerializeAsAny[Step]] = Field([], max_length=MAX_STEPS)

    @property
    def all_steps(self) -> list[Step]:
        """A step's number is its place in this."""
        return [*self.setup, *self.steps, *self.teardown]

    @property
    def teardown_from(self) -> int:
        return len(self.setup) + len(self.steps)

    def phase(self, number: int) -> Phase:
        if number < len(self.setup):
            return "setup"
        return "steps" if number < self.teardown_from else "teardown"

    def with_steps(self, steps: list[Step]) -> Self:
        """The same, with other `all_steps`."""
        first, last = len(self.setup), self.teardown_from
        parts = {"setup": steps[:first], "steps": steps[first:last], "teardown": steps[last:]}
        return self.model_copy(update=parts)

    def document(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

"""The `supply` step."""

import time
from collections.abc import Iterator
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from rig.errors import Refused
from rig.figures.figure import Measurement
from rig.kinds.step import PlanState, PowerRules, RunSupply, StepContext, StepKind
from rig.models.actions import Action
from rig.models.fields import Percent
from rig.models.power import PowerChange
from rig.models.run import Segment, Sync
from rig.models.test_id import Role, TestId

_SETTLE_S = 0.1
_BY_COMMANDS = Sync(method="the supply's commands", uncertainty_s=0.05)


class SupplyChange(PowerChange, Action):
    """Changes the outputs. Voltages are put back when the run ends."""

    role: ClassVar[Role] = "support"

    margin_percent: Percent | None = Field(
        None, alias="margin", ge=-50, le=50, description="An offset from nominal, like `-5%`."
    )

    @model_validator(mode="after")
    def _one_clear_change(self) -> Self:
        if self.mode:
            raise ValueError("a sequence cannot change the output mode. Use `rig power --mode`.")
        if self.volts and self.margin_percent is not None:
            raise ValueError("`volts` and `margin` do the same. Give one of them.")
        if not self._parts:
            raise ValueError("it changes nothing. Give `volts`, `margin`, `cycle` or `pattern`.")
        return self

    @property
    def is_one_job(self) -> bool:
        return True

    @property
    def only_sets_volts(self) -> bool:
        return self.on is None and not (self.cycle_s or self.pattern)

    @property
    def planned_s(self) -> float:
        return (self.cycle_s or 0) + (self.pattern.duration_s if self.pattern else 0)

    @property
    def measures(self) -> set[Measurement]:
        return set()

    @property
    def test_id(self) -> TestId:
        return TestId(kind="supply", title=f"supply {', '.join(self._parts)}")

    @property
    def _parts(self) -> list[str]:
        parts: list[Any] = [f"{rail} at {volts:g} V" for rail, volts in self.volts.items()]
        parts += [self.margin_percent is not None and f"at {self.margin_percent:+g}%"]
        parts += [self.on is not None and ("on" if self.on else "off")]
        parts += [self.cycle_s and "cycle", self.pattern and "pattern"]
        return list(filter(None, parts))


def _power_change(supply: SupplyChange, power: PowerRules | RunSupply) -> PowerChange:
    fields = {name: getattr(supply, name) for name in PowerChange.model_fields}
    if supply.margin_percent is not None:
        share = 1 + supply.margin_percent / 100
        fields["volts"] = {rail: round(v * share, 3) for rail, v in power.nominal_v().items()}
        if not fields["volts"]:
            raise Refused("This bench can set no voltage. Check its meter, and its `rails`.")
    return PowerChange().model_copy(update=fields)


def plan(supply: SupplyChange, state: PlanState) -> None:
    if state.power:
        state.power.check_ahead(_power_change(supply, state.power))
    state.planned.cuts_power = supply.cuts
    state.is_off = supply.on is False or (state.is_off and not supply.ends_on)


def run(supply: SupplyChange, context: StepContext) -> Iterator[Segment]:
    change = _power_change(supply, context.supply).model_copy(update={"pattern": None})
    context.supply.change(change, f"Changing the {supply.title}.")
    time.sleep(_SETTLE_S)
    if supply.pattern:
        with context.measuring(_BY_COMMANDS) as window:
            context.supply.change(PowerChange(pattern=supply.pattern))
        yield window.segment


KIND = StepKind(
    SupplyChange,
    run,
    plan=plan,
    title_keys={"margin", "volts"},
    resumes=lambda supply: "repeated" if supply.only_sets_volts else "independent",
    representatives=lambda _: [],
    changes_supply=True,
)

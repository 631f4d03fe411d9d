"""Changes to the outputs, and their state."""

import itertools
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from rig.models.base import Model
from rig.models.fields import Count, InputModel, Seconds, Volts
from rig.models.rails import RailName, rail_name

MAX_WAIT_S = 60
"""The longest change. A change blocks until it is over, and no run starts meanwhile."""

OutputMode = Annotated[Literal["5V", "3V3"], BeforeValidator(rail_name)]
Ability = Literal["switch", "mode", "voltage", "pattern"]


class PatternPoint(InputModel):
    at_s: Seconds = Field(alias="at", ge=0, le=MAX_WAIT_S, description="From the pattern's start.")
    offset_v: Volts = Field(alias="offset", ge=-15, le=15, description="From the set voltage.")
    ramp: bool = Field(False, description="Reach it in a straight line, not in a step.")

    @property
    def at_us(self) -> int:
        return round(self.at_s * 1e6)


class Pattern(InputModel):
    rails: dict[RailName, Annotated[list[PatternPoint], Field(min_length=1, max_length=1023)]] = (
        Field(min_length=1)
    )
    repeats: Count = Field(1, ge=1, le=65_535)

    @field_validator("rails")
    @classmethod
    def _well_formed(cls, rails: dict[str, list[PatternPoint]]) -> dict[str, list[PatternPoint]]:
        for name, points in rails.items():
            if any(a.at_us >= b.at_us for a, b in itertools.pairwise(points)):
                raise ValueError(f"the times on {name} must rise, by at least 1 µs. Reorder them.")
            if points[-1].offset_v:
                raise ValueError(
                    f"the pattern would leave {name} off its set voltage. End it at offset 0."
                )
        return rails

    @model_validator(mode="after")
    def _short_enough(self) -> Self:
        if self.duration_s > MAX_WAIT_S:
            raise ValueError(f"it lasts over {MAX_WAIT_S} s with its repeats. Shorten it.")
        return self

    @property
    def duration_s(self) -> float:
        return max(points[-1].at_s for points in self.rails.values()) * self.repeats


class PowerChange(InputModel):
    """Keys left out stay as they are. Order: off, mode, voltages, on, pattern."""

    on: bool | None = Field(None, description="Switches the outputs on or off.")
    cycle_s: Seconds | None = Field(
        None, alias="cycle", ge=0.01, le=MAX_WAIT_S, description="Cuts the power for this long."
    )
    mode: OutputMode | None = Field(
        None, description="The low rail's nominal voltage. A sequence may not change it."
    )
    volts: dict[RailName, Volts] = Field(
        {}, examples=[{"5V": "4.75V"}], description="New voltages, like `{12V: 11.4V}`."
    )
    pattern: Pattern | None = Field(None, description="Changes of voltage that the module plays.")

    @model_validator(mode="after")
    def _no_contradiction(self) -> Self:
        if self.on is False and (self.cycle_s or self.pattern):
            raise ValueError("a cycle or a pattern leaves the outputs on. Switch off afterwards.")
        return self

    @property
    def cuts(self) -> bool:
        return self.on is False or self.cycle_s is not None

    @property
    def ends_on(self) -> bool:
        return bool(self.on or self.cycle_s)


class RailState(Model):
    used: bool = Field(description="Whether it counts towards the drive's power.")
    set_v: float | None = Field(description="Null if the supply would not say.")
    min_v: float
    max_v: float


class PowerState(Model):
    simulated: bool
    on: bool | None = Field(description="Null if the supply would not say, or only some are on.")
    mode: str | None
    rails: dict[str, RailState] = Field(description="Those whose voltage can be set.")
    abilities: list[Ability] = Field(description="What this instrument can change.")
    warnings: list[str] = Field([], description="Live outputs that the bench file does not allow.")

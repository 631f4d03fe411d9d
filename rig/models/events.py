"""Stretches of a trace above a level."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from rig import units
from rig.models.base import Model
from rig.models.fields import InputModel, Seconds
from rig.models.rails import RailName

MOST_LISTED = 100_000


class Stretch(InputModel):
    """A segment or a range of a run's trace. The default is all of it."""

    segment: str | None = Field(None, description="Its name or id.")
    start_s: Seconds | None = Field(None, ge=0)
    end_s: Seconds | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _one_stretch(self) -> Self:
        if self.segment and (self.start_s, self.end_s) != (None, None):
            raise ValueError("a segment has its own start and end. Give it, or the times.")
        return self


def _level(text: object) -> str:
    unit = units.fold_unit(str(text).strip())[-1:]
    if unit not in ("w", "a"):
        raise ValueError(f"{str(text)[:40]!r} has no unit. Write it like 6W, 500mW or 1.5A.")
    (units.parse_amps if unit == "a" else units.parse_watts)(text)
    return str(text).strip()


class EventRequest(Stretch):
    above: Annotated[str, BeforeValidator(_level)] = Field(examples=["6W", "1.5A"])
    over: Seconds | None = Field(None, gt=0, description="A moving mean. Default: single samples.")
    rail: RailName | None = Field(None, description="Whose current, if several rails have one.")
    limit: int = Field(100, ge=0, le=MOST_LISTED)
    offset: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _a_rail_has_a_current(self) -> Self:
        if self.rail and not self.is_current:
            raise ValueError("a level on one rail is a current. Write it like 1.5A.")
        return self

    @property
    def is_current(self) -> bool:
        return units.fold_unit(self.above).endswith("a")

    @property
    def level(self) -> float:
        return (units.parse_amps if self.is_current else units.parse_watts)(self.above)


class Event(Model):
    """Where its samples were not kept, it lies somewhere from `start_s` to `end_s`."""

    start_s: float
    end_s: float
    duration_s: float | None = Field(description="Null if its samples were not kept.")
    peak_w: float | None = Field(description="The highest total power, averaged like the level.")
    peak_a: float | None = Field(description="The same for the rail, if the level is a current.")
    energy_j: float | None = Field(description="All that flowed in it, on every rail.")
    segment: str | None = Field(None, description="The name of the one that it starts in.")
    read_iops: float | None = Field(None, description="Around that time.")
    write_iops: float | None = None
    text: str = ""


class Events(Model):
    count: int
    exact: bool = Field(description="False if samples were not kept, so that there may be more.")
    share: float | None = Field(description="Of the time that has samples, if it is exact.")
    over_s: float = Field(description="The mean's length, as a whole number of samples.")
    simulated: bool
    text: str
    events: list[Event] = Field(description="From `offset`, in time order.")

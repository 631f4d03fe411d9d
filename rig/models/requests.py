"""What callers ask of a service, and the plan that answers a dry run."""

from typing import Annotated, Any, Self

from pydantic import Field, computed_field, model_validator

from rig.models.base import Model
from rig.models.fields import (
    MAX_DURATION_S,
    Count,
    InputModel,
    Keep,
    Name,
    Ohms,
    Percent,
    Seconds,
    Volts,
)
from rig.models.meta import WithMeta
from rig.models.rails import RailName
from rig.models.sequence import Phase
from rig.units import rough_duration


class RecordingRequest(WithMeta):
    name: Name = "recording"
    duration_s: Seconds | None = Field(
        None, alias="duration", gt=0, le=MAX_DURATION_S, description="Default: until it is stopped."
    )
    keep: Keep = "full"


class ZeroRequest(WithMeta):
    """A capture with the outputs on and no drive, which gives each rail's offset and noise."""

    name: Name = "zero"
    duration_s: Seconds = Field(5, alias="duration", ge=0.1, le=30)


class CalibrationRequest(WithMeta):
    """A capture with known resistors in place of the drive, which gives each rail's error."""

    name: Name = "calibration"
    duration_s: Seconds = Field(5, alias="duration", ge=0.1, le=30)
    loads: dict[RailName, Annotated[Ohms, Field(gt=0)]] = Field(
        alias="load", min_length=1, examples=[{"5V": "560ohm"}]
    )
    tolerance_percent: Percent = Field(
        alias="tolerance", gt=0, le=10, description="The resistors'."
    )
    volts: dict[RailName, Annotated[Volts, Field(gt=0)]] = Field(
        {}, description="A multimeter's readings, with the resistors connected."
    )
    volts_percent: Percent | None = Field(
        None, alias="volts_tolerance", gt=0, le=10, description="The multimeter's."
    )

    @model_validator(mode="after")
    def _multimeter_is_whole(self) -> Self:
        if bool(self.volts) != (self.volts_percent is not None):
            raise ValueError("a multimeter's reading and its tolerance go together. Give both.")
        for rail in self.volts.keys() - self.loads.keys():
            raise ValueError(f"{rail} has a multimeter's reading but no load. Give its resistor.")
        return self


class MarkRequest(WithMeta):
    name: Name


class WriteBack(Model):
    wrote: bool = Field(description="False if nothing was waiting in the cache.")


class SegmentRequest(WithMeta):
    """A stretch of a recording, by the service's CLOCK_MONOTONIC as GET /clock gives it."""

    name: Name
    start_ns: Count = Field(ge=0, lt=2**63)
    end_ns: Count = Field(ge=0, lt=2**63)
    uncertainty_s: Seconds = Field(0, alias="uncertainty", ge=0, description="The caller's own.")


class WindowName(InputModel):
    name: Annotated[Name, Field(max_length=80)]


class WindowRequest(WindowName):
    start_s: Seconds = Field(ge=0)
    end_s: Seconds = Field(ge=0)
    replaces: str | None = Field(None, description="The id of the saved segment that has the name.")


class Clock(Model):
    monotonic_ns: int


class Suite(Model):
    name: str
    description: str | None = None
    parameters: dict[str, Any] = Field({}, description="With their defaults.")
    scales: dict[str, dict[str, Any]] = {}
    help: dict[str, str] = Field({}, description="A line about each parameter.")


class StoredReplay(Model):
    id: str
    ios: int
    writes: bool
    duration_s: float


class PlannedStep(Model):
    name: str
    number: int
    phase: Phase
    planned_s: float
    guessed_s: float = Field(0, description="Of that, what hangs on the drive's speed.")
    range_s: tuple[float, float] | None = Field(None, description="Set if it is open-ended.")
    target: str | None
    engine: str | None = None
    overwrites: bool = False
    cuts_power: bool = False
    reused: bool = Field(False, description="The drive will already be in this condition.")
    unsupported: str | None = Field(None, description="Why it will be left out, if it will.")


class Plan(Model):
    name: str
    simulated: bool
    steps: list[PlannedStep]
    planned_s: float = Field(description="Without file layout.")
    guessed_s: float
    range_s: tuple[float, float] | None = Field(None, description="Set if a step is open-ended.")
    disk_bytes: int = Field(description="An estimate.")
    destroys: list[str] = Field(description="What will be overwritten, in words.")
    risks: list[str] = Field([], description="What else may go wrong, in words.")

    @computed_field(description="The time that it takes, in words.")  # type: ignore[prop-decorator]
    @property
    def time_text(self) -> str:
        if self.range_s and self.range_s[1] > 1.25 * self.range_s[0]:
            return " to ".join(rough_duration(round(it)) for it in self.range_s)
        return f"about {rough_duration(self.planned_s)}"

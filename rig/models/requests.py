"""What callers ask of a service, and the plan that answers a dry run."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, SkipValidation

from rig.models.fields import MAX_DURATION_S, InputModel, Keep, Name, Seconds
from rig.models.sequence import Sequence


class RunRequest(InputModel):
    """Either a shipped suite or a whole sequence."""

    suite: str | None = None
    # Validated later, once its parameters are filled in.
    sequence: Annotated[Sequence | None, SkipValidation] = None
    parameters: dict[str, Any] = Field({}, description="Overrides for the sequence's own.")


class RecordingRequest(InputModel):
    name: Name = "recording"
    duration_s: Seconds | None = Field(
        None, alias="duration", gt=0, le=MAX_DURATION_S, description="Default: until it is stopped."
    )
    keep: Keep = "full"


class ZeroRequest(InputModel):
    """A capture with the outputs on and no drive, which gives each rail's offset and noise."""

    name: Name = "zero"
    duration_s: Seconds = Field(5, alias="duration", ge=0.1, le=30)


class MarkRequest(InputModel):
    name: Name


class PlannedStep(BaseModel):
    name: str
    planned_s: float
    target: str | None
    engine: str | None
    overwrites: bool
    cuts_power: bool = False
    unsupported: str | None = Field(None, description="Why it will be left out, if it will.")


class Plan(BaseModel):
    name: str
    simulated: bool
    steps: list[PlannedStep]
    planned_s: float = Field(description="Without file layout, erasing, and waiting to settle.")
    disk_bytes: int = Field(description="An estimate.")

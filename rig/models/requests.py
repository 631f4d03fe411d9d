"""What callers ask of a service, and the plan that answers a dry run."""

from typing import Any

from pydantic import Field

from rig.models.base import Model
from rig.models.fields import MAX_DURATION_S, Count, InputModel, Keep, Name, Seconds
from rig.models.sequence import Phase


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


class WriteBack(Model):
    wrote: bool = Field(description="False if nothing was waiting in the cache.")


class SegmentRequest(InputModel):
    """A stretch of a recording, by the service's CLOCK_MONOTONIC as GET /clock gives it."""

    name: Name
    start_ns: Count = Field(ge=0, lt=2**63)
    end_ns: Count = Field(ge=0, lt=2**63)
    uncertainty_s: Seconds = Field(0, alias="uncertainty", ge=0, description="The caller's own.")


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
    planned_s: float = Field(description="Without file layout, erasing, and waiting to settle.")
    guessed_s: float
    disk_bytes: int = Field(description="An estimate.")
    destroys: list[str] = Field(description="What will be overwritten, in words.")

"""A baseline: the runs that later ones are held against, and by what tolerances."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from rig.models.base import Model
from rig.models.criteria import FindingCode
from rig.models.diff import MOST_RUNS_A_SIDE
from rig.models.fields import Flag, InputModel, Name
from rig.models.run import Run, now

BaselineName = Annotated[str, StringConstraints(max_length=200)]

_WITHOUT_FIGURES: Any = {"runs": {"__all__": {"segments": {"__all__": {"figures"}}}}}


class Criteria(InputModel):
    tolerances: list[Name] = Field(
        [], max_length=200, examples=[["3%", "wakeups=10%", "idle:mean_power=5mW"]]
    )
    accept: list[FindingCode] = Field([], max_length=100, description="Findings to overlook.")


class BaselineRequest(Criteria):
    """A baseline's file is one too."""

    format_version: Literal[1] = 1
    name: BaselineName = ""
    created_at: datetime | None = None
    runs: list[str | Run] = Field(
        min_length=1, max_length=MOST_RUNS_A_SIDE, description="Their ids, or their documents."
    )
    replace: Flag = Field(False, description="Overwrite a baseline that has this name.")


class GateRequest(Criteria):
    """Its criteria are added to the baseline's own."""

    baseline: str | BaselineRequest = Field(description="A baseline's name, or a run's id.")


class BaselineSummary(Model):
    name: str
    created_at: datetime
    runs: list[str] = Field(description="Their ids.")
    drive: str | None
    firmware: str | None
    simulated: bool
    tolerances: list[str]


class Baseline(Model):
    format_version: Literal[1] = 1
    name: str = ""
    created_at: datetime = Field(default_factory=now)
    tolerances: list[str] = []
    accept: list[str] = []
    runs: list[Run] = Field(min_length=1, description="Copies, with only what a gate needs.")

    @property
    def summary(self) -> BaselineSummary:
        drive = self.runs[0].drive
        return BaselineSummary(
            name=self.name,
            created_at=self.created_at,
            runs=[run.id for run in self.runs],
            drive=drive.model if drive else None,
            firmware=drive.firmware if drive else None,
            simulated=self.runs[0].simulated,
            tolerances=self.tolerances,
        )

    def document(self) -> str:
        """Its file. Figures are left out, as they are worked out when a run is read."""
        return self.model_dump_json(exclude=_WITHOUT_FIGURES, indent=1) + "\n"

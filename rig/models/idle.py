"""The figures of an idle step. docs/idle.md defines each."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rig.models.base import Model
from rig.models.drive import IdleCondition

Verdict = Literal["reached", "ambiguous", "not reached", "as set", "as is"]


class Level(Model):
    watts: float
    share: float = Field(description="Of the window's time.")
    scatter_w: float | None = None


class WakeFigures(Model):
    """Medians over single reads, each sent to the sleeping drive."""

    count: int
    latency_s: float | None = Field(
        description="Beyond that of the same read with power saving off. Null if that was slower."
    )
    latency_uncertainty_s: float
    awake_latency_s: float
    exit_energy_j: float = Field(description="Above sleep, until the read completes.")
    energy_j: float | None = Field(description="Above sleep, until it sleeps again.")
    energy_scatter_j: float | None = None

    @model_validator(mode="after")
    def _never_negative(self) -> Self:
        """Just under zero is noise. Further under, the two sets of reads cannot be compared."""
        if self.latency_s is not None and self.latency_s < 0:
            self.latency_s = 0 if -self.latency_s <= self.latency_uncertainty_s else None
        return self


class IdleFigures(Model):
    condition: IdleCondition | None
    verdict: Verdict
    label: str = Field(description="What the figure may be called.", examples=["slumber"])
    mean_w: float | None = Field(description="Null if the condition was not reached.")
    bound_w: float | None = Field(description="The mean's ±. Null if none of the meter's is known.")
    bound_from: str | None = Field(description="The zero in use: its run's id, or `bench file`.")
    text: str = Field(examples=["45 ± 11 mW", "< 12 mW", "not reached"])
    floor_w: float | None = Field(description="The lowest level.")
    levels: list[Level] = Field(description="Lowest first. The rest of the time is between them.")
    resolution_s: float = Field(description="Levels and wake-ups are found in means this long.")
    wakeups_per_min: float | None
    wakeups_scatter_per_min: float | None = None
    fall_asleep_s: float | None
    fall_asleep_scatter_s: float | None = None
    settled: bool
    waited_s: float = Field(description="Before the window opened.")
    references_w: dict[str, float] = Field(description="The lighter conditions, as measured.")
    evidence: list[str]
    foreign_commands: int | None = Field(description="In the window. Null if they cannot be seen.")
    wake: WakeFigures | None = None

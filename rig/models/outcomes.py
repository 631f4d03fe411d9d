"""What a sequence found beyond its segments. docs/suites.md defines each result's figures."""

from typing import Literal

from pydantic import Field

from rig.models.base import Model
from rig.models.finding import WithFindings

Outcome = Literal["pass", "marginal", "unusable", "fail"]
"""Best first. `fail` is the drive's doing, and `unusable` the measurement's."""
Unjudged = Literal["not declared", "not resolved"]
"""A claim that the drive does not make, or that is too small for the bench to see."""
Claim = Literal["max_power", "idle_power", "active_power", "exit_latency", "rank", "self_reported"]
ResultKind = Literal[
    "knee", "spread", "change", "act", "steady_state", "consistency", "write_cache", "recovery",
    "replay", "wear", "headline", "claims", "power_loss", "brown_out", "copy", "typical_load",
    "highest_power", "day", "heat",
] | str  # fmt: skip


class LimitCheck(Model):
    name: str = Field(description="Of the segment or, if there is none, the step.")
    figure: str = Field(examples=["mean_power"])
    outcome: Outcome | Unjudged
    value: float | None
    low: float | None = Field(None, description="The interval that was judged, up to `high`.")
    high: float | None = None
    unit: str
    min: float | None
    max: float | None
    baseline: float | None = Field(None, description="Its mean there, if this is a gate's check.")
    detectable: float | None = Field(None, description="The least change that fails the gate.")
    detail: str
    step: int | None = None
    segment: str | None = Field(None, description="Its id.")
    claim: Claim | None = Field(None, description="Set if the limit is the drive's own claim.")
    power_state: int | None = None
    declared: str | None = Field(None, description="The claim, in words.")
    measured: str | None = Field(None, description="The value with its bar, in words.")

    @property
    def counts_as(self) -> Outcome | None:
        """In the verdict. A wide bar never turns a value beyond its limit into a pass."""
        if self.outcome == "not declared":
            return None
        if self.outcome != "not resolved":
            return self.outcome
        value = self.value or 0
        is_within = (self.min is None or self.min <= value) and (
            self.max is None or value <= self.max
        )
        return "marginal" if is_within else "unusable"


class Gate(Model):
    """How a run fared against a baseline. Its checks are among the run's."""

    baseline: str | None = Field(description="Its name, if it has one.")
    runs: list[str] = Field(description="The ids of the baseline's runs.")
    tolerances: list[str]
    accept: list[str]
    outcome: Outcome
    summary: str = Field(description="What changed, in sentences for a merge request.")


class Result(WithFindings):
    kind: ResultKind = Field(description="A plug-in's own looks like `package.kind`.")
    name: str
    test_name: str | None = Field(None, description="Its name without any power cap.")
    test_key: str = Field(description="The same for the same test on any drive.")
    figures: dict[str, bool | float | None]
    text: str = Field(description="The figures in a line.")
    table: list[list[str]] = Field([], description="More of them, as text, with headings first.")
    segments: list[str] = Field(description="The ids of those that it rests on.")


class ActTrial(Model):
    label: Literal["ACT", "ACT-like"]
    load: float = Field(description="The multiple of ACT's 1x.")
    lasted: bool = Field(description="Whether the drive kept up with it for the whole time.")
    slow_shares: dict[str, float] = Field(examples=[{"1ms": 0.02, "8ms": 0.001, "64ms": 0}])
    passed: bool


class ReplayFigures(Model):
    busy_s: float = Field(description="With at least one I/O under way.")
    data_rate_mb_per_s: float = Field(description="The bytes moved, over the busy time.")
    service_time_us: float = Field(description="The mean latency.")
    recorded_s: float = Field(description="The trace's own length, with its gaps as cut.")
    skipped_trims: int


class EnteredFigure(Model):
    drive: str
    test: str
    value: float
    unit: str = Field(description="As docs/reports.md spells it.", examples=["mW"])
    date: str | None = Field(None, description="As it was written.")

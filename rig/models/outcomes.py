"""What a sequence found beyond its segments. docs/suites.md defines each result's figures."""

from typing import Literal

from pydantic import Field

from rig.models.base import Model
from rig.models.finding import WithFindings

Outcome = Literal["pass", "marginal", "unusable", "fail"]
"""Best first. `fail` is the drive's doing, and `unusable` the measurement's."""
ResultKind = Literal[
    "knee", "spread", "change", "act", "steady_state", "consistency", "write_cache", "recovery",
    "replay", "wear", "headline",
] | str  # fmt: skip


class LimitCheck(Model):
    name: str = Field(description="Of the segment or, if there is none, the step.")
    figure: str = Field(examples=["mean_power"])
    outcome: Outcome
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

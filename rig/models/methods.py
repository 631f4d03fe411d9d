"""The settings of an ACT search, which its engines need too. docs/suites.md describes it."""

from typing import ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from rig import units
from rig.figures.figure import Measurement
from rig.models.actions import IO_MEASURED, OverSpan
from rig.models.fields import Count, Multiple, Seconds
from rig.models.test_id import Role, TestId

ACT_READS_PER_S = 2000
ACT_RECORD_BYTES, ACT_BLOCK_BYTES = 1536, 128 * 1024
ACT_HOUR_S = 3600

_ACT_SLOW_SHARES = {1: 0.05, 8: 0.01, 64: 0.001}


class Act(OverSpan):
    """Searches for the highest multiple of Aerospike's ACT load that the drive passes."""

    role: ClassVar[Role] = "trial"

    start: Multiple = Field(150, gt=0, le=10_000, description="The first load to try, like `150x`.")
    step: str = Field(
        "5x", examples=["50%"], description="The change between loads, like `5x` or `50%`."
    )
    lowest: Multiple = Field(1, ge=0.01, description="The lowest load to try.")
    highest: Multiple = Field(1000, gt=0, le=10_000, description="The highest load to try.")
    duration_s: Seconds = Field(
        ACT_HOUR_S, alias="duration", ge=1, le=ACT_HOUR_S, description="How long each load runs."
    )
    latency_scale: Count = Field(
        1, ge=1, le=64, description="A power of two that multiplies the latency limits."
    )
    program: Literal["auto", "act_storage", "fio"] = Field(
        "auto",
        description="`auto` picks act_storage if it is installed and the target is a whole drive.",
    )

    @field_validator("step", mode="before")
    @classmethod
    def _a_real_step(cls, step: object) -> str:
        is_share = str(step).endswith("%")
        size = units.parse_percent(step) if is_share else units.parse_multiple(step)
        if not (1 <= size <= 90 if is_share else size >= 0.01):
            raise ValueError(f"{step} is not 0.01x or more, or 1% to 90%. Change it.")
        return str(step)

    @field_validator("latency_scale")
    @classmethod
    def _fits_acts_buckets(cls, scale: int) -> int:
        if scale.bit_count() != 1:
            raise ValueError("ACT counts latencies in powers of two. Write 2, 4, 8 and so on.")
        return scale

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.lowest <= self.start <= self.highest:
            raise ValueError("`start` must lie between `lowest` and `highest`. Change one.")
        return self

    def load(self, steps: int) -> float:
        """So many steps above the start."""
        if self.step.endswith("%"):
            return round(
                self.start * float((1 - units.parse_percent(self.step) / 100) ** -steps), 3
            )
        return round(self.start + steps * units.parse_multiple(self.step), 3)

    @property
    def slow_limits(self) -> dict[int, float]:
        """For so many ms, the share of small reads that may not be slower."""
        return {ms * self.latency_scale: share for ms, share in _ACT_SLOW_SHARES.items()}

    @property
    def writes(self) -> bool:
        return True

    @property
    def planned_s(self) -> float:
        return 3 * self.duration_s  # a guess at how many loads last their time

    @property
    def measures(self) -> set[Measurement]:
        return IO_MEASURED | {"act"}

    @property
    def test_id(self) -> TestId:
        scale = [f"latency{self.latency_scale}x"] if self.latency_scale > 1 else []
        return TestId(kind="act", settings=self._span_settings + scale, title="ACT")

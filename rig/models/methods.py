"""Steps that follow a method of their own. docs/suites.md describes each."""

import re
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from rig import units
from rig.figures.figure import Measurement
from rig.models.actions import IO_MEASURED, Action, OverSpan, UnderSettings, WithData, Workload
from rig.models.fields import (
    MAX_DURATION_S,
    ONE_PASS,
    Count,
    Flag,
    Multiple,
    Name,
    Percent,
    Seconds,
)
from rig.models.power import PowerChange
from rig.models.test_id import Role, TestId

STEADY_ROUNDS, MOST_ROUNDS = 5, 25
ACT_READS_PER_S = 2000
ACT_RECORD_BYTES, ACT_BLOCK_BYTES = 1536, 128 * 1024
ACT_HOUR_S = 3600

_DIGEST = "^[0-9a-f]{64}$"
_ACT_SLOW_SHARES = {1: 0.05, 8: 0.01, 64: 0.001}


class Precondition(WithData):
    """Writes all of the span. Left out if the run already has the drive in this condition."""

    role: ClassVar[Role] = "preparation"

    pattern: Literal["random", "sequential"] = Field(description="Of 4k, or of 128k.")
    passes: Count = Field(2, ge=1, le=100)
    steady_state: Flag = Field(False, description="Then go on until SNIA's rule is met.")
    round_s: Seconds = Field(60, alias="round", ge=0.01, le=3600, description="For that rule.")
    queue_depth: Count = Field(32, ge=1, le=1024)

    def workload(self, duration: object = ONE_PASS) -> Workload:
        fields = self.model_dump(mode="json", include={*WithData.model_fields, "queue_depth"})
        block_size = "4k" if self.pattern == "random" else "128k"
        fields |= {"pattern": self.pattern, "block_size": block_size, "read": "0%"}
        return Workload.model_validate(fields | {"duration": duration})

    @property
    def writes(self) -> bool:
        return True

    @property
    def planned_s(self) -> float:
        return self.steady_state * STEADY_ROUNDS * self.round_s

    @property
    def test_id(self) -> TestId:
        title = f"{self.pattern} conditioning{self._data_title}"
        return TestId(
            kind="precondition", settings=[self.pattern, *self._data_settings], title=title
        )


class Act(OverSpan):
    """Searches for the highest multiple of Aerospike's ACT load that the drive passes."""

    role: ClassVar[Role] = "trial"

    start: Multiple = Field(150, gt=0, le=10_000)
    step: str = Field("5x", description="Between loads: a multiple, or a share.", examples=["50%"])
    lowest: Multiple = Field(1, ge=0.01)
    highest: Multiple = Field(1000, gt=0, le=10_000)
    duration_s: Seconds = Field(ACT_HOUR_S, alias="duration", ge=1, le=ACT_HOUR_S)
    latency_scale: Count = Field(
        1, ge=1, le=64, description="Multiplies ACT's latency limits, for a slow drive."
    )
    program: Literal["auto", "act_storage", "fio"] = "auto"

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


class Replay(UnderSettings):
    """Sends a recorded trace's I/O to the target, whatever it was recorded on."""

    file: str | None = Field(None, description="A fio iolog or a blktrace. Not over REST.")
    id: str | None = Field(None, pattern=_DIGEST, description="From POST /replays.")
    label: Name | None = Field(None, description="Default: the file's name.")
    queue_depth: Count = Field(32, ge=1, le=1024, description="The most I/Os under way.")
    longest_gap_s: Seconds | None = Field(
        None, alias="longest_gap", ge=0, le=MAX_DURATION_S, description="Default: as recorded."
    )
    wrap: Flag = Field(False, description="Fold offsets beyond the target back into it.")

    @model_validator(mode="before")
    @classmethod
    def _id_for_a_file(cls, fields: Any) -> Any:
        """So that one parameter of a suite serves the command line and REST."""
        file = fields.get("file") if isinstance(fields, dict) else None
        return fields | {"file": None, "id": file} if re.fullmatch(_DIGEST, str(file)) else fields

    @property
    def writes(self) -> bool:
        """It may. Only the stored trace can tell."""
        return self.id is not None

    @property
    def measures(self) -> set[Measurement]:
        return IO_MEASURED | {"replay"}

    @property
    def test_id(self) -> TestId:
        settings = [(self.id or "none")[:16], f"qd{self.queue_depth}"]
        if self.longest_gap_s is not None:
            settings.append(f"gap{self.longest_gap_s:g}")
        title = f"replay of {self.label}" if self.label else "replay"
        return TestId(kind="replay", settings=settings, title=title)


class SupplyChange(PowerChange, Action):
    """Changes the outputs. Voltages are put back when the run ends."""

    role: ClassVar[Role] = "support"

    margin_percent: Percent | None = Field(
        None, alias="margin", ge=-50, le=50, description="Sets each used rail off its nominal."
    )

    @model_validator(mode="after")
    def _one_clear_change(self) -> Self:
        if self.mode:
            raise ValueError("a sequence cannot change the output mode. Use `rig power --mode`.")
        if self.volts and self.margin_percent is not None:
            raise ValueError("`volts` and `margin` do the same. Give one of them.")
        if not self._parts:
            raise ValueError("it changes nothing. Give `volts`, `margin`, `cycle` or `pattern`.")
        return self

    @property
    def only_sets_volts(self) -> bool:
        return self.on is None and not (self.cycle_s or self.pattern)

    @property
    def planned_s(self) -> float:
        return (self.cycle_s or 0) + (self.pattern.duration_s if self.pattern else 0)

    @property
    def measures(self) -> set[Measurement]:
        return set()

    @property
    def test_id(self) -> TestId:
        return TestId(kind="supply", title=f"supply {', '.join(self._parts)}")

    @property
    def _parts(self) -> list[str]:
        parts: list[Any] = [f"{rail} at {volts:g} V" for rail, volts in self.volts.items()]
        parts += [self.margin_percent is not None and f"at {self.margin_percent:+g}%"]
        parts += [self.on is not None and ("on" if self.on else "off")]
        parts += [self.cycle_s and "cycle", self.pattern and "pattern"]
        return list(filter(None, parts))

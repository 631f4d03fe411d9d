"""The bases of every step's settings, and the settings that drivers and analysis need too."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from rig import units
from rig.figures.figure import Measurement
from rig.models.drive import CONDITION_TITLES, IdleCondition
from rig.models.fields import (
    MAX_DURATION_S,
    BlockBytes,
    Bytes,
    Count,
    InputModel,
    Name,
    Percent,
    RunTime,
    Seconds,
    Watts,
)
from rig.models.test_id import IoPattern, Role, TestId

_MIB = 1024**2
_SHORTEST_FOR_PRECISION_S = 1
_DEPTH_PER_THREAD = 32  # more, and one core's submitting can be the limit

IO_MEASURED: set[Measurement] = {"power", "io", "reads", "writes"}

EngineChoice = Literal["auto", "fio", "builtin"]


class Action(InputModel):
    """One step's settings, and what follows from them alone."""

    role: ClassVar[Role] = "test"

    @property
    def measures(self) -> set[Measurement]:
        """What its segments hold, which decides the figures that it can have limits on."""
        return {"power"}

    def can_measure(self, measurement: Measurement) -> bool:
        return measurement in self.measures

    @property
    def test_id(self) -> TestId:
        """By default every setting counts. The step puts its key before a title with no kind."""
        apart = {"target", "power_state", "power_cap_w", "power_limit_w"}
        settings = self.model_dump(mode="json", exclude=apart, exclude_none=True)
        changed = self.model_dump(mode="json", exclude=apart, exclude_defaults=True)
        title = "".join(f", {key} {value}" for key, value in changed.items())
        words = [f"{key}={value}" for key, value in settings.items()]
        return TestId(kind="", settings=words, title=" ".join(title.split())[:160])

    @property
    def title(self) -> str:
        return self.test_id.full_title

    @property
    def parameters(self) -> dict[str, Any]:
        """What its segments record of it."""
        return self.model_dump(by_alias=False)

    @property
    def planned_s(self) -> float:
        """The duration, without the time that depends on the drive's speed."""
        return getattr(self, "duration_s", None) or 0

    @property
    def is_one_job(self) -> bool:
        """Whether a segment is a whole job, whose ups and downs are then no error of its mean."""
        return False

    @property
    def writes(self) -> bool:
        """Only a step that says so may write to the target."""
        return False

    def used_bytes(self, capacity_bytes: int) -> int:
        """How far into the target its I/O may reach."""
        return capacity_bytes

    @property
    def needs_drive(self) -> bool:
        return False

    @property
    def is_passive(self) -> bool:
        """Whether the drive is left alone. It may then be unpowered, and SMART is not read."""
        return not self.needs_drive

    @property
    def wants_wiring_check(self) -> bool:
        return self.needs_drive

    def with_paths(self, locate: Callable[[str], Path]) -> Self:
        """Returns a copy whose files are looked for beside the sequence."""
        return self

    def with_uploads(self, store_replay: Callable[[str], str]) -> Self:
        """Returns a copy with an id in place of each path, as a service opens none."""
        return self


class OnTarget(Action):
    target: Name | None = Field(None, description="The bench's target to use, if it has several.")

    @property
    def measures(self) -> set[Measurement]:
        return IO_MEASURED

    @property
    def needs_drive(self) -> bool:
        return True


class UnderSettings(OnTarget):
    """The drive is put under these settings for the step, and put back afterwards."""

    condition: IdleCondition | None = Field(
        None, description="The power saving to set for this step."
    )
    power_state: Count | None = Field(
        None, ge=0, le=31, description="The number of the NVMe power state to set."
    )
    power_cap_w: Watts | None = Field(
        None, alias="power_cap", gt=0, description="An NVMe power cap, like `10W` or `PS1`."
    )
    power_limit_w: Watts | None = Field(
        None,
        alias="power_limit",
        ge=0.01,
        le=655,
        description="A limit for a drive that has NVMe's power limit feature, like `9.5W`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _cap_by_number(cls, fields: Any) -> Any:
        cap = fields.get("power_cap") if isinstance(fields, dict) else None
        if (number := re.fullmatch(r"PS(\d\d?)", str(cap), re.I)) and "power_state" not in fields:
            return fields | {"power_cap": None, "power_state": number[1]}
        return fields

    @model_validator(mode="after")
    def _one_cap(self) -> Self:
        if [self.power_state, self.power_cap_w, self.power_limit_w].count(None) < 2:
            raise ValueError("give only one of `power_state`, `power_cap` and `power_limit`.")
        return self

    @property
    def is_capped(self) -> bool:
        return self.power_state is not None or bool(self.power_cap_w or self.power_limit_w)

    @property
    def is_as_found(self) -> bool:
        return not (self.condition or self.is_capped)

    @property
    def title(self) -> str:
        title = self.test_id.full_title
        if self.power_cap_w:
            return f"{title}, {self.power_cap_w:g} W cap"
        if self.power_limit_w:
            return f"{title}, {self.power_limit_w:g} W limit"
        return f"{title}, PS{self.power_state}" if self.is_capped else title


class OverSpan(UnderSettings):
    span_bytes: Bytes | None = Field(
        None, alias="span", gt=0, description="How much of the target to use; by default all."
    )
    spare_percent: Percent = Field(
        0, alias="spare", ge=0, lt=100, description="The share of the span to leave unused."
    )

    def used_bytes(self, capacity_bytes: int) -> int:
        """In whole MiB if it is large, so that every block size covers the same data."""
        used_bytes = int((self.span_bytes or capacity_bytes) * (1 - self.spare_percent / 100))
        return used_bytes // _MIB * _MIB if used_bytes >= 16 * _MIB else used_bytes

    @property
    def _span_settings(self) -> list[str]:
        settings = [f"span{self.span_bytes}"] if self.span_bytes else []
        return [*settings, f"spare{self.spare_percent:g}"] if self.spare_percent else settings


class WithData(OverSpan):
    compressible_percent: Percent = Field(
        0, alias="compressible", ge=0, le=100, description="The share of zeros in what is written."
    )
    engine: EngineChoice = Field("auto", description="`auto` picks fio where it can do the job.")

    @property
    def _data_settings(self) -> list[str]:
        share = self.compressible_percent
        return self._span_settings + ([f"compressible{share:g}"] if share else [])

    @property
    def _data_title(self) -> str:
        spare = f", {self.spare_percent:g}% spare" if self.spare_percent else ""
        share = self.compressible_percent
        return spare + (f", {share:g}% compressible" if share else "")


class Timed(InputModel):
    """A step that lasts its `duration`, or until its mean power is known well enough."""

    if TYPE_CHECKING:
        duration_s: float = 0

    precision: Annotated[str, BeforeValidator(str)] | None = Field(
        None,
        examples=["0.5%", "0.1mW"],
        description="Measures until the mean power's scatter is this small, like `0.5%` or `1mW`. "
        "`duration` is then the longest time.",
    )

    @field_validator("precision")
    @classmethod
    def _share_or_power(cls, precision: str | None) -> str | None:
        if precision is not None and not precision.strip().lower().endswith(("%", "w")):
            raise ValueError(f"{precision[:40]} has no unit. Write it like 0.5% or 1mW.")
        if precision is not None and _precision_w(precision, 1) <= 0:
            raise ValueError("no scatter is ever that small. Write it like 0.5% or 1mW.")
        return precision

    @model_validator(mode="after")
    def _has_time_for_rounds(self) -> Self:
        if self.precision and not _SHORTEST_FOR_PRECISION_S <= self.duration_s < math.inf:
            raise ValueError(
                "with `precision`, `duration` is the longest time. Make it 1s or more."
            )
        return self

    def precision_w(self, mean_w: float) -> float:
        return _precision_w(self.precision or "0W", mean_w)


def _precision_w(text: str, mean_w: float) -> float:
    is_share = text.strip().endswith("%")
    return abs(mean_w) * units.parse_percent(text) / 100 if is_share else units.parse_watts(text)


class Workload(Timed, WithData):
    """Direct I/O on one of the bench's targets."""

    pattern: Literal["random", "sequential"] = Field(
        description="Sequential threads each get their own part of the span."
    )
    block_bytes: BlockBytes = Field(
        alias="block_size", le=16 * 1024**2, description="The size of each I/O, like `4k`."
    )
    read_percent: Percent = Field(
        alias="read", ge=0, le=100, description="The share of reads; the rest are writes."
    )
    duration_s: RunTime = Field(
        alias="duration", description="The measured time, or `one pass` to visit each block once."
    )
    ramp_s: Seconds = Field(
        0, alias="ramp", ge=0, le=MAX_DURATION_S, description="The unmeasured warm-up time."
    )
    threads: Count = Field(1, ge=1, le=1024, description="How many threads send I/O.")
    queue_depth: Count = Field(
        1, ge=1, le=1024, description="How many I/Os each thread has under way."
    )
    depth: Count | None = Field(
        None, ge=1, le=1024, exclude=True, description="Sets `threads` times `queue_depth`."
    )
    rate: str | None = Field(
        None, examples=["500 IOPS"], description="A speed limit for all threads together."
    )
    io_engine: Literal["psync", "libaio", "io_uring"] | None = Field(
        None, description="How fio submits I/O. The default is `psync`, or `libaio` with a queue."
    )

    @model_validator(mode="before")
    @classmethod
    def _share_out_depth(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or not re.fullmatch(r"[1-9]\d*", str(fields.get("depth"))):
            return fields
        if fields.keys() & {"threads", "queue_depth"}:
            raise ValueError("`depth` sets `threads` and `queue_depth`. Give it, or them.")
        depth, queues = int(fields["depth"]), fields.get("io_engine") not in (None, "psync")
        if depth > 1024:
            return fields
        each = max(n for n in range(1, _DEPTH_PER_THREAD + 1) if depth % n == 0) if queues else 1
        return fields | {"depth": None, "threads": depth // each, "queue_depth": each}

    @model_validator(mode="after")
    def _a_pass_is_whole(self) -> Self:
        if self.is_one_pass and (self.threads > 1 or self.ramp_s):
            raise ValueError("`one pass` has one thread and no ramp. Use `queue_depth`.")
        return self

    @field_validator("read_percent")
    @classmethod
    def _whole_percent(cls, percent: float) -> float:
        if percent % 1:
            raise ValueError("the read share is a whole percentage. Write it like 70%.")
        return percent

    @field_validator("rate", mode="before")
    @classmethod
    def _reachable_rate(cls, rate: object, info: ValidationInfo) -> object:
        if rate is not None and "block_bytes" in info.data:
            iops = units.parse_iops(rate, info.data["block_bytes"])
            if not info.data.get("threads", 1) <= iops <= 1e8:
                raise ValueError(f"{rate} is not between 1 IOPS a thread and 100 million IOPS.")
        return rate

    @field_validator("io_engine")
    @classmethod
    def _fitting_io_engine(cls, io_engine: str | None, info: ValidationInfo) -> str | None:
        if io_engine == "psync" and info.data.get("queue_depth", 1) > 1:
            raise ValueError("psync cannot queue. Use more threads, or libaio or io_uring.")
        return io_engine

    @property
    def rate_iops(self) -> float | None:
        return None if self.rate is None else units.parse_iops(self.rate, self.block_bytes)

    @property
    def writes(self) -> bool:
        return self.read_percent < 100

    @property
    def planned_s(self) -> float:
        return 0 if self.is_one_pass else self.ramp_s + self.duration_s

    @property
    def is_one_pass(self) -> bool:
        return math.isinf(self.duration_s)

    @property
    def is_one_job(self) -> bool:
        return self.is_one_pass

    @property
    def total_depth(self) -> int:
        return self.threads * self.queue_depth

    @property
    def measures(self) -> set[Measurement]:
        lacking = {100.0: "writes", 0.0: "reads"}.get(self.read_percent)
        return IO_MEASURED - {lacking}

    @property
    def test_id(self) -> TestId:
        settings, title = self._data_settings, self._data_title
        if self.is_one_pass:
            settings, title = [*settings, "pass"], f", one pass{title}"
        if self.rate:
            settings, title = [*settings, f"iops{self.rate_iops:.0f}"], f" at {self.rate}{title}"
        if self.condition:
            settings, title = [*settings, self.condition], f"{title}, {self.condition}"
        io = IoPattern.model_validate(self, from_attributes=True)
        return TestId(kind="workload", io=io, settings=settings, title=title)

    def region_bytes(self, capacity_bytes: int) -> int:
        """What one thread works on. Sequential threads share the span out between them."""
        shares = self.threads if self.pattern == "sequential" else 1
        return self.used_bytes(capacity_bytes) // shares // self.block_bytes * self.block_bytes


class Idle(Timed, UnderSettings):
    """A stretch in which the drive is sent nothing."""

    duration_s: Seconds = Field(
        alias="duration", ge=0.01, le=MAX_DURATION_S, description="The measured time."
    )
    settle_s: Seconds = Field(
        1, alias="settle", ge=0, le=MAX_DURATION_S, description="The shortest wait first."
    )
    settle_limit_s: Seconds = Field(
        300,
        alias="settle_limit",
        ge=0,
        le=MAX_DURATION_S,
        description="The longest further wait for the power to settle.",
    )
    wakes: Count = Field(
        0, ge=0, le=1000, description="How many wake-ups to time afterwards: 0, or 3 or more."
    )

    @field_validator("wakes")
    @classmethod
    def _can_be_woken(cls, wakes: int, info: ValidationInfo) -> int:
        if 0 < wakes < 3:
            raise ValueError("a wake-up's figures are medians. Ask for 3 or more, or for 0.")
        if wakes and info.data.get("condition", "") in (None, "active"):
            raise ValueError("only a sleeping drive wakes. Give the step a `condition` of sleep.")
        return wakes

    @property
    def planned_s(self) -> float:
        return self.settle_s + self.duration_s

    @property
    def measures(self) -> set[Measurement]:
        return {"power", "idle"}

    @property
    def needs_drive(self) -> bool:
        return not self.is_as_found

    @property
    def wants_wiring_check(self) -> bool:
        return self.condition is not None

    @property
    def test_id(self) -> TestId:
        title = CONDITION_TITLES[self.condition] if self.condition else "idle"
        return TestId(kind="idle", settings=[self.condition or "as-is"], title=title)

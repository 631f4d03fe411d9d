"""A sequence of steps. The same model serves YAML files and REST."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from rig import units
from rig.errors import BadInput
from rig.models.documents import Document, nearest_hint
from rig.models.fields import (
    MAX_DURATION_S,
    BlockBytes,
    Bytes,
    Count,
    InputModel,
    Keep,
    Name,
    Percent,
    Seconds,
)

IdleCondition = Literal["active", "slumber"]

_PARAMETER = re.compile(r"\$\{([^}]*)\}")


class Workload(InputModel):
    """Direct I/O on one of the bench's targets."""

    pattern: Literal["random", "sequential"]
    block_bytes: BlockBytes = Field(alias="block_size", le=16 * 1024**2)
    read_percent: Percent = Field(alias="read", ge=0, le=100, description="The rest are writes.")
    duration_s: Seconds = Field(alias="duration", ge=0.01, le=MAX_DURATION_S)
    ramp_s: Seconds = Field(
        0, alias="ramp", ge=0, le=MAX_DURATION_S, description="I/O that runs first, unmeasured."
    )
    threads: Count = Field(1, ge=1, le=1024)
    queue_depth: Count = Field(1, ge=1, le=1024, description="Per thread.")
    span_bytes: Bytes | None = Field(
        None, alias="span", gt=0, description="From the start of the target; default all of it."
    )
    rate: str | None = Field(None, description="For all threads together.", examples=["500 IOPS"])
    engine: Literal["auto", "fio", "builtin"] = "auto"
    io_engine: Literal["psync", "libaio", "io_uring"] | None = Field(
        None, description="How fio submits I/O to a file."
    )
    target: Name | None = Field(None, description="Needed when the bench has several.")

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

    def region_bytes(self, capacity_bytes: int) -> int:
        """What one thread works on. Sequential threads share the span out between them."""
        shares = self.threads if self.pattern == "sequential" else 1
        span_bytes = self.span_bytes or capacity_bytes
        return span_bytes // shares // self.block_bytes * self.block_bytes


class Idle(InputModel):
    """A stretch in which the drive is sent nothing."""

    duration_s: Seconds = Field(alias="duration", ge=0.01, le=MAX_DURATION_S)
    condition: IdleCondition | None = Field(
        None, description="The link's power saving; default as it is."
    )
    settle_s: Seconds = Field(
        1, alias="settle", ge=0, le=MAX_DURATION_S, description="A wait first, unmeasured."
    )
    target: Name | None = Field(None, description="Needed when the bench has several.")


class Step(InputModel):
    name: Name | None = None
    workload: Workload | None = None
    idle: Idle | None = None

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if (self.workload is None) == (self.idle is None):
            raise ValueError("a step is either `workload` or `idle`. Give exactly one of them.")
        return self

    @property
    def action(self) -> Workload | Idle:
        action = self.workload or self.idle
        assert action is not None
        return action

    @property
    def planned_s(self) -> float:
        action = self.action
        return action.duration_s + (action.settle_s if isinstance(action, Idle) else action.ramp_s)

    @property
    def title(self) -> str:
        action = self.action
        if self.name:
            return self.name
        if isinstance(action, Idle):
            return {None: "idle", "active": "active idle", "slumber": "slumber"}[action.condition]
        read = round(action.read_percent)
        mix = {100: "read", 0: "write"}.get(read, f"{read}/{100 - read} mix")
        size = units.format_bytes(action.block_bytes).replace("KiB", "k").replace("MiB", "M")
        cap = f" at {action.rate}" if action.rate else ""
        return f"{size} {action.pattern} {mix} QD{action.threads * action.queue_depth}{cap}"

    @property
    def test_key(self) -> str:
        """The same for the same test on any drive, whatever its name or length."""
        action = self.action
        if isinstance(action, Idle):
            return f"idle/{action.condition or 'as-is'}"
        key = (
            f"workload/{action.pattern}/bs{action.block_bytes}/read{action.read_percent:.0f}"
            f"/t{action.threads}/qd{action.queue_depth}"
        )
        key += f"/span{action.span_bytes}" if action.span_bytes else ""
        return key + (f"/iops{action.rate_iops:.0f}" if action.rate_iops else "")


class Sequence(InputModel):
    version: Literal[1] = 1
    name: Name = "sequence"
    description: str | None = None
    keep: Keep = Field("full", description="The finest detail that stays on disk.")
    check_wiring: bool | None = Field(
        None, description="First see that reads move the meter. Default: in runs of 60 s or more."
    )
    parameters: dict[str, Any] = Field({}, description="Values for each `${name}` in the rest.")
    steps: list[Step] = Field(min_length=1, max_length=10_000)

    @property
    def planned_s(self) -> float:
        return sum(step.planned_s for step in self.steps)


def build_sequence(document: Document, overrides: Mapping[str, object]) -> Sequence:
    """Fill each `${name}` from the document's `parameters` and the overrides, then validate."""
    content = dict(document.content)
    parameters = content.pop("parameters", None) or {}
    if not isinstance(parameters, dict):
        raise document.error(("parameters",), "write each parameter as `name: default`.")
    for name in overrides:
        if name not in parameters:
            raise BadInput(
                f"{document.label} has no parameter {name!r}. {nearest_hint(name, parameters)}",
                f"parameters.{name}",
            )
    values = parameters | dict(overrides)
    unused = set(overrides)

    def fill(node: Any, path: tuple[str | int, ...]) -> Any:
        if isinstance(node, dict):
            return {key: fill(value, (*path, key)) for key, value in node.items()}
        if isinstance(node, list):
            return [fill(value, (*path, position)) for position, value in enumerate(node)]
        if not isinstance(node, str):
            return node
        for name in _PARAMETER.findall(node):
            unused.discard(name)
            if name not in values:
                raise document.error(path, f"no parameter {name!r}. {nearest_hint(name, values)}")
        if whole := _PARAMETER.fullmatch(node):
            return values[whole[1]]
        return _PARAMETER.sub(lambda match: str(values[match[1]]), node)

    filled = fill(content, ())
    if unused:
        raise document.error(("parameters", min(unused)), "nothing uses it, so it cannot be set.")
    return document.validate(Sequence, filled | {"parameters": values})

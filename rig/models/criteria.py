"""Limits on a step's figures, as declared."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, WithJsonSchema, create_model, field_validator, model_validator

from rig import units
from rig.models.fields import InputModel, Percent

_DECLARED = re.compile(r"(?:(\d+(?:\.\d+)?)% of )?declared")
_PARSERS: dict[str, Callable[[object], float]] = {
    "W": units.parse_watts,
    "J": units.parse_joules,
    "s": units.parse_seconds,
    "IOPS": units.parse_count_per_s,
    "MB/s": units.parse_mb_per_s,
    "kIOPS/W": units.parse_kiops_per_w,
    "MB/s/W": partial(units.parse_mb_per_s, per="/w"),
    "°C": units.parse_celsius,
    "x": units.parse_multiple,
}
_IO = frozenset({"workload", "fio", "replay", "act"})
_ANY = _IO | {"idle", "trim", "erase", "power_up", "precondition"}


class Figure(NamedTuple):
    unit: str
    kinds: frozenset[str]  # the steps that have it
    path: tuple[str, ...]  # in a segment
    scale: float = 1  # from there to `unit`


FIGURES = {
    "mean_power": Figure("W", _ANY, ("power", "mean_w")),
    **{
        f"peak_{window}": Figure("W", _ANY, ("power", "peak_w", window))
        for window in ("sample", "100us", "1ms", "100ms", "1s", "10s")
    },
    "energy": Figure("J", _ANY, ("power", "energy_j")),
    **{
        f"{side}_{name}".lstrip("_"): Figure(unit, _IO, ("io", *filter(None, [side]), *path), scale)
        for side in ("", "read", "write")
        for name, unit, path, scale in (
            ("iops", "IOPS", ["iops"], 1),
            ("throughput", "MB/s", ["mb_per_s"], 1),
            *(
                (f"latency_{which}", "s", ["latency_us", which], 1e-6)
                for which in ("mean", "p50", "p99", "p99.9", "p99.99", "max")
            ),
        )
    },
    "iops_per_watt": Figure("kIOPS/W", _IO, ("efficiency", "kiops_per_w")),
    "throughput_per_watt": Figure("MB/s/W", _IO, ("efficiency", "mb_per_s_per_w")),
    "temperature": Figure("°C", _ANY, ("health", "hottest_c")),
    "wake_latency": Figure("s", frozenset({"idle"}), ("idle", "wake", "latency_s")),
    "ready_time": Figure("s", frozenset({"power_up"}), ("power_up", "ready_s")),
    "act_score": Figure("x", frozenset({"act"}), ("act", "load")),
}

Bound = Annotated[str, WithJsonSchema({"type": ["string", "number"]})]


class Limit(InputModel):
    unit: ClassVar[str]

    min: Bound | None = None
    max: Bound | None = Field(None, examples=["5W", "declared", "130% of declared"])
    marginal_percent: Percent = Field(
        0, alias="marginal", ge=0, lt=100, description="So near a bound is marginal."
    )
    tolerance_percent: Percent = Field(
        0, alias="tolerance", ge=0, lt=100, description="So far beyond it is marginal too."
    )

    @model_validator(mode="before")
    @classmethod
    def _says_which_way(cls, limit: Any) -> Any:
        if isinstance(limit, str | int | float):
            raise ValueError(f"say which way, like {{max: {str(limit)[:20]}}} or {{min: ...}}.")
        return limit

    @field_validator("min", "max", mode="before")
    @classmethod
    def _with_a_unit(cls, bound: object) -> str | None:
        if bound is None:
            return None
        cls._value(text := str(bound).strip(), 1)
        if text[-1].isdigit() and cls.unit not in ("IOPS", "x"):
            unit = "us, ms or s" if cls.unit == "s" else cls.unit
            raise ValueError(f"{text} has no unit. Add one, such as {unit}.")
        return text

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        low, high = self.bounds(math.nan)
        if low is not None and high is not None and low > high:
            raise ValueError("`min` is above `max`, so nothing could pass. Swap them.")
        return self

    @property
    def needs_declared(self) -> bool:
        return any(_DECLARED.fullmatch(bound or "") for bound in (self.min, self.max))

    def bounds(self, declared_w: float) -> tuple[float | None, float | None]:
        low, high = (self._value(it, declared_w) if it else None for it in (self.min, self.max))
        return low, high

    @classmethod
    def _value(cls, bound: str, declared_w: float) -> float:
        if cls.unit == "W" and (share := _DECLARED.fullmatch(bound)):
            return declared_w * float(share[1] or 100) / 100
        return _PARSERS[cls.unit](bound)


class _StepLimits(InputModel):
    def given(self) -> dict[str, Limit]:
        """One whose bounds are all parameters that were left empty is no limit."""
        return {name: limit for name, limit in self if limit and (limit.min or limit.max)}


_LIMIT_TYPES = {
    unit: type(f"LimitIn{name}", (Limit,), {"unit": unit, "__module__": __name__})
    for unit in _PARSERS
    for name in [unit.replace("/", "Per").lstrip("°")]
}
_FIELDS: dict[str, Any] = {
    name: (_LIMIT_TYPES[figure.unit] | None, None) for name, figure in FIGURES.items()
}


class StepLimits(create_model("_Fields", __base__=_StepLimits, **_FIELDS)):  # type: ignore[misc]
    """For each figure, the range that passes."""

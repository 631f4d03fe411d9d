"""Limits on a step's figures as they are declared, and the findings that they may overlook."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    Field,
    WithJsonSchema,
    create_model,
    field_validator,
    model_validator,
)

from rig import units
from rig.errors import BadInput
from rig.figures.table import FIGURES
from rig.models.documents import nearest_hint
from rig.models.fields import InputModel, Name, Percent
from rig.models.finding import FINDING_KINDS
from rig.models.outcomes import Claim
from rig.models.upgrade import codes_with_words

_DECLARED = re.compile(r"(?:(\d+(?:\.\d+)?)% of )?declared")
_PARSERS: dict[str, Callable[[object], float]] = {
    "W": units.parse_watts,
    "J": units.parse_joules,
    "A": units.parse_amps,
    "C": units.parse_coulombs,
    "V": units.parse_volts,
    "s": units.parse_seconds,
    "IOPS": units.parse_count_per_s,
    "MB/s": units.parse_mb_per_s,
    "kIOPS/W": units.parse_kiops_per_w,
    "MB/s/W": partial(units.parse_mb_per_s, per="/w"),
    "°C": units.parse_celsius,
    "x": units.parse_multiple,
}
_PLUGIN_CODE = re.compile(r"[a-z][a-z0-9_]*\.[a-z][a-z0-9_]*")


def parse_in(unit: str, text: str) -> float:
    """Reads an amount of a figure that has this unit."""
    return _PARSERS.get(unit, partial(units.parse_in_unit, unit))(text)


def finding_code(text: str) -> str:
    """Raises BadInput, with the code to use, for any other text."""
    if (code := text.strip().lower()) in FINDING_KINDS or _PLUGIN_CODE.fullmatch(code):
        return code
    by_meaning = [it for it, kind in FINDING_KINDS.items() if code in kind.meaning.lower()]
    likely = codes_with_words(code) or by_meaning
    fix = "A run shows each warning's code beside it, like `polled` or `edges`."
    if not likely:
        fix = nearest_hint(code, FINDING_KINDS, fix)
    elif len(likely) <= 4:
        fix = f"Write {' or '.join(f'`{it}`' for it in likely)}."
    raise BadInput(f"{text[:60]!r} is not the code of a finding. {fix}")


FindingCode = Annotated[Name, AfterValidator(finding_code)]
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
    claim: Claim | None = Field(None, description="Lists it in the table of the drive's claims.")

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
        if text[-1].isdigit() and cls.unit not in ("IOPS", "x", ""):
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
        return parse_in(cls.unit, bound)


class _StepLimits(InputModel):
    def given(self) -> dict[str, Limit]:
        """One whose bounds are all parameters that were left empty is no limit."""
        return {name: limit for name, limit in self if limit and (limit.min or limit.max)}


_LIMIT_TYPES = {
    unit: type(f"LimitIn{name}", (Limit,), {"unit": unit, "__module__": __name__})
    for unit in {figure.unit for figure in FIGURES.values()}
    for name in [re.sub(r"\W", "", unit.replace("/", "Per"))]
}
_FIELDS: dict[str, Any] = {
    key: (_LIMIT_TYPES[figure.unit] | None, None) for key, figure in FIGURES.items()
}


class StepLimits(create_model("_Fields", __base__=_StepLimits, **_FIELDS)):  # type: ignore[misc]
    """For each figure, the range that passes."""

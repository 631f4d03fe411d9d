"""A meter's accuracy as a data sheet or a bench file states it, and a resistor's calibration."""

import datetime
import itertools
import math
import re
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from rig import units
from rig.models.fields import Amps, InputModel, Name, Ohms, Percent, Volts

_PLUS = re.compile(r"(?<![eE])\+")
_OF_READING = re.compile(r"(?<=%)\s*(of (the )?)?(reading|rdg)", re.IGNORECASE)


def _offset_and_gain(text: str, unit: str) -> tuple[float, float]:
    """Reads `2mA + 1%`, in either order, or one of the two alone."""
    if re.search(r"range|scale|\bfs\b|digit|count", text, re.IGNORECASE):
        raise ValueError("work out the share of the range, or the digits, as an amount like 2mA.")
    bare = _OF_READING.sub("", text).strip().removeprefix("+/-").strip("±() ")
    words = [word.strip() for word in _PLUS.split(bare)]
    shares = [units.parse_percent(word) / 100 for word in words if word.endswith("%")]
    amounts = [word for word in words if not word.endswith("%")]
    if len(shares) > 1 or len(amounts) > 1 or any(word[-1:].isdigit() for word in amounts):
        raise ValueError(f"write {text[:40]!r} with units, like 2mA + 1% or 1mV + 1%.")
    parse = units.parse_volts if unit == "V" else units.parse_amps
    offset, gain = sum(map(parse, amounts)), sum(shares)
    if min(offset, gain) < 0 or gain >= 1 or not offset + gain:
        raise ValueError("an error is above zero and under 100%. Leave it out if it is unknown.")
    return offset, gain


class RatedRange(InputModel):
    """The most that a reading in this range is off by."""

    unit: ClassVar[str]

    lowest: float | None
    highest: float | None
    error: Annotated[str, BeforeValidator(str)] = Field(examples=["2mA + 1%"])

    @field_validator("error")
    @classmethod
    def _has_units(cls, error: str) -> str:
        _offset_and_gain(error, cls.unit)
        return error

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.span[0] >= self.span[1]:
            raise ValueError("`from` is not under `to`. Swap them.")
        return self

    @property
    def span(self) -> tuple[float, float]:
        return self.lowest or -math.inf, self.highest or math.inf

    @property
    def offset_and_gain(self) -> tuple[float, float]:
        return _offset_and_gain(self.error, self.unit)


class VoltageRange(RatedRange):
    unit = "V"

    lowest: Volts | None = Field(None, alias="from", ge=0)
    highest: Volts | None = Field(None, alias="to", gt=0)


class CurrentRange(RatedRange):
    unit = "A"

    lowest: Amps | None = Field(None, alias="from", ge=0)
    highest: Amps | None = Field(None, alias="to", gt=0)


class Accuracy(InputModel):
    source: Name = Field("the bench file", description="Where the figures come from.")
    voltage: list[VoltageRange] = Field([], max_length=16)
    current: list[CurrentRange] = Field([], max_length=16)

    @field_validator("voltage", "current", mode="before")
    @classmethod
    def _one_range_needs_no_list(cls, ranges: Any) -> Any:
        listed = ranges if isinstance(ranges, list) else [ranges]
        return [it if isinstance(it, dict | RatedRange) else {"error": it} for it in listed]

    @field_validator("voltage", "current")
    @classmethod
    def _apart(cls, ranges: list[RatedRange]) -> list[RatedRange]:
        ranges = sorted(ranges, key=lambda it: it.span)
        if any(low.span[1] > high.span[0] for low, high in itertools.pairwise(ranges)):
            raise ValueError("two ranges overlap. Give each its own `from` and `to`.")
        return ranges


class LoadCalibration(InputModel):
    """What one meter read across a known resistor. `rig calibrate` writes it."""

    meter: Name = Field(description="It applies to no other.")
    date: datetime.date
    resistor_ohm: Ohms = Field(alias="resistor", gt=0)
    tolerance_percent: Percent = Field(alias="tolerance", gt=0, le=10)
    read_voltage_v: Volts = Field(alias="read_voltage", gt=0, description="Before any calibration.")
    read_current_a: Amps = Field(alias="read_current", gt=0, description="Before any calibration.")
    scatter_a: Amps = Field(alias="scatter", ge=0)
    multimeter_v: Volts | None = Field(None, alias="multimeter", gt=0)
    multimeter_percent: Percent | None = Field(None, alias="multimeter_tolerance", gt=0, le=10)

    @model_validator(mode="after")
    def _multimeter_has_a_tolerance(self) -> Self:
        if (self.multimeter_v is None) != (self.multimeter_percent is None):
            raise ValueError("`multimeter` and `multimeter_tolerance` go together. Give both.")
        return self

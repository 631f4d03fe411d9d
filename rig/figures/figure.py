"""What a figure is: one row of the table, and the value that it has in one segment."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, InstanceOf
from pydantic.json_schema import SkipJsonSchema

from rig.figures.digits import rounded_up, with_bar, with_range
from rig.figures.uncertainty import KNOWN_OF_METER, Estimate
from rig.units import PREFIXED_UNITS, format_number, scale_for

if TYPE_CHECKING:
    from rig.models.run import Segment

_LOPSIDED = 3

Better = Literal["lower", "higher"]
Category = Literal["speed", "power", "efficiency", "peak", "latency", "energy", "idle", "heat"]
Measurement = Literal[
    "power", "io", "reads", "writes", "idle", "power_up", "single_ios", "act", "replay"
]
ShownIn = Literal["charts", "tables", "details"]
Section = Literal["power", "io", "idle", "drive"]


class Basis(enum.Flag):
    """What a figure rests on. A finding spoils every figure that rests on what it puts in doubt."""

    NOTHING = 0
    MEAN = enum.auto()  # the mean of the meter's samples
    PEAKS = enum.auto()  # the highest of them
    SHAPE = enum.auto()  # the moments at which the trace rises and falls
    WAKE = enum.auto()  # single reads sent to a sleeping drive
    SPEED = enum.auto()  # the count of I/Os
    LATENCY = enum.auto()  # the time that each I/O took
    SMART = enum.auto()  # what the drive says about itself
    POWER = MEAN | PEAKS
    METER = POWER | SHAPE | WAKE
    EVERYTHING = METER | SPEED | LATENCY | SMART


@dataclass(frozen=True)
class Withheld:
    reason: str


Found = float | Estimate | Withheld | None
"""What reading a segment gives. None means that the figure does not apply to the segment.

A bare number has no error bar.
"""


@dataclass(frozen=True)
class FigureValue:
    """One figure of one segment. Numbers are in `unit`, with no prefix."""

    value: float | None
    low: float | None
    high: float | None
    unit: str
    text: str
    parts: dict[str, float | None] = field(default_factory=dict)
    withheld: str | None = None
    is_bound: bool = False
    estimate: Annotated[SkipJsonSchema[InstanceOf[Estimate] | None], Field(exclude=True)] = field(
        default=None, compare=False, repr=False
    )

    @property
    def unknown(self) -> list[str]:
        """The causes of error that `low` and `high` leave out, as their size is not known."""
        return [cause for cause, size in self.parts.items() if size is None]

    @property
    def half_width(self) -> float:
        """The distance to the further end of its interval."""
        if self.value is None or self.low is None or self.high is None:
            return 0
        return max(self.high - self.value, self.value - self.low)

    @property
    def _is_lopsided(self) -> bool:
        """A wide bar that reaches mostly one way would claim impossible values on the other."""
        nearer = (self.high or 0) - (self.low or 0) - self.half_width
        return self.half_width > max(_LOPSIDED * nearer, abs(self.value or 0) / 2)

    def digits(self, factor: float = 1) -> str:
        """Its text without the unit, like `45 ± 11` or `< 12`."""
        if self.value is None:
            return "-"
        if self.is_bound:
            return f"< {rounded_up((self.high or 0) * factor)}{'+?' if self.unknown else ''}"
        if self.low is not None and self.high is not None and self._is_lopsided:
            value, low, high = (it * factor for it in (self.value, self.low, self.high))
            return with_range(value, low, high, is_whole=not self.unknown)
        if self.half_width or (self.unknown and self.high is not None):
            return with_bar(self.value * factor, self.half_width * factor, not self.unknown)
        if self.value.is_integer() and self.unit not in PREFIXED_UNITS:
            return f"{self.value:,.0f}"  # it is a count
        return format_number(self.value * factor)


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    unit: str
    better: Better
    read: Callable[[Segment], Found]
    rests_on: Basis = Basis.EVERYTHING
    category: Category = "power"  # what `rig report --metric` calls it
    section: Section = "power"  # the table that holds it, in the terminal and on the page
    shown_in: ShownIn = "charts"  # each includes those after it
    needs: Measurement = "power"  # only a step that measures this can have a limit on it
    short_title: str = ""  # for a narrow column
    report_unit: str = ""  # if reports and spreadsheets give it with a prefix
    meaning: str = ""  # one sentence, for the manual's table

    @property
    def report_factor(self) -> float:
        return {"m": 1e3, "µ": 1e6}[self.report_unit[0]] if self.report_unit else 1

    def in_report_unit(self, found: FigureValue | None) -> float | None:
        """A bound has no number, as nothing may be ranked or drawn by a value lost in its error."""
        return None if found and found.is_bound else self.full_value(found)

    def full_value(self, found: FigureValue | None) -> float | None:
        """For a data export, in the report's unit."""
        if found is None or found.value is None:
            return None
        if not self.report_unit:
            return found.value
        return float(f"{found.value * self.report_factor:.15g}")

    def cell(self, found: FigureValue | None) -> float | str | None:
        """For a report's table, where a bound is text."""
        if found and found.is_bound:
            return found.digits(self.report_factor)
        return self.in_report_unit(found)

    def of(self, segment: Segment) -> FigureValue | None:
        """Returns None if the figure does not apply to the segment."""
        if (found := self.read(segment)) is None:
            return None
        if self.rests_on & Basis.POWER and (lack := _lack_of_power(segment)):
            found = Withheld(lack)
        return self.value_from(found)

    def value_from(self, found: float | Estimate | Withheld) -> FigureValue:
        if isinstance(found, Withheld):
            return FigureValue(None, None, None, self.unit, "-", withheld=found.reason)
        estimate = found if isinstance(found, Estimate) else Estimate.of_unknown_error(found)
        value, parts, reach = float(estimate.value), estimate.parts, estimate.half_width
        if not math.isfinite(value + reach):
            return self.value_from(Withheld("It is not a finite number."))
        low = high = None
        is_bound = False
        if any(size is not None for size in parts.values()):
            low, high = (
                max(value - reach, estimate.within[0]),
                min(value + reach, estimate.within[1]),
            )
            hiding = reach if estimate.can_vanish else parts["meter"] or parts.get(KNOWN_OF_METER)
            is_bound = bool(hiding and value <= hiding and high > 0)
            low = max(low, min(value, 0)) if value >= 0 or is_bound else low
        plain = FigureValue(value, low, high, self.unit, "", parts, None, is_bound, estimate)
        factor, unit = scale_for((high if is_bound else value) or reach, self.unit)
        return replace(plain, text=f"{plain.digits(factor)} {unit}".strip())


def _lack_of_power(segment: Segment) -> str | None:
    """Returns why none of the segment's power may be given as a figure, if that is so."""
    if segment.power.overloaded:
        return "A reading was out of the meter's range."
    if segment.power.mean_w is None:
        return "The segment has no samples."
    if segment.idle and segment.idle.verdict == "not reached":
        return "The sleep state was not reached."
    return None

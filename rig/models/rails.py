"""A bench's rails: their names, allowed voltages, wiring, calibration and limits."""

import re
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from rig.models.accuracy import Accuracy, LoadCalibration
from rig.models.fields import Amps, Count, InputModel, Number, Ohms, Seconds, Volts, Watts

NOMINAL_VOLTS = {"12V": 12.0, "5V": 5.0, "3V3": 3.3}
LOW_RAILS = ("5V", "3V3")

_DEFAULT_TOLERANCE = 0.1


def rail_name(name: object) -> str:
    """Returns our spelling of a standard rail's name. Other names stay as they are."""
    folded = str(name).upper().replace(" ", "").replace("3.3V", "3V3").lstrip("+")
    return folded if folded in NOMINAL_VOLTS else str(name)


def _checked_rail_name(name: object) -> str:
    if not re.fullmatch(r"[\w.+#-][\w .+#-]{0,31}", rail_name(name), re.ASCII):
        raise ValueError(f"{str(name)[:40]!r} is not a rail's name. Write it like 12V, 5V or 3V3.")
    return rail_name(name)


RailName = Annotated[str, BeforeValidator(_checked_rail_name)]
SigrokChannel = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.]{1,32}$")]


class Calibration(InputModel):
    """A true value is the reading times its gain, plus its offset."""

    voltage_gain: Number = Field(1, ge=0.5, le=2)
    voltage_offset_v: Volts = Field(0, alias="voltage_offset", ge=-1, le=1)
    current_gain: Number = Field(1, ge=0.5, le=2)
    current_offset_a: Amps = Field(0, alias="current_offset", ge=-1, le=1)
    current_uncertainty_a: Amps | None = Field(None, alias="current_uncertainty", ge=0, le=1)
    current_noise_a: Amps | None = Field(None, alias="current_noise", ge=0, le=1)
    loads: list[LoadCalibration] = Field([], max_length=32)


class VoltageProbe(InputModel):
    channel: SigrokChannel
    scale: Number = Field(1, gt=0, description="Multiplies the reading: 10 for a 10:1 probe.")
    range: Number | None = Field(None, gt=0, description="The reading at which the input clips.")


class CurrentProbe(VoltageProbe):
    shunt_ohm: Ohms | None = Field(
        None, alias="shunt", gt=0, description="Needed unless the channel reads amps."
    )


class RailConfig(InputModel):
    nominal_v: Volts | None = Field(
        None, alias="nominal", gt=0, le=60, description="For a rail with a name of its own."
    )
    min_v: Volts | None = Field(None, alias="min", ge=0)
    max_v: Volts | None = Field(None, alias="max", gt=0, le=66)
    channel: Count | None = Field(None, ge=1, le=16, description="A SCPI supply's output.")
    voltage: VoltageProbe | None = None
    current: CurrentProbe | None = None
    calibration: Calibration | None = None
    accuracy: Accuracy | None = Field(None, description="Where it differs from the bench's.")

    def nominal(self, name: str) -> float | None:
        return NOMINAL_VOLTS.get(name, self.nominal_v)

    def range_v(self, name: str) -> tuple[float, float] | None:
        """Returns the allowed voltages, or None if nobody has stated the rail's voltage."""
        if (nominal_v := self.nominal(name)) is None:
            return None
        low_v, high_v = (round(nominal_v * (1 + s * _DEFAULT_TOLERANCE), 3) for s in (-1, 1))
        return low_v if self.min_v is None else self.min_v, self.max_v or high_v

    def check(self, name: str) -> None:
        if self.nominal_v and self.nominal_v != self.nominal(name):
            raise ValueError(f"{name} cannot have another `nominal`. Set `min` and `max` instead.")
        allowed = self.range_v(name)
        if allowed is None and (self.min_v is not None or self.max_v):
            raise ValueError(f"{name} has a range but no `nominal` voltage. Add it.")
        if allowed and allowed[0] > allowed[1]:
            raise ValueError(
                f"{name} has min {allowed[0]:g} V above max {allowed[1]:g} V. Swap them."
            )


class Limits(InputModel):
    """Going over one during a capture cuts the outputs and fails the run."""

    power_w: Watts | None = Field(None, alias="power", gt=0, description="Of the used rails.")
    current_a: dict[RailName, Annotated[Amps, Field(gt=0)]] = Field({}, alias="current")
    over_s: Seconds = Field(
        0.001, alias="over", gt=0, le=1, description="The length of the mean that is judged."
    )

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.power_w is None and not self.current_a:
            raise ValueError("give `power`, `current` or both.")
        return self

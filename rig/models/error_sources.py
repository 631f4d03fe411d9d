"""What a window's error bars are worked out from. docs/error-bars.md explains the method."""

from typing import Literal

from pydantic import Field

from rig.models.accuracy import LoadCalibration
from rig.models.base import Model


class Band(Model):
    """A stretch of a channel's readings that has one accuracy. Numbers are in volts or amps.

    A reading in it is off by at most `offset`, plus `gain` times its distance from `pivot`.
    """

    top: float | None = Field(description="Its highest reading, before the shift. Null if last.")
    name: str = Field(description="Bands of one channel that have the same name share one error.")
    source: str = Field(description="Where its accuracy comes from.")
    basis: Literal["rating", "zero", "resistor", "multimeter"] = "rating"
    zero_origin: str | None = Field(None, description="The zero run's id, or `bench file`.")
    offset: float = 0
    gain: float = 0
    pivot: float = 0
    shift: float = Field(0, description="What a calibration adds to each reading in it.")
    is_known: bool = Field(True, description="If false, the error may be greater than this.")

    def limit_at(self, reading: float) -> float:
        return self.offset + self.gain * abs(reading - self.pivot)


class BandUse(Model):
    share: float = Field(description="Of the window's samples.")
    mean_a: float = Field(description="Of the samples in the band.")


class RailErrorSources(Model):
    voltage: list[Band] = Field(description="Lowest first. Empty if nothing is known.")
    current: list[Band]
    use: dict[int, BandUse] = Field(description="By the position of each band of current.")
    clipping_a: float = Field(0, description="What noise that stops at zero adds to the mean.")


class ErrorSources(Model):
    """Each scatter is a 95% half-width, or null if it could not be found."""

    meter: str | None = Field(None, description="Windows of the same meter share its errors.")
    rails: dict[str, RailErrorSources] = {}
    mean_scatter_w: float | None = None
    peak_scatter_w: dict[str, float | None] = Field({}, description="By peak, and for `lowest`.")
    sample_noise_w: float | None = Field(None, description="One sample's standard deviation.")
    edge_doubt_s: float = 0
    around_edges_w: list[list[float]] | None = Field(
        None, description="For each edge that is in doubt, the mean power on either side of it."
    )
    lowest_between_w: tuple[float, float] | None = Field(
        None, description="What the lowest sample would be, wherever the edges really are."
    )
    highest_between_w: tuple[float, float] | None = None


class LoadFigures(Model):
    """What a calibration found on one rail."""

    entry: LoadCalibration = Field(description="For the rail's `calibration.loads`.")
    true_a: float = Field(description="The voltage divided by the resistance.")
    from_a: float = Field(description="It corrects the readings from here up to `to_a`.")
    to_a: float
    load_w: float
    before_w: float | None = Field(description="The meter's ± at this load. Null if not known.")
    after_w: float | None

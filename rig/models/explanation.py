"""Why a run's power is what it is."""

from pydantic import Field

from rig.figures.figure import FigureValue
from rig.models.base import Model
from rig.models.drive import RailInrush
from rig.models.patterns import Periodic


class PeriodicBursts(Periodic):
    low: float | None = Field(description="With `high`, the 95% interval of `energy_j`.")
    high: float | None


class PerIo(Model):
    energy_j: float = Field(description="Above the floor.")
    low: float | None
    high: float | None
    floor_w: float
    busy_s: float | None = Field(None, description="After a lone I/O completes.")
    waveform: list[tuple[float, float]] = Field(
        [], description="Seconds from its issue, and watts."
    )


class Inrush(Model):
    start_s: float
    end_s: float = Field(description="When the drive was ready, if the run knows that.")
    energy_j: float
    rails: dict[str, RailInrush]


class SegmentExplanation(Model):
    name: str
    id: str | None = Field(description="Null for a range that is no segment.")
    start_s: float
    end_s: float
    sentences: list[str]
    percentiles: dict[str, FigureValue]
    above: list[tuple[float, float]] = Field(description="Watts, and the share of time above that.")
    periodic: list[PeriodicBursts] = Field(description="The costliest first.")
    per_io: PerIo | None
    inrush: Inrush | None


class Cost(Model):
    """In watts for the floor, and else in joules. Its interval leaves out the meter's error."""

    value: float
    low: float
    high: float
    share: float = Field(description="Of the workloads' energy.")
    text: str


class EnergyModel(Model):
    tests: int
    costs: dict[str, Cost] = Field({}, description="Empty if it is withheld.")
    error: float | None = Field(None, description="The RMS share, on workloads that were left out.")
    worst_error: float | None = None
    withheld: str | None = None
    text: str


class Explanation(Model):
    run: str
    simulated: bool
    segments: list[SegmentExplanation]
    model: EnergyModel | None = Field(description="Null with no workloads, or for a part of a run.")

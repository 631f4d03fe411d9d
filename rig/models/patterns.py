"""What the shape of a segment's power shows: its distribution, its bursts and its inrush."""

from pydantic import Field

from rig.models.base import Model


class Percentile(Model):
    watts: float
    within_w: tuple[float, float] = Field(description="Where the histogram or the bins place it.")
    scatter_w: tuple[float, float] | None = Field(description="How far chance could move it.")


class Distribution(Model):
    percentiles: dict[str, Percentile | None] = Field(description="Null if bins cannot give it.")
    above: list[tuple[float, float]] = Field(
        description="Watts, and the share of the time above that. Empty if bins cannot give it."
    )
    readings: int | None = Field(None, description="An uneven log has fewer than its samples.")


class Bursts(Model):
    """Several like bursts, averaged. Each scatter is a 95% half-width."""

    count: int
    energy_j: float = Field(description="Of one, above the floor.")
    energy_scatter_j: float | None
    floor_w: float
    high_w: float = Field(description="The usual power during one.")
    resolution_s: float


class Periodic(Bursts):
    period_s: float
    period_scatter_s: float
    jitter_s: float = Field(description="The standard deviation of the time between two.")
    duration_s: float = Field(description="Under `resolution_s`, it is only an upper bound.")
    share: float = Field(description="Of the segment's energy.")
    first_s: float = Field(description="When the first starts, from the start of the segment.")


class SingleIos(Bursts):
    left_out: int = Field(description="I/Os whose energy was far from the others'.")
    latency_s: float = Field(description="The median.")
    busy_s: float = Field(description="From completion until the power is back at the floor.")
    busy_doubt_s: float
    waveform: list[tuple[float, float]] = Field(description="Seconds from the issue, and watts.")

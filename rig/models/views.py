"""What a page draws beside a trace."""

from pydantic import Field

from rig.models.base import Model
from rig.models.run import RailFigures, TraceView


class LinesView(Model):
    """One capture's digital lines. Point k covers starts_s[k] to ends_s[k], in run time."""

    starts_s: list[float]
    ends_s: list[float]
    high_share: dict[str, list[float]] = Field(description="Between 0 and 1 if the line changed.")
    uncertainty_s: float = Field(description="Of its times, where it has its own clock.")


class LiveReading(Model):
    """The meter now. The figures are means over its last half second, and null if it is silent."""

    simulated: bool
    run_id: str | None = Field(None, description="Null if these samples are not being kept.")
    error: str | None = None
    power_changes: int = Field(0, description="When it rises, GET /bench/power has news.")
    polled: bool = False
    mean_w: float | None = None
    rails: dict[str, RailFigures] = {}
    view: TraceView | None = Field(None, description="Up to 30 s, timed as GET /clock is.")

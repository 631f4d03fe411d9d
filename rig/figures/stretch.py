"""Error bars for figures that a result takes from a part of a segment's series."""

from rig.figures.figure import Basis, FigureValue, Withheld
from rig.figures.meter_error import level_as_read
from rig.figures.table import FIGURES
from rig.figures.uncertainty import Estimate, Term, scaled
from rig.models.run import Segment


def stretch_figures(
    segment: Segment, intervals: slice, **values: float | None
) -> dict[str, FigureValue]:
    """`values` are speeds, the mean power, or speeds per watt, by their figures' keys."""
    assert segment.io
    scatters, watts = segment.io.series.part(intervals).scatters, values.get("mean_power")
    meter: tuple[Term, ...] = (Term("meter", None),)
    if watts and segment.power.mean_w is not None:
        meter = scaled(level_as_read(segment.power, watts).terms, 1 / watts)
    shares = {
        Basis.SPEED: (Term("noise", scatters["both"]),),
        Basis.MEAN: (Term("noise", scatters["power"]), *meter),
        Basis.SPEED | Basis.MEAN: (Term("noise", scatters["per_watt"]), *scaled(meter, -1)),
    }
    return {
        key: FIGURES[key].value_from(
            Withheld("The result has none.")
            if value is None
            else Estimate(1, shares[FIGURES[key].rests_on]) * value
        )
        for key, value in values.items()
    }

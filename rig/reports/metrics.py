"""The figures that a report can show, and their column headings."""

from dataclasses import replace

from rig.figures.figure import Figure
from rig.figures.table import FIGURES
from rig.figures.whole_drive import DAY_ENERGY

GROUPS = "idle", "speed", "power", "efficiency", "peak", "latency", "energy", "heat"

# Only a report has these. Each is spoiled along with the figure that it is drawn from.
DRAWN_FROM = {"idle_power": "mean_power", "cache_size": "throughput"}
DRAWN_FROM |= {"max_power": "peak_1s", "day_energy": "mean_power"}
_OWN = [
    replace(
        FIGURES["mean_power"], key="idle_power", title="power", category="idle", report_unit="mW"
    ),
    replace(FIGURES["throughput"], key="cache_size", title="size", unit="GB", read=lambda _: None),
    replace(FIGURES["peak_1s"], key="max_power", title="maximum power", shown_in="charts"),
    DAY_ENERGY,
]
METRICS = {
    figure.key: figure
    for figure in sorted([*_OWN, *FIGURES.values()], key=lambda it: GROUPS.index(it.category))
}


def column_unit(figure: Figure) -> str:
    return figure.report_unit or figure.unit


def heading(key: str) -> str:
    figure = METRICS[key]
    return f"{figure.title} ({unit})" if (unit := column_unit(figure)) else figure.title

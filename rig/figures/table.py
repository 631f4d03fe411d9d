"""The one table of figures. Limits, baselines, the terminal, the page, XLSX and reports read it."""

from rig.figures import bursts, distribution, drive, idle, io, power, rails
from rig.figures.figure import Basis, Figure

FIGURES: dict[str, Figure] = {
    figure.key: figure
    for module in (power, distribution, io, idle, bursts, drive, rails)
    for figure in module.FIGURES
}


def resting_on(basis: Basis) -> list[str]:
    return [key for key, figure in FIGURES.items() if figure.rests_on & basis]

"""Figures that are drawn from several segments, and so are not in the table."""

from rig.figures.figure import Basis, Figure

DAY_ENERGY = Figure("day_energy", "energy", "Wh", "lower", lambda _: None, Basis.METER, "energy")

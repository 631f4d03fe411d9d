"""Whether one run differs from another."""

from pydantic import Field

from rig.figures.difference import Verdict
from rig.figures.figure import FigureValue
from rig.models.base import Model

MOST_RUNS_A_SIDE = 100


class DiffRow(Model):
    pair: int = Field(description="Counts the pairs of segments, as two may have one name.")
    segment: str
    test_key: str
    figure: str
    unit: str
    first: FigureValue
    second: FigureValue
    repeats: tuple[int, int] = Field(description="How many segments each side is the mean of.")
    difference: float | None = Field(
        description="The second less the first, unless one is withheld."
    )
    low: float | None
    high: float | None
    parts: dict[str, float | None] = Field(description="As a figure's, and `repeats`.")
    verdict: Verdict
    text: str = Field(examples=["+25.1 ± 3.0 mW"])
    percent_text: str = Field(examples=["+1.00 ± 0.12%"])
    doubts: list[str] = Field(description="The codes of the findings that spoil either side.")


class Diff(Model):
    first: list[str] = Field(description="The runs' ids.")
    second: list[str]
    simulated: bool
    rows: list[DiffRow]
    unpaired: list[str] = Field(description="The segments that only one side has.")
    notes: list[str]

"""Tolerances as people write them: `3%`, `iops=10%`, `idle=5mW` and `idle:wakeups=off`."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from rig.errors import BadInput
from rig.figures.figure import Figure
from rig.figures.table import FIGURES
from rig.models.criteria import parse_in
from rig.units import parse_percent

OFF = "off"

Written = str | Iterable[str] | Mapping[str, str] | None


class Tolerance(NamedTuple):
    """How much worse a figure may be. An empty `step` or `figure` stands for all."""

    text: str
    step: str
    figure: str
    amount: str

    @property
    def is_absolute(self) -> bool:
        return self.amount != OFF and not self.amount.endswith("%")

    @property
    def subject(self) -> tuple[str, str, bool]:
        return self.step.casefold(), self.figure, self.is_absolute and not self.figure

    def fits(self, figure: Figure) -> bool:
        """With no figure named, an amount with a unit is for the figures in that unit."""
        if self.figure or not self.is_absolute:
            return self.figure in ("", figure.key)
        with contextlib.suppress(BadInput):
            return parse_in(figure.unit, self.amount) >= 0
        return False

    def margin(self, figure: Figure, baseline_value: float) -> float:
        if self.is_absolute:
            return parse_in(figure.unit, self.amount)
        return abs(baseline_value) * parse_percent(self.amount) / 100


def as_texts(written: Written) -> list[str]:
    if isinstance(written, Mapping):
        return [f"{key}={amount}" for key, amount in written.items()]
    if isinstance(written, Iterable) and not isinstance(written, str):
        return list(map(str, written))
    return [] if written is None else [str(written)]


def parse_tolerance(text: str) -> Tolerance:
    subject, _, amount = (it.strip() for it in text.rpartition("=" if "=" in text else ":"))
    step, _, figure = (it.strip() for it in subject.rpartition(":"))
    if figure not in FIGURES:
        step, figure = subject, ""
    tolerance = Tolerance(text, step, figure, OFF if amount.lower() == OFF else amount)
    try:
        if not amount or amount[-1].isdigit():
            raise BadInput("it has no unit. Write it like 3%, iops=10% or idle=5mW.")
        if amount.startswith("-"):
            raise BadInput("it says how much worse a figure may be. Make it 0% or more.")
        if tolerance.amount != OFF and (figure or not tolerance.is_absolute):
            tolerance.margin(FIGURES[figure or "mean_power"], 1)
    except BadInput as error:
        raise BadInput(f"The tolerance {text!r}: {error}", "tolerances") from None
    return tolerance


def merged(own: Sequence[str], added: Sequence[str]) -> list[str]:
    """An added tolerance takes the place of the baseline's own for the same step and figure."""
    subjects: dict[object, str] = {}
    for tolerance in map(parse_tolerance, added):
        if (other := subjects.setdefault(tolerance.subject, tolerance.text)) != tolerance.text:
            raise BadInput(
                f"The tolerances {other!r} and {tolerance.text!r} are for one thing. Give one.",
                "tolerances",
            )
    return [*(it for it in own if parse_tolerance(it).subject not in subjects), *subjects.values()]

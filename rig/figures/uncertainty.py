"""A value with its errors, and how those combine. docs/error-bars.md explains the method."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

CAUSES = "meter", "noise", "sync"
KNOWN_OF_METER = "meter_known"
"""The part that holds what is known of a meter whose whole error is not."""

Shape = Literal["scatter", "limit", "bias", "luck"]
"""
scatter  It is random, and its size is a 95% half-width.
limit    It lies anywhere within its size.
bias     It has one sign, so it is added and not averaged out.
luck     It is no error of this value, but another run would differ by as much.
"""

_IN_WORDS = {
    "sensor": "the accuracy of the drive's sensor",
    "meter": "the meter's accuracy",
    "noise": "the figure's scatter",
    "sync": "the edges' effect",
}
_RECTANGLE_TO_95 = 1.96 / math.sqrt(3)


class Source(NamedTuple):
    """One fixed error of one meter. Every figure that rests on it is off in the same way."""

    meter: str
    rail: str = ""
    quantity: str = ""
    band: str = ""


class Term(NamedTuple):
    """One error's effect on a value."""

    cause: str
    size: float | None  # in the value's unit, with a sign; None if it is not known
    shape: Shape = "scatter"
    source: Source | None = None  # None for an error that nothing else shares
    component: str = ""  # a source's offset and its gain cancel separately


@dataclass(frozen=True)
class Estimate:
    """Arithmetic carries the terms along, so an error that two values share cancels."""

    value: float
    terms: tuple[Term, ...] = ()
    within: tuple[float, float] = (-math.inf, math.inf)  # cuts a lopsided interval short
    can_vanish: bool = False  # a value under its own error is then only an upper bound
    repeats: tuple[Estimate, ...] = ()  # set if it stands for several

    @classmethod
    def of_unknown_error(cls, value: float) -> Estimate:
        return cls(value, tuple(Term(cause, None) for cause in CAUSES))

    def __mul__(self, factor: float) -> Estimate:
        return Estimate(self.value * factor, scaled(self.terms, factor))

    def __add__(self, other: Estimate) -> Estimate:
        return Estimate(self.value + other.value, self.terms + other.terms)

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.terms + scaled(other.terms, -1))

    def __truediv__(self, other: Estimate) -> Estimate:
        ratio = self.value / other.value
        terms = scaled(self.terms, 1 / other.value) + scaled(other.terms, -ratio / other.value)
        return Estimate(ratio, terms)

    @property
    def half_width(self) -> float:
        """Half of the 95% interval that the known errors give."""
        return half_width(self.terms)

    @property
    def parts(self) -> dict[str, float | None]:
        """Each cause's half-width, or None if its size is not known."""
        by_cause: dict[str, list[Term]] = {cause: [] for cause in CAUSES}
        for term in self.terms:
            if term.shape != "luck":
                by_cause.setdefault(term.cause, []).append(term)
        parts: dict[str, float | None] = {}
        for cause, terms in by_cause.items():
            known = half_width(terms) if terms else 0.0
            parts[cause] = None if any(term.size is None for term in terms) else known
            if cause == "meter" and parts[cause] is None and known:
                parts[KNOWN_OF_METER] = known
        return parts


def scaled(terms: Iterable[Term], factor: float) -> tuple[Term, ...]:
    return tuple(
        Term(cause, size and size * factor, shape, source, component)
        for cause, size, shape, source, component in terms
    )


def half_width(terms: Iterable[Term]) -> float:
    """Combines terms as the GUM does, except that limits never give more than their sum."""
    squares = bias = 0.0
    limits: dict[str, list[float]] = defaultdict(list)
    for (cause, shape, _), size in sizes_by_source(terms).items():
        if shape == "scatter":
            squares += size**2
        elif shape == "limit":
            limits[cause].append(size)
        elif shape == "bias":
            bias += size
    for sizes in limits.values():
        squares += min(sum(sizes), _RECTANGLE_TO_95 * math.hypot(*sizes)) ** 2
    return math.sqrt(squares) + bias


def sizes_by_source(terms: Iterable[Term]) -> dict[tuple[str, Shape, Source | int], float]:
    """Adds up each source's terms. A term that has no source is listed by its position."""
    signed: dict[tuple[tuple[str, Shape, Source | int], str], float] = defaultdict(float)
    for position, (cause, size, shape, source, component) in enumerate(terms):
        if size:
            signed[(cause, shape, source or position), component] += size
    sizes: dict[tuple[str, Shape, Source | int], float] = defaultdict(float)
    for (key, _), size in signed.items():
        sizes[key] += abs(size)
    return sizes


def unknown_words(causes: Sequence[str]) -> str:
    """Like `the meter's accuracy, which is not known`."""
    words = " and ".join(_IN_WORDS.get(cause, cause) for cause in causes)
    return f"{words}, which {'is' if len(causes) == 1 else 'are'} not known"


def as_luck(terms: Iterable[Term]) -> tuple[Term, ...]:
    """For a figure of one job: its ups and downs are part of the job, and no error."""
    return tuple(it._replace(shape="luck") if it.shape == "scatter" else it for it in terms)

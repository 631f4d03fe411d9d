"""The difference between two estimates, each of which may stand for several repeats."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from rig.figures.digits import with_bar
from rig.figures.scatter import TAIL, USUAL_FREEDOM, student_t
from rig.figures.uncertainty import Estimate, Term, half_width, scaled

Verdict = Literal["higher", "lower", "unclear"]

_FREEDOM_TO_REPLACE_LUCK = 3


def over_repeats(repeats: Sequence[Estimate]) -> Estimate:
    """Returns their mean. It scatters at least as much as the repeats themselves show."""
    if len(repeats) == 1:
        return repeats[0]
    mean = _mean(repeats)
    terms = _with_spread(mean.terms, [repeats])
    return Estimate(mean.value, terms, can_vanish=repeats[0].can_vanish, repeats=tuple(repeats))


def between(first: Estimate, second: Estimate, tail: float = TAIL) -> Estimate:
    """Returns the second less the first. Its part `repeats` is None if neither was repeated.

    A smaller `tail` widens its random errors, so that chance exceeds the bar less often.
    """
    sides = [it.repeats or (it,) for it in (first, second)]
    difference = _mean(sides[1]) - _mean(sides[0])
    factor = student_t(USUAL_FREEDOM, tail) / student_t(USUAL_FREEDOM)
    terms = tuple(
        it._replace(size=it.size * factor) if it.size and it.shape in ("scatter", "luck") else it
        for it in difference.terms
    )
    return Estimate(difference.value, with_luck(_with_spread(terms, sides, tail)))


def with_luck(terms: Sequence[Term]) -> tuple[Term, ...]:
    """When runs are compared, what differs between them by chance is an error like any other."""
    return tuple(it._replace(shape="scatter") if it.shape == "luck" else it for it in terms)


def verdict(difference: Estimate) -> Verdict:
    """Two figures whose scatter nothing shows are never called different."""
    parts = difference.parts
    if abs(difference.value) <= difference.half_width + 1e-12:
        return "unclear"
    if parts["noise"] is None and parts["repeats"] is None:
        return "unclear"
    return "higher" if difference.value > 0 else "lower"


def change_text(change: Estimate, factor: float = 1) -> str:
    """Like `+25.1 ± 3.0`. It is said apart whether the spread between runs is known."""
    is_whole = all(size is not None for cause, size in change.parts.items() if cause != "repeats")
    return with_bar(change.value * factor, change.half_width * factor, is_whole, "+")


def percent_text(first: Estimate, change: Estimate) -> str:
    """Returns nothing if the first's own error would hide it. A gain error cancels here too."""
    if first.value <= first.half_width:
        return ""
    # The first's own scatter is in the change already.
    shared = Estimate(first.value, tuple(term for term in first.terms if term.source))
    share = change / shared
    if (abs(share.value) > share.half_width) != (abs(change.value) > change.half_width):
        return ""
    return f"{change_text(share, 100)}%"


def _mean(estimates: Sequence[Estimate]) -> Estimate:
    terms = (term for it in estimates for term in it.terms)
    value = statistics.fmean(it.value for it in estimates)
    return Estimate(value, scaled(terms, 1 / len(estimates)))


def _with_spread(
    terms: tuple[Term, ...], sides: Sequence[Sequence[Estimate]], tail: float = TAIL
) -> tuple[Term, ...]:
    """Adds what the repeats' spread shows beyond the errors that each knew of by itself."""
    freedom = sum(len(side) - 1 for side in sides)
    if not freedom:
        return *terms, Term("repeats", None)
    squares = sum(statistics.pvariance([it.value for it in side]) * len(side) for side in sides)
    spread = student_t(freedom, tail) * math.sqrt(
        squares / freedom * sum(1 / len(it) for it in sides)
    )
    if freedom >= _FREEDOM_TO_REPLACE_LUCK:
        terms = tuple(term for term in terms if term.shape != "luck")
    # The spread now stands for any scatter that was not known.
    terms = tuple(it for it in terms if it.size is not None or it.cause not in ("noise", "sync"))
    own = half_width(with_luck([term for term in terms if term.source is None]))
    return *terms, Term("repeats", math.sqrt(max(spread**2 - own**2, 0)))


def apart_from_shared(estimates: Sequence[Estimate]) -> list[tuple[Estimate, Estimate]]:
    """Splits each estimate into what it alone is off by, and what all are off by together."""
    sources = [{it.source for it in each.terms if it.source} for each in estimates]
    shared = set.intersection(*sources) if sources else set()

    def kept(estimate: Estimate, is_shared: bool) -> Estimate:
        terms = [it for it in estimate.terms if (it.source in shared) == is_shared]
        return replace(estimate, terms=with_luck(terms))

    return [(kept(it, False), kept(it, True)) for it in estimates]

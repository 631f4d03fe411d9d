"""What the bars of one chart can be compared by: their whiskers, and which of them are tied."""

import itertools
import string
from collections.abc import Iterator
from typing import NamedTuple

from rig.figures.difference import apart_from_shared, between
from rig.figures.digits import rounded_up
from rig.figures.figure import Figure, FigureValue
from rig.figures.uncertainty import Estimate, half_width
from rig.units import scale_for

WHISKERS = "Whiskers show the 95% error that matters between these {}."


class BarComparison(NamedTuple):
    whiskers: list[float | None]  # in the chart's unit
    ties: list[str]  # bars that have a letter in common cannot be told apart
    notes: list[str]


def compare_bars(figure: Figure, ranked: list[FigureValue]) -> BarComparison:
    """An entered figure has no error bar, so it gets no whisker and ties with nothing."""
    estimates = {
        at: it.estimate for at, it in enumerate(ranked) if it.estimate and it.low is not None
    }
    split = dict(zip(estimates, apart_from_shared(list(estimates.values())), strict=True))
    whiskers: list[float | None] = [None] * len(ranked)
    for at, (own, _) in split.items():
        if not ranked[at].is_bound:
            whiskers[at] = own.half_width * figure.report_factor
    ties = [""] * len(ranked)
    for letter, group in zip(_letters(), _tied_groups(estimates), strict=False):
        for at in group:
            ties[at] = ",".join(filter(None, [ties[at], letter]))
    notes = [_whisker_note(figure, ranked, list(split.values()))] if any(whiskers) else []
    if any(ties):
        notes.append("Drives that share a letter after ≈ cannot be told apart.")
    return BarComparison(whiskers, ties, notes)


def _tied_groups(estimates: dict[int, Estimate]) -> Iterator[list[int]]:
    """Yields groups of bars of which no two differ, until every such pair is in one."""
    tied = {
        pair
        for pair in itertools.combinations(estimates, 2)
        if abs((gap := between(estimates[pair[0]], estimates[pair[1]])).value) <= gap.half_width
    }
    unmarked = set(tied)
    for pair in sorted(tied):
        if pair in unmarked:
            group = list(pair)
            for other in estimates:
                if all((min(other, it), max(other, it)) in tied for it in group):
                    group.append(other)
            unmarked -= set(itertools.combinations(sorted(group), 2))
            yield group


def _letters() -> Iterator[str]:
    for length in itertools.count(1):
        yield from map("".join, itertools.product(string.ascii_lowercase, repeat=length))


def _whisker_note(
    figure: Figure, ranked: list[FigureValue], split: list[tuple[Estimate, Estimate]]
) -> str:
    sentences = [WHISKERS.format("bars")]
    shared = [(it.value, half_width(t for t in it.terms if t.cause == "meter")) for _, it in split]
    if most := max(size for _, size in shared):
        factor, unit = scale_for(most, figure.unit)
        is_even = rounded_up(min(size for _, size in shared)) == rounded_up(most)
        amount = f"{'' if is_even else 'up to '}±{rounded_up(most * factor)} {unit}"
        sentences.append(f"The meter adds {amount} to all of them alike, and each ± includes that.")
    if any(term.cause == "meter" and term.size for own, _ in split for term in own.terms):
        sentences.append("Meters or ranges differ, so their errors are in the whiskers.")
    terms = (term for it in ranked if it.estimate for term in it.estimate.terms)
    if any(term.shape == "luck" and term.size for term in terms):
        sentences.append("They allow for another try coming out differently, which a ± does not.")
    if any(it.low is not None and "meter" in it.unknown for it in ranked):
        sentences.append("A ? stands for a meter's unknown accuracy, which ties leave out.")
    elif any(it.low is not None and it.unknown for it in ranked):
        sentences.append("A ? stands for an error whose size is not known.")
    return " ".join(sentences)

"""Which figures of which tests a baseline gates, and by which tolerance."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rig.analysis.pairing import Group
from rig.errors import BadInput
from rig.figures.figure import Figure
from rig.figures.table import FIGURES
from rig.gate.tolerances import OFF, Tolerance, parse_tolerance
from rig.models.documents import nearest_hint
from rig.models.run import Segment
from rig.reports.typed_titles import words

POWER = "mean_power"


class Subject(NamedTuple):
    figure: Figure
    tolerance: Tolerance | None  # None stands for the default

    @property
    def is_named(self) -> bool:
        return bool(self.tolerance and self.tolerance.figure)

    @property
    def is_main(self) -> bool:
        """The other figures are gated only to show what the mean power hides."""
        return self.is_named or self.figure.key == POWER


def work_figure(segment: Segment) -> str | None:
    """Returns the key of the figure that says how much work it did."""
    if segment.act:
        return "act_score"
    if segment.replay:
        return "busy_throughput"
    return "iops" if segment.io else None


def subjects_of(groups: Sequence[Group], texts: Sequence[str]) -> dict[Group, list[Subject]]:
    """Raises for a tolerance that would check nothing."""
    tolerances = list(map(parse_tolerance, texts))
    reach = {it: _steps_named(it, groups) for it in tolerances}
    subjects, used = {}, set[Tolerance]()
    for group in groups:
        own = [it for it in tolerances if group in reach[it]]
        subjects[group] = list(_subjects(group, own, used))
    for tolerance in (it for it in tolerances if it not in used):
        why = _why(tolerance, reach[tolerance])
        raise BadInput(f"The tolerance {tolerance.text!r} would check nothing. {why}", "tolerances")
    if not any(subjects.values()):
        raise BadInput("The baseline has no figure to compare. Choose another.", "baseline")
    return subjects


def _subjects(group: Group, tolerances: list[Tolerance], used: set[Tolerance]) -> Iterator[Subject]:
    named = [it.figure for it in tolerances if it.figure]
    for figure in (FIGURES[key] for key in dict.fromkeys([*_defaults(group.first), *named])):
        if (found := group.value(figure)) is None or found.value is None:
            continue
        fitting = [it for it in tolerances if it.fits(figure)]
        used.update(fitting)
        tolerance = max(fitting, key=_precedence, default=None)
        if not (tolerance and tolerance.amount == OFF):
            yield Subject(figure, tolerance)


def _precedence(tolerance: Tolerance) -> tuple[bool, ...]:
    """The most particular counts, but a step's general one brings back no figure that is off."""
    step, figure = bool(tolerance.step), bool(tolerance.figure)
    is_off = figure and tolerance.amount == OFF
    return step and figure, is_off, step, figure, tolerance.is_absolute


def _defaults(segment: Segment) -> list[str]:
    if work := work_figure(segment):
        return [POWER, work]
    if segment.single_ios:
        return ["io_energy"]
    if segment.idle:
        return [POWER, "wakeups"]
    is_job = segment.is_one_job or (segment.kind == "window" and segment.role != "whole")
    return [POWER, "energy"] if is_job else [POWER]


def _steps_named(tolerance: Tolerance, groups: Sequence[Group]) -> set[Group]:
    """Takes a step's whole name or, if none has that, some of its words."""
    if not (step := tolerance.step):
        return set(groups)
    found = {it for it in groups if it.name.casefold() == step.casefold()}
    if found := found or {it for it in groups if words(step) and words(step) <= words(it.name)}:
        return found
    hint = nearest_hint(step.rpartition(":")[2], [*(it.name for it in groups), *FIGURES])
    raise BadInput(
        f"The tolerance {tolerance.text!r} names no figure, and no step of the baseline. {hint}",
        "tolerances",
    )


def _why(tolerance: Tolerance, groups: set[Group]) -> str:
    if not tolerance.figure:
        return "No gated figure has that unit. Name one, like peak_1ms=50mW."
    values = (group.value(FIGURES[tolerance.figure]) for group in groups)
    reason = next((it.withheld for it in values if it and it.withheld), "Leave it out.")
    return f"The baseline has no {tolerance.figure}{' there' if tolerance.step else ''}. {reason}"

"""A gate's result in a few sentences, fit to paste into a merge request."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rig.analysis.conditions import differences
from rig.analysis.pairing import Group, values_of
from rig.figures.difference import between, verdict
from rig.figures.figure import Figure
from rig.figures.table import FIGURES
from rig.gate.subjects import POWER, work_figure
from rig.models.baseline import Baseline
from rig.models.meta import meta_pairs
from rig.models.outcomes import LimitCheck, Outcome
from rig.models.run import Run
from rig.units import format_number, scale_for

_SAME_SHARE, _CLEAR_SHARE = 0.01, 0.1
_MOST_LISTED = 5
_OPENINGS = {"pass": "passed", "marginal": "passed", "unusable": "cannot judge", "fail": "failed"}
_WORDS = {POWER: "power", "floor_power": "the floor", "iops": "the speed"}


class Judged(NamedTuple):
    was: Group
    now: Group | None
    checks: list[LimitCheck]


def summary(
    run: Run,
    baseline: Baseline,
    outcome: Outcome,
    tests: list[Judged],
    extra: list[str],
    has_spread: bool,
) -> str:
    lines = [_heading(run, baseline, outcome)]
    lines += (f"- {line}" for line in [*_failures(tests), *_unusable(tests), *_marginal(tests)])
    notes = [_sensitivity(tests), *_remarks(tests)]
    if not has_spread:
        notes.append("It takes three runs in the baseline to know how runs differ by chance.")
    if any(it.id == run.id for it in baseline.runs):
        notes.append("This run is in the baseline, so it is compared with itself.")
    if extra:
        notes.append(f"The baseline lacks {_listed(extra)}, so that is not judged.")
    return "\n".join([*lines, "", *filter(None, notes)]).strip()


def _heading(run: Run, baseline: Baseline, outcome: Outcome) -> str:
    firmware = [f"firmware {run.drive.firmware}"] if run.drive and run.drive.firmware else []
    state = [run.state] if run.state != "finished" else []
    about = [*(["SIMULATED"] if run.simulated else []), *state, *firmware, *meta_pairs(run.meta)]
    count = len(baseline.runs)
    runs = f"{count} runs" if count > 1 else f"run {baseline.runs[0].id[:8]}"
    against = f"the baseline {baseline.name} ({runs})" if baseline.name else runs
    ours = f"run {run.id[:8]}" + (f" ({', '.join(about)})" if about else "")
    return f"The power gate {_OPENINGS[outcome]} {ours} against {against}."


def _failures(tests: list[Judged]) -> Iterator[str]:
    """Like `Idle +183%: wake-ups rose from 20 to 60 a minute, and the floor is the same.`"""
    for was, now, checks in tests:
        if not (now and (failed := {it.figure: it for it in checks if it.outcome == "fail"})):
            continue
        head, keys = was.name[:1].upper() + was.name[1:], [it for it in failed if it != POWER]
        if was.first.idle:
            keys += ["wakeups", "floor_power"]
        else:
            keys += filter(None, [POWER, work_figure(was.first)])
        if power := failed.get(POWER):
            head += f" {amount_text(power, (power.value or 0) - (power.baseline or 0), '+')}"
        clauses = [it for key in dict.fromkeys(keys) if (it := _clause(key, was, now))]
        *others, last = clauses or [_clause(POWER, was, now) or ""]
        yield f"{head}: {', '.join([*others, f'and {last}']) if others else last}."


def _clause(key: str, was: Group, now: Group) -> str | None:
    figure = FIGURES[key]
    before, after = (it and it.estimate for it in values_of(figure, was, now))
    if not (before and after):
        return None
    change, word = between(before, after), _WORDS.get(key, figure.title)
    if verdict(change) != "unclear" or change.parts["noise"] is None:
        if abs(change.value) > _SAME_SHARE * abs(before.value):
            way = "rose" if change.value > 0 else "fell"
            return f"{word} {way} {_from_to(figure, before.value, after.value)}"
    elif change.value and change.half_width > _CLEAR_SHARE * abs(before.value):
        return f"{word} did not clearly change"
    return f"{word} {'are' if key == 'wakeups' else 'is'} the same"


def _from_to(figure: Figure, before: float, after: float) -> str:
    factor, unit = scale_for(max(abs(before), abs(after)), figure.unit)
    if figure.key == "wakeups":
        return f"from {before:,.0f} to {after:,.0f} a minute"
    return f"from {format_number(before * factor, 3)} to {format_number(after * factor, 3)} {unit}"


def amount_text(check: LimitCheck, change: float, sign: str = "") -> str:
    if check.baseline and check.baseline > 0 and check.unit != "°C":
        percent = 100 * change / check.baseline
        return f"{percent:{sign},.{0 if abs(percent) >= 10 else 1}f}%"
    factor, unit = scale_for(change, check.unit)
    return f"{change * factor:{sign}.3g} {unit}"


def _unusable(tests: list[Judged]) -> Iterator[str]:
    names = defaultdict(list)
    for test in tests:
        for check in [it for it in test.checks if it.outcome == "unusable"][:1]:
            is_judged = check.detectable is not None
            figure = f"{FIGURES[check.figure].title} is " if is_judged else ""
            names[figure + check.detail].append(check.name)
    return (
        f"Not judged: {_listed(each)}. {why[0].upper()}{why[1:]}" for why, each in names.items()
    )


def _marginal(tests: list[Judged]) -> Iterator[str]:
    for check in (it for test in tests for it in test.checks if it.outcome == "marginal"):
        yield f"Marginal: {check.name}. Its {FIGURES[check.figure].title} is {check.detail}"


def _sensitivity(tests: list[Judged]) -> str:
    """Gives each figure's smallest visible change, in the test where that is largest."""
    by_figure = defaultdict(list)
    for check in (it for test in tests for it in test.checks if it.detectable is not None):
        by_figure[check.figure].append(check)
    parts = []
    for key, checks in by_figure.items():
        check = max(checks, key=lambda it: (it.detectable or 0) / abs(it.baseline or 1e-12))
        word = _WORDS.get(key, FIGURES[key].title).removeprefix("the ")
        where = f" ({check.name})" if len(checks) > 1 else ""
        parts.append(f"{amount_text(check, check.detectable or 0)} in {word}{where}")
    if not parts:
        return ""
    return f"The smallest change that it could have seen in every test is {_listed(parts, 99)}."


def _remarks(tests: list[Judged]) -> list[str]:
    """Names what differs between the runs, unless a check has already said so."""
    found = {
        it.aspect: f"{it.aspect} {it.second}, not {it.first}"
        for was, now, checks in tests
        if now and any(check.detectable is not None for check in checks)
        for it in differences(was.members[0], now.members[0])
    }
    return [f"It differs from the baseline: {'; '.join(found.values())}."] if found else []


def _listed(names: list[str], most: int = _MOST_LISTED) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    separator = "; " if any("," in it for it in names) else ", "
    return " and ".join(filter(None, [separator.join(names[:-1]), names[-1]]))

"""Holding each of a run's gated figures against the baseline's."""

from dataclasses import dataclass

from rig.analysis.pairing import Group, paired, values_of
from rig.figures.difference import between, over_repeats, percent_text
from rig.figures.figure import Figure, FigureValue
from rig.figures.limits import limit_text, verdict
from rig.figures.scatter import TAIL
from rig.figures.table import FIGURES
from rig.figures.uncertainty import Estimate, unknown_words
from rig.gate.doubts import condition_doubts, finding_doubts
from rig.gate.subjects import POWER, Subject, subjects_of, work_figure
from rig.gate.summary import Judged, summary
from rig.models.baseline import Baseline
from rig.models.outcomes import Gate, LimitCheck, Outcome
from rig.models.run import Run

RUNS_FOR_A_SPREAD = 3
_FALSE_ALARMS = 0.05  # in a whole gate, however many figures it has
_SHARE_WITH_SPREAD, _SHARE_WITHOUT = 0.01, 0.05
_IN_THE_ERROR_BAR = "edges", "few_ios", "few_wakeups"


@dataclass(frozen=True)
class _Rules:
    has_spread: bool
    tail: float  # the chance that one unchanged figure fails
    accepted: list[str]


def gated(run: Run, baseline: Baseline) -> Run:
    """Returns a copy with the gate's checks, in place of any earlier gate's."""
    pairs = paired(baseline.runs, [run])
    subjects = subjects_of([was for was, _ in pairs if was], baseline.tolerances)
    own_codes = (run.sequence or {}).get("accept_warnings", [])
    rules = _Rules(
        has_spread=len(baseline.runs) >= RUNS_FOR_A_SPREAD,
        tail=min(_FALSE_ALARMS / sum(map(len, subjects.values())), TAIL),
        accepted=[*baseline.accept, *own_codes, *_IN_THE_ERROR_BAR],
    )
    judged = [
        Judged(was, now, [_check(was, now, it, rules) for it in subjects[was]])
        for was, now in pairs
        if was
    ]
    checks = [check for test in judged for check in test.checks]
    extra = [now.name for was, now in pairs if now and not was and now.first.role != "whole"]
    outcome = verdict(run.model_copy(update={"checks": checks}))
    assert outcome
    gate = Gate(
        baseline=baseline.name or None,
        runs=[it.id for it in baseline.runs],
        tolerances=baseline.tolerances,
        accept=baseline.accept,
        outcome=outcome,
        summary=summary(run, baseline, outcome, judged, extra, rules.has_spread),
    )
    limits = [it for it in run.checks if it.baseline is None]
    checked = run.model_copy(update={"checks": [*limits, *checks], "gate": gate})
    checked.verdict = verdict(checked)
    return checked


def _check(was: Group, now: Group | None, subject: Subject, rules: _Rules) -> LimitCheck:
    figure = subject.figure
    base, found = values_of(figure, was, now or was)
    assert base and base.estimate
    check = LimitCheck(
        name=was.name,
        figure=figure.key,
        outcome="unusable",
        value=found.value if now and found else None,
        unit=figure.unit,
        min=None,
        max=None,
        baseline=base.value,
        detail="The run has no such test, with the same settings and supply.",
        step=now.first.step if now else None,
        segment=now.first.id if now else None,
    )
    if now is None:
        return check
    doubts = [*finding_doubts(now, figure, rules.accepted)]
    doubts += condition_doubts(was.members[0], now.members[0], figure, rules.accepted)
    if doubts or not (found and found.estimate):
        reasons = filter(None, [found.withheld if found else None, *doubts])
        check.detail = " ".join(reasons) or "The run has no such figure for it."
        return check
    _decide(check, subject, base.estimate, found, rules)
    if check.outcome in ("fail", "unusable") and not subject.is_named:
        _excuse(check, was, now)
    return check


def _decide(
    check: LimitCheck, subject: Subject, base: Estimate, found: FigureValue, rules: _Rules
) -> None:
    assert found.estimate
    figure, change = subject.figure, between(base, found.estimate, rules.tail)
    sign = 1 if figure.better == "lower" else -1
    worse, noise = sign * change.value, change.half_width
    margin = abs(base.value) * (_SHARE_WITH_SPREAD if rules.has_spread else _SHARE_WITHOUT)
    if subject.tolerance:
        margin = subject.tolerance.margin(figure, base.value)
    certain = allowed = max(margin, noise)
    if rules.has_spread:  # a run that is noisier than the baseline's must not hide in its noise
        allowed = min(certain, max(margin, _usual_noise(base, rules.tail)))
    elif subject.is_main:
        allowed = margin
    check.detectable = allowed if rules.has_spread else certain
    outcome: Outcome = "pass"
    remarks = []
    if worse > certain:
        outcome = "fail"
    elif worse > allowed:
        outcome, remarks = "unusable", ["This run's error is too wide to tell it from chance"]
    elif worse > margin and (subject.tolerance or not rules.has_spread):
        outcome, remarks = "marginal", ["It is over the tolerance, but within the noise"]
    limit = base.value + sign * allowed
    check.outcome, check.low, check.high = outcome, found.low, found.high
    check.min, check.max = (None, limit) if sign > 0 else (limit, None)
    side = f"at {'most' if sign > 0 else 'least'} {limit_text(limit, figure.unit)}"
    percent = percent_text(base, between(base, found.estimate))
    text = f"{found.text}, against {side}" + (f" ({percent} on the baseline)" if percent else "")
    if unknown := [it for it, size in change.parts.items() if size is None and it != "repeats"]:
        remarks.append(f"Judged without {unknown_words(unknown)}")
    check.detail = ". ".join([text, *remarks]) + ("." if remarks else "")


def _usual_noise(base: Estimate, tail: float) -> float:
    """Returns what the runs' spread gives, or else the error bar of the calmest of them.

    A stall widens a run's own bar, though I/O at a fixed rate catches up and the mean stays.
    """
    calmest = min(base.repeats, key=lambda it: it.half_width)
    runs = [Estimate(it.value, calmest.terms) for it in base.repeats]
    return between(over_repeats(runs), calmest, tail).half_width


def _excuse(check: LimitCheck, was: Group, now: Group) -> None:
    """By default, neither more power for as much more work nor a longer window is a regression."""
    assert check.value is not None and check.baseline is not None
    work, why = work_figure(was.first), None
    growth = _growth(FIGURES[work], was, now) if check.figure == POWER and work else 0
    if growth * check.baseline >= check.value > 0:
        why = f"It did {growth - 1:.1%} more work, so each I/O costs no more"
    is_window = check.figure == "energy" and not was.first.is_one_job
    if is_window and _growth(FIGURES[POWER], was, now) > 1 - _SHARE_WITHOUT:
        why = "The script chose the window's length, so this counts only if its power falls"
    if why:
        check.outcome, check.detail = "marginal", f"{check.detail.rstrip('.')}. {why}."


def _growth(figure: Figure, was: Group, now: Group) -> float:
    before, after = (it and it.value for it in values_of(figure, was, now))
    return after / before if before and after else 0

"""Checks figures against limits."""

import math
from collections.abc import Iterable, Iterator
from typing import get_args

from rig.figures.figure import FigureValue, Withheld
from rig.figures.table import FIGURES
from rig.figures.uncertainty import Estimate, unknown_words
from rig.models.criteria import Limit
from rig.models.outcomes import Claim, LimitCheck, Outcome
from rig.models.run import Run, Segment
from rig.models.sequence import Sequence, Step
from rig.units import scale_for

_FULL_RATE_S = 4.5e-6


def scoring_trial(segments: Iterable[Segment]) -> Segment | None:
    passed = {it.act.load: it for it in segments if it.act and it.act.passed}
    return passed[max(passed)] if passed else None


def limit_checks(run: Run, sequence: Sequence) -> list[LimitCheck]:
    checks, lacks = [], {it.step: it.reason for it in run.unsupported}
    for number, step in enumerate(sequence.all_steps):
        if not step.given_limits:
            continue
        segments = [it for it in run.current_segments if it.step == number]
        is_measured = segments or step.action.role == "preparation"  # which may have been reused
        if number in lacks or number not in run.steps_done or not is_measured:
            why = (
                f"It is unsupported. {lacks[number]}" if number in lacks else "It was not measured."
            )
            found = [_unmeasured(step, name, why) for name in step.given_limits]
        else:
            found = list(_step_checks(run, step, segments, sequence.accept_warnings))
        for check in found:
            _label_claim(check, step.given_limits[check.figure], segments)
        checks += [check.model_copy(update={"step": number}) for check in found]
    if fault := run.drive_fault:
        nothing = dict.fromkeys(["value", "min", "max"])
        failed = {"figure": "io", "outcome": "fail", "unit": "", "detail": fault.reason}
        checks.append(LimitCheck.model_validate(nothing | failed | fault.model_dump()))
    return checks


def verdict(run: Run) -> Outcome | None:
    """Returns the worst outcome of the run's checks. A run that did not finish never passes."""
    outcomes: list[Outcome] = [it for check in run.checks if (it := check.counts_as)]
    if run.checks and (run.state != "finished" or not outcomes):
        outcomes.append("unusable")
    return max(outcomes, key=get_args(Outcome).index, default=None)


def declared_w(run: Run, segment: Segment) -> float:
    """Returns the most power that the drive declares for this segment, or NaN if it has none."""
    states = run.drive.nvme.power_states if run.drive and run.drive.nvme else []
    return (segment.cap.max_w if segment.cap else states[0].max_w if states else None) or math.nan


def check_at_most(
    run: Run, segment: Segment, name: str, most: float, accepted: list[str]
) -> LimitCheck:
    check, found = _check(segment, segment.name, name)
    check.max = most
    return decided(check, found, doubts_of(run, segment, name, accepted))


def as_claim(check: LimitCheck, claim: Claim, state: int | None, declared: str) -> LimitCheck:
    """A claim is not resolved if the bar that decides it is half as large as the claim itself."""
    check.claim, check.power_state, check.declared = claim, state, declared
    if check.low is None or check.high is None or check.value is None or not check.max:
        return check
    half_width = max(check.high - check.value, check.value - check.low)
    if check.outcome in ("marginal", "unusable") and half_width > check.max / 2:
        check.outcome = "not resolved"
        check.detail = f"{check.measured} is too coarse to judge a claim of {declared}."
        check.detail += " More `wakes` may decide it." if claim == "exit_latency" else ""
    return check


def _label_claim(check: LimitCheck, limit: Limit, segments: list[Segment]) -> None:
    if limit.claim:
        state = next((it.cap.state for it in segments if it.cap), None)
        bound = check.max or check.min
        declared = limit_text(bound, check.unit) if bound else limit.max or limit.min
        as_claim(check, limit.claim, state, declared or "")


def _step_checks(
    run: Run, step: Step, segments: list[Segment], accepted: list[str]
) -> Iterator[LimitCheck]:
    for name, limit in step.given_limits.items():
        if isinstance(judged := step.kind.judged(segments, name), Withheld):
            yield _unmeasured(step, name, judged.reason)
        else:
            yield from (_limit_check(run, it, name, limit, accepted, value) for it, value in judged)


def _limit_check(
    run: Run,
    segment: Segment,
    name: str,
    limit: Limit,
    accepted: list[str],
    value: float | None,
) -> LimitCheck:
    check, found = _check(segment, segment.name, name)
    if value is not None:
        check.value, found = value, FIGURES[name].value_from(Estimate(value))
    if limit.needs_declared and math.isnan(declared_w(run, segment)):
        return decided(check, found, ["The drive declares no power. Give the limit in watts."])
    check.min, check.max = limit.bounds(declared_w(run, segment))
    doubts = doubts_of(run, segment, name, accepted)
    if name == "peak_sample" and (run.period_s or 0) > _FULL_RATE_S:
        doubts.append("The meter's samples are longer than 4 µs. Limit a longer peak instead.")
    return decided(check, found, doubts, limit.marginal_percent, limit.tolerance_percent)


def _check(segment: Segment | None, title: str, name: str) -> tuple[LimitCheck, FigureValue | None]:
    """Returns a check that is not decided yet, and the figure that it is about."""
    found = FIGURES[name].of(segment) if segment else None
    check = LimitCheck(
        name=title + (f" #{segment.repetition}" if segment and segment.repetition else ""),
        figure=name,
        outcome="unusable",
        value=found.value if found else None,
        unit=FIGURES[name].unit,
        min=None,
        max=None,
        detail="",
        step=segment.step if segment else None,
        segment=segment.id if segment else None,
        measured=found.text if found else None,
    )
    return check, found


def _unmeasured(step: Step, name: str, why: str) -> LimitCheck:
    check, _ = _check(None, step.title, name)
    return decided(check, None, [why])


def doubts_of(run: Run, segment: Segment, name: str, accepted: list[str]) -> list[str]:
    """Gives the first sentence for each code, so that all that must be mended or accepted shows."""
    findings = [it for it in run.spoiling(segment, name) if it.code not in accepted]
    return list({it.code: str(it) for it in reversed(findings)}.values())[::-1]


def decided(
    check: LimitCheck,
    found: FigureValue | None,
    doubts: list[str],
    marginal_percent: float = 0,
    tolerance_percent: float = 0,
) -> LimitCheck:
    if doubts or found is None or check.value is None:
        reasons = [found.withheld if found else None, *doubts]
        check.detail = " ".join(filter(None, reasons)) or "The run has no such figure for it."
        return check
    check.low, check.high = found.low, found.high
    outcomes: list[Outcome] = ["pass"]
    sides, remarks = [], []
    interval = [check.value if end is None else end for end in (found.low, found.high)]
    for bound, sign, word in ((check.min, -1, "least"), (check.max, 1, "most")):
        if bound is None:
            continue
        # From here on, above zero is beyond the bound, whichever side that is.
        excess, percent = sign * (check.value - bound), abs(bound) / 100
        least, most = sorted(sign * (end - bound) for end in interval)
        edge = tolerance_percent * percent
        that = limit_text(bound + sign * edge, check.unit) if edge else "that"
        if least > edge:
            outcomes.append("fail")
        elif excess > edge:
            outcomes.append("unusable")
            remarks.append(f"It is beyond {that} by less than its error bar")
        elif most > edge or excess > -marginal_percent * percent:
            outcomes.append("marginal")
            remarks += [f"Its error bar reaches beyond {that}"] if most > edge else []
        sides.append(f"at {word} {limit_text(bound, check.unit)}")
    check.outcome = max(outcomes, key=get_args(Outcome).index)
    check.detail = f"{found.text}, against {' and '.join(sides)}"
    if found.unknown:
        remarks.append(f"Judged without {unknown_words(found.unknown)}")
    if remarks:
        check.detail = ". ".join([check.detail, *dict.fromkeys(remarks)]) + "."
    return check


def limit_text(bound: float, unit: str) -> str:
    """Formats a limit without trailing zeros, as a user would write it."""
    factor, unit = scale_for(bound, unit)
    number = f"{bound:,.0f}" if abs(bound) >= 1000 else f"{bound * factor:.4g}"
    return f"{number} {unit}".strip()

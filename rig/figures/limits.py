"""Holding figures against limits, and against a baseline run."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, get_args

from rig.errors import BadInput
from rig.models.criteria import FIGURES, Limit
from rig.models.documents import nearest_hint
from rig.models.outcomes import LimitCheck, Outcome
from rig.models.run import Run, Segment
from rig.models.sequence import Sequence, Step

_FULL_RATE_S = 4.5e-6
_LOWER_IS_BETTER = "W", "J", "s", "°C"


def figure_of(segment: Segment, name: str) -> float | None:
    node: Any = segment
    for key in FIGURES[name].path:
        node = node.get(key) if isinstance(node, dict) else getattr(node, key, None)
    is_unreached = segment.idle is not None and segment.idle.mean_w is None
    if node is None or is_unreached or not math.isfinite(node):
        return None
    return float(node) * FIGURES[name].scale


def scoring_trial(segments: Iterable[Segment]) -> Segment | None:
    passed = {it.act.load: it for it in segments if it.act and it.act.passed}
    return passed[max(passed)] if passed else None


def limit_checks(run: Run, sequence: Sequence) -> list[LimitCheck]:
    checks, lacks = [], {it.step: it.reason for it in run.unsupported}
    for number, step in enumerate(sequence.all_steps):
        if not step.given_limits:
            continue
        segments = [it for it in run.current_segments if it.step == number]
        if number in lacks or number not in run.steps_done or not (segments or step.precondition):
            why = (
                f"It is unsupported. {lacks[number]}" if number in lacks else "It was not measured."
            )
            found = [_unmeasured(step, name, why) for name in step.given_limits]
        else:
            found = list(_step_checks(run, step, segments, sequence.accept_warnings))
        checks += [check.model_copy(update={"step": number}) for check in found]
    if fault := run.drive_fault:
        nothing = dict.fromkeys(["value", "min", "max"])
        failed = {"figure": "io", "outcome": "fail", "unit": "", "detail": fault.reason}
        checks.append(LimitCheck.model_validate(nothing | failed | fault.model_dump()))
    return checks


def verdict(run: Run) -> Outcome | None:
    """A run that did not finish never passes."""
    outcomes: list[Outcome] = [check.outcome for check in run.checks]
    if outcomes and run.state != "finished":
        outcomes.append("unusable")
    return max(outcomes, key=get_args(Outcome).index, default=None)


def against_baseline(
    run: Run, baseline: Run, tolerances: Mapping[str, float], accepted: Iterable[str] = ()
) -> Run:
    """A copy with more checks: no figure may be so many percent worse than the baseline's."""
    for name in tolerances:
        if name not in FIGURES:
            raise BadInput(f"There is no figure {name!r}. {nearest_hint(name, FIGURES)}")
    accepted = [*accepted, *(run.sequence or {}).get("accept_warnings", [])]
    ours, checks = _comparable(run), []
    for key, theirs in _comparable(baseline).items():
        for name, percent in tolerances.items():
            if (base := figure_of(theirs, name)) is None:
                continue
            check = _check(ours.get(key), theirs.name, name)
            check.baseline, margin = base, abs(base) * percent / 100
            if FIGURES[name].unit in _LOWER_IS_BETTER:
                check.max = base + margin
            else:
                check.min = base - margin
            doubts = [f"In the baseline: {it}" for it in _doubts(baseline, theirs, accepted)]
            doubts += _doubts(run, ours[key], accepted) if key in ours else []
            if key not in ours:
                doubts = [f"The run has no segment with the baseline's test key, {key[0]}."]
            doubts = _differences(run, baseline, accepted) + doubts
            scatter = _scatter(ours.get(key), name) + _scatter(theirs, name)
            checks.append(_decided(check, doubts, uncertainty=scatter))
    if not checks:
        raise BadInput(f"The baseline has no {' or '.join(tolerances)} to compare. Choose another.")
    checked = run.model_copy(update={"checks": [*run.checks, *checks]})
    checked.verdict = verdict(checked)
    return checked


def _differences(run: Run, baseline: Run, accepted: list[str]) -> list[str]:
    if baseline.simulated != run.simulated:
        return ["Only one of the run and its baseline is simulated."]
    drive = run.drive.named_like(baseline.drive) if run.drive and baseline.drive else run.drive
    ours, theirs = (it and (it.model or it.kind) for it in (drive, baseline.drive))
    found = [f"The baseline is of another model of drive: {theirs}, not {ours}."]
    return _unaccepted(found, accepted) if ours != theirs else []


def declared_w(run: Run, segment: Segment) -> float:
    """NaN if the drive does not say."""
    states = run.drive.nvme.power_states if run.drive and run.drive.nvme else []
    return (segment.cap.max_w if segment.cap else states[0].max_w if states else None) or math.nan


def _comparable(run: Run) -> dict[tuple[object, ...], Segment]:
    """What prepares the drive, or searches for a load, differs from run to run."""
    seen = Counter[object]()
    segments: dict[tuple[object, ...], Segment] = {}
    current = run.current_segments
    for segment in current:
        is_frame = segment.test_key == "window/all" and len(current) > 1
        prepares = segment.test_key.startswith(("precondition", "erase", "trim"))
        if segment.phase in (None, "steps") and not (is_frame or prepares or segment.act):
            seen[key := (segment.test_key, segment.cap and segment.cap.state)] += 1
            segments[(*key, seen[key])] = segment
    return segments


def _step_checks(
    run: Run, step: Step, segments: list[Segment], accepted: list[str]
) -> Iterator[LimitCheck]:
    for name, limit in step.given_limits.items():
        if not step.act:
            yield from (_limit_check(run, it, name, limit, accepted) for it in segments)
        elif trial := scoring_trial(segments):
            yield _limit_check(run, trial, name, limit, accepted)
        elif name == "act_score" and segments:
            yield _limit_check(run, segments[-1], name, limit, accepted, value=0)
        else:
            yield _unmeasured(step, name, "No load passed.")


def _limit_check(
    run: Run,
    segment: Segment,
    name: str,
    limit: Limit,
    accepted: list[str],
    value: float | None = None,
) -> LimitCheck:
    check, doubts = _check(segment, segment.name, name), _doubts(run, segment, accepted)
    check.value = check.value if value is None else value
    if limit.needs_declared and math.isnan(declared_w(run, segment)):
        return _decided(check, ["The drive declares no power. Give the limit in watts."])
    check.min, check.max = limit.bounds(declared_w(run, segment))
    if name == "peak_sample" and (run.period_s or 0) > _FULL_RATE_S:
        doubts.append("The meter's samples are longer than 4 µs. Limit a longer peak instead.")
    bound = segment.idle.bound_w if segment.idle and name == "mean_power" else None
    uncertainty = bound or _scatter(segment, name)
    return _decided(check, doubts, limit.marginal_percent, limit.tolerance_percent, uncertainty)


def _scatter(segment: Segment | None, name: str) -> float:
    """How far the figure may be off by chance. Unlike a meter's offset, runs do not share it."""
    wake = segment.idle.wake if segment and segment.idle and name == "wake_latency" else None
    return wake.latency_uncertainty_s if wake else 0


def _check(segment: Segment | None, title: str, name: str) -> LimitCheck:
    return LimitCheck(
        name=title + (f" #{segment.repetition}" if segment and segment.repetition else ""),
        figure=name,
        outcome="unusable",
        value=figure_of(segment, name) if segment else None,
        unit=FIGURES[name].unit,
        min=None,
        max=None,
        detail="",
        step=segment.step if segment else None,
        segment=segment.id if segment else None,
    )


def _unmeasured(step: Step, name: str, why: str) -> LimitCheck:
    return _check(None, step.title, name).model_copy(update={"detail": why})


def _doubts(run: Run, segment: Segment, accepted: list[str]) -> list[str]:
    return _unaccepted([*segment.doubts, *run.doubts], accepted)


def _unaccepted(doubts: list[str], accepted: list[str]) -> list[str]:
    return [it for it in doubts if not any(text.lower() in it.lower() for text in accepted)]


def _decided(
    check: LimitCheck,
    doubts: list[str],
    marginal_percent: float = 0,
    tolerance_percent: float = 0,
    uncertainty: float = 0,
) -> LimitCheck:
    if doubts or check.value is None:
        check.detail = doubts[0] if doubts else "The run has no such figure for it."
        return check
    outcomes: list[Outcome] = ["pass"]
    sides = []
    for bound, sign, word in ((check.min, -1, "least"), (check.max, 1, "most")):
        if bound is None:
            continue
        excess, percent = sign * (check.value - bound), abs(bound) / 100
        if excess - uncertainty > tolerance_percent * percent:
            outcomes.append("fail")
        elif excess + uncertainty > -marginal_percent * percent:
            outcomes.append("marginal")
        sides.append(f"at {word} {_with_unit(bound, check.unit)}")
    check.outcome = max(outcomes, key=get_args(Outcome).index)
    check.detail = f"{_with_unit(check.value, check.unit)}, against {' and '.join(sides)}"
    if check.baseline:
        check.detail += f" ({check.value / check.baseline - 1:+.1%} on the baseline)"
    return check


def _with_unit(value: float, unit: str) -> str:
    if unit in ("s", "W") and abs(value) < 1:
        return f"{value * 1e3:.4g} m{unit}"
    return f"{value:,.0f} {unit}" if abs(value) >= 1000 else f"{value:.4g} {unit}"

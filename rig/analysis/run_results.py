"""Computes a run's results and checks from its segments alone, whichever attempt made them."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from rig.analysis import power_loss, review, step_results
from rig.analysis.claims import claim_checks, claims_result
from rig.analysis.methods import endurance_bytes
from rig.analysis.step_results import Figures, headline, result
from rig.figures.difference import between, over_repeats, percent_text
from rig.figures.figure import Figure
from rig.figures.limits import limit_checks, verdict
from rig.figures.table import FIGURES
from rig.models.outcomes import Result
from rig.models.run import Run, Segment
from rig.models.sequence import Membership, Sequence, Step
from rig.units import rough_bytes

_FIGURE_KEYS = {
    "mean_w": "mean_power",
    "iops": "iops",
    "mb_per_s": "throughput",
    "score": "act_score",
}
_WORDS = {
    "iops": "speed",
    "mean_power": "power",
    "iops_per_watt": "work per watt",
    "act_score": "score",
}


@dataclass(frozen=True)
class _Member:
    group: Membership
    step: Step
    segments: list[Segment]
    is_done: bool


def conclude(run: Run, sequence: Sequence) -> None:
    run.results = list(_results(run, sequence))
    checks = limit_checks(run, sequence)
    run.checks = [check for check in checks if run.ended or check.step in run.steps_done]
    run.checks += [*claim_checks(run, sequence), *power_loss.checks(run, sequence.accept_warnings)]
    run.results += [*claims_result(run), *power_loss.results(run)]
    run.verdict = verdict(run) if run.ended else None


def _results(run: Run, sequence: Sequence) -> Iterator[Result]:
    by_step, done = defaultdict(list), set(run.steps_done)
    for segment in run.current_segments:
        by_step[segment.step].append(segment)
    groups: dict[tuple[str, int], list[_Member]] = defaultdict(list)
    for number, step in enumerate(sequence.all_steps):
        segments = by_step[number] if number in done else []
        if segments:
            yield from _own_results(run, step, segments)
        for group in step.groups:
            groups[group.kind, group.number].append(_Member(group, step, segments, number in done))
    earlier = {tuple(it.segments): it for it in run.results if it.kind == "spread" and it.table}
    for members in groups.values():
        if all(member.is_done for member in members):  # half a sweep would give a wrong knee
            yield from _group_results(
                earlier, members[0].group, [it for it in members if it.segments]
            )
    if sequence.wear:
        yield from _wear(run.segments)


def _own_results(run: Run, step: Step, segments: list[Segment]) -> list[Result]:
    if step.kind.unusable:  # its plug-in is gone, so keep the stored results
        ids = {segment.id for segment in segments}
        return [it for it in run.results if "." in it.kind and ids.issuperset(it.segments)]
    return list(step.kind.results(step.action, step, segments))


def _group_results(
    spreads: dict[tuple[str, ...], Result], group: Membership, members: list[_Member]
) -> Iterator[Result]:
    tests = (it for it in members if it.step.action.role == "test")
    loads = [(it.step, segment) for it in tests for segment in _representatives(it) if segment.io]
    segments = [segment for member in members for segment in member.segments]
    if group.kind == "knee":
        if points := [(io.depth, step, it) for step, it in loads if (io := step.test_id.io)]:
            _, step, first = points[0]
            name, key = group.name or _knee_name(step), first.test.key_with(depth=False)
            yield step_results.knee(name, key, {depth: segment for depth, _, segment in points})
    elif group.kind == "headline":
        yield from (step_results.single(it) for _, it in loads)
    elif group.kind == "consistency":
        yield from (step_results.consistency(it.name, it) for _, it in loads)
    elif group.kind == "write_cache":
        yield from (step_results.write_cache(it.name, it) for _, it in loads)
    elif group.kind == "heat":
        yield from (review.heat_result(it) for _, it in loads)
    elif group.kind == "typical_load" and any(it.test.io for _, it in loads):
        yield review.typical_result(group.name, [it for _, it in loads])
    elif group.kind == "highest_power":
        yield from filter(None, [review.highest_result(segments)])
    elif group.day:
        yield review.day_result(segments, group.day)
    elif group.kind == "recovery":
        yield from _recovery(group, members)
    elif group.kind == "spread":
        repeats = list(filter(None, map(_representatives, members)))
        for same in zip(*repeats, strict=False) if len(repeats) > 1 else ():
            # It reads every figure, which is too slow to do again after each later step.
            yield spreads.get(tuple(it.id for it in same)) or _spread(list(same))
    elif group.kind == "change":
        yield from _changes(members)


def _knee_name(step: Step) -> str:
    """The name of the sweep's first step, without its queue depth."""
    io = step.test_id.io
    assert io
    return step.title.replace(io.title(), io.title(depth=False), 1)


def _representatives(member: _Member) -> list[Segment]:
    return member.step.kind.representatives(member.segments)


def _recovery(group: Membership, members: list[_Member]) -> Iterator[Result]:
    trim = max((at for at, it in enumerate(members) if it.step.kind.discards), default=0)
    earlier, later = (
        [it.segments[0] for it in part if it.segments[0].io]
        for part in (members[:trim], members[trim:])
    )
    if earlier and later:
        found = step_results.recovery(
            group.name or "TRIM recovery", earlier[0], earlier[-1], later[0]
        )
        found.test_name = group.test_name or None
        yield found


def _compared(segment: Segment) -> Figures:
    return headline(segment) | ({"score": segment.act.load} if segment.act else {})


def _spread(segments: list[Segment]) -> Result:
    figures: Figures = {"repeats": len(segments)}
    parts = []
    for key, figure in ((key, FIGURES[it]) for key, it in _FIGURE_KEYS.items()):
        values = [value for it in segments if (value := _compared(it).get(key)) is not None]
        if len(values) == len(segments):
            mean, deviation = statistics.mean(values), statistics.stdev(values)
            figures |= {key: mean, f"{key}_deviation": deviation}
            figures |= {f"{key}_min": min(values), f"{key}_max": max(values)}
            each = [it.estimate for it in map(figure.of, segments) if it and it.estimate]
            text = figure.value_from(over_repeats(each)).text
            parts.append(f"{text} (deviation {deviation / abs(mean or 1):.1%})")
    text = f"{', '.join(parts) or 'no figure in each'} over {len(segments)} repeats"
    found = result("spread", segments[0].name, segments[0].test_key, segments, figures, text)
    found.table = [["figure", "mean", "worst", "deviation"]]
    for figure in FIGURES.values():
        _add_spread(found, figure, segments)
    return found


def _add_spread(spread: Result, figure: Figure, segments: list[Segment]) -> None:
    each = [it.estimate for it in map(figure.of, segments) if it and it.estimate]
    if len(each) < len(segments):
        return
    values = [it.value for it in each]
    worst = (max if figure.better == "lower" else min)(each, key=lambda it: it.value)
    mean, deviation = over_repeats(each), statistics.stdev(values)
    found = {"": mean.value, "_deviation": deviation, "_worst": worst.value}
    found |= {"_min": min(values), "_max": max(values)}
    spread.figures |= {figure.key + suffix: value for suffix, value in found.items()}
    if figure.shown_in != "details":
        texts = [figure.value_from(it).text for it in (mean, worst)]
        spread.table.append([figure.key, *texts, f"{deviation / abs(mean.value or 1):.1%}"])


def _changes(members: list[_Member]) -> Iterator[Result]:
    """Compares each test with the same test at the first point of the matrix that has it."""
    firsts: dict[tuple[int, int], tuple[str, Segment]] = {}
    parts = ((it, *part) for it in members for part in enumerate(_representatives(it)))
    for member, position, segment in parts:
        same_test = member.group.counterpart, position
        variant, first = firsts.setdefault(same_test, (member.group.variant, segment))
        if variant == member.group.variant:
            continue
        old, new, figures = _compared(first), _compared(segment), dict[str, bool | float | None]()
        for key in old:
            was, now = old[key], new.get(key)
            figures[f"{key}_change"] = now / was - 1 if was and now is not None else None
        changes = {word: _change_text(FIGURES[it], first, segment) for it, word in _WORDS.items()}
        text = ", ".join(f"{word} {change}" for word, change in changes.items() if change)
        text = f"{text or 'nothing to compare'} against {variant}"
        if cap := segment.cap:
            figures |= {"cap_w": cap.max_w, "cap_held": cap.held}
        if cap and cap.held is not None:
            text += f"; its {cap.max_w:g} W cap {'held' if cap.held else 'did not hold'}"
        key = f"{segment.test_key}@{member.group.variant}"
        yield result("change", segment.name, key, [first, segment], figures, text)


def _change_text(figure: Figure, old: Segment, new: Segment) -> str:
    was, now = ((found := figure.of(it)) and found.estimate for it in (old, new))
    return percent_text(was, between(was, now)) if was and now else ""


def _wear(segments: list[Segment]) -> Iterator[Result]:
    """Sums wear within each attempt, as others may have written to the drive between attempts."""
    read = [(segment, segment.health) for segment in segments if segment.health]
    befores = {segment.attempt: health.before for segment, health in reversed(read)}
    afters = {segment.attempt: health.after for segment, health in read}

    def rise(counter: str) -> int | None:
        pairs = [(getattr(befores[at], counter), getattr(afters[at], counter)) for at in befores]
        is_known = pairs and all(None not in pair for pair in pairs)
        return sum(max(after - before, 0) for before, after in pairs) if is_known else None

    written_bytes, points = rise("written_bytes"), rise("used_percent")
    if written_bytes is None:
        return
    likely, least, most = (
        endurance_bytes(written_bytes, points, len(befores)) if points else (None, None, None)
    )
    figures: Figures = {"written_bytes": written_bytes, "used_points": points}
    figures |= {
        "endurance_bytes": likely,
        "endurance_min_bytes": least,
        "endurance_max_bytes": most,
    }
    text = f"{rough_bytes(written_bytes)} written; "
    if likely and least:
        span = f"{rough_bytes(least)} {f'to {rough_bytes(most)}' if most else 'or more'}"
        text += f"{points}% of its life used, which implies {rough_bytes(likely)} ({span})"
    else:
        text += "it has no wear counter" if points is None else "its wear counter did not move"
    yield result("wear", "wear", "run", [read[0][0], read[-1][0]], figures, text, [])

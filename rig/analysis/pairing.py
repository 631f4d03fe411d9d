"""Finding the same test in two sets of runs, each with its repeats."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rig.figures.limits import scoring_trial
from rig.models.run import Run, Segment

Group = list[tuple[Run, Segment]]


class _Identity(NamedTuple):
    test_key: str
    power_state: int | None
    supply: tuple[tuple[str, str], ...]
    occurrence: int  # tells apart steps that are alike, and are no repeats


def paired(first: Sequence[Run], second: Sequence[Run]) -> Iterator[tuple[Group, Group]]:
    """Yields the groups in the first side's order. One of a pair is empty if it has no match."""
    ours, theirs = _groups(first), _groups(second)
    counts = Counter(it.test_key for it in ours), Counter(it.test_key for it in theirs)
    # A test that each side has once is the same test, even at another voltage or under a cap.
    only = {it.test_key: it for it in theirs if all(count[it.test_key] == 1 for count in counts)}
    for identity, group in ours.items():
        yield group, theirs.pop(only.get(identity.test_key, identity), [])
    yield from (([], group) for group in theirs.values())


def _groups(runs: Sequence[Run]) -> dict[_Identity, Group]:
    groups: dict[_Identity, Group] = defaultdict(list)
    for run in runs:
        seen = Counter[object]()
        for segment in _compared(run):
            test = segment.test.changed(part=None) if segment.role == "trial" else segment.test
            keys = (f"supply_{rail}" for rail in sorted(segment.power.rails))
            supply = tuple((key, segment.settings[key]) for key in keys if key in segment.settings)
            same = test.key, segment.cap.state if segment.cap else None, supply
            seen[same, segment.repetition] += 1
            groups[_Identity(*same, seen[same, segment.repetition])].append((run, segment))
    return groups


def _compared(run: Run) -> Iterator[Segment]:
    """Leaves out set-up, teardown and preparation. A search's best trial stands for it."""
    segments = [it for it in run.current_segments if it.phase in (None, "steps")]
    trials = defaultdict(list)
    for segment in (it for it in segments if it.role == "trial"):
        trials[segment.step].append(segment)
    scoring = {it.id for each in trials.values() if (it := scoring_trial(each))}
    return (it for it in segments if it.id in scoring or it.role not in ("trial", "preparation"))

"""Finding the same test in two sets of runs, each with its repeats."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from rig.analysis.conditions import supply_text
from rig.figures.difference import over_repeats
from rig.figures.figure import Figure, FigureValue
from rig.figures.limits import scoring_trial
from rig.language.naming import DEPTH_KEYS
from rig.models.run import Run, Segment

IN_TEST_ID = {
    *DEPTH_KEYS, "pattern", "block_size", "read", "rate", "condition", "spare", "compressible",
    "power_state", "power_cap", "power_limit",
}  # fmt: skip
"""A matrix's keys whose values a segment's test id or cap holds anyway."""

_IN_SUPPLY = "margin", "volts"


@dataclass(eq=False)
class Group:
    """One test's segments: its repeats, in each of the runs that have it."""

    name: str
    test_key: str
    cap: str | None
    supply: str
    varied: dict[str, str]  # by a matrix, or by a script's metadata
    members: list[tuple[Run, Segment]]
    _values: dict[str, list[FigureValue | None]] = field(default_factory=dict)

    @property
    def first(self) -> Segment:
        return self.members[0][1]

    @property
    def run_count(self) -> int:
        return len({run.id for run, _ in self.members})

    def value(self, figure: Figure, by_run: bool = False) -> FigureValue | None:
        """Returns its mean. With `by_run`, each run counts once, however many repeats it has."""
        if figure.key not in self._values:
            self._values[figure.key] = [figure.of(segment) for _, segment in self.members]
        values = self._values[figure.key]
        if not all(it and it.estimate for it in values):
            return next((it for it in values if it and it.withheld), None)
        parts = defaultdict(list)
        for at, ((run, _), found) in enumerate(zip(self.members, values, strict=True)):
            assert found and found.estimate
            parts[run.id if by_run else at].append(found.estimate)
        means = [replace(over_repeats(each), repeats=()) for each in parts.values()]
        return figure.value_from(over_repeats(means))


Pair = tuple[Group | None, Group | None]
_Key = Callable[[Group], Hashable]


def paired(first: Sequence[Run], second: Sequence[Run]) -> list[Pair]:
    """Lists the tests in the first side's order. One of a pair is None if it has no match."""
    return _matched(groups_of(first), groups_of(second), across_supplies=True)


def values_of(
    figure: Figure, ours: Group, theirs: Group
) -> tuple[FigureValue | None, FigureValue | None]:
    """Repeats in one run are more alike than runs are, so runs count wherever there are several."""
    by_run = max(ours.run_count, theirs.run_count) > 1
    return ours.value(figure, by_run), theirs.value(figure, by_run)


def groups_of(runs: Sequence[Run]) -> list[Group]:
    groups: list[Group] = []
    for run in runs:
        for earlier, later in _matched(groups, _own_groups(run), across_supplies=False):
            if earlier and later:
                earlier.members += later.members
            elif later:
                groups.append(later)
    return groups


def _matched(ours: list[Group], theirs: list[Group], across_supplies: bool) -> list[Pair]:
    """Tries the fullest identity first. Order decides only among tests that are wholly alike."""
    partners: dict[Group, Group] = {}
    for key in (_with_settings, _with_name, _with_varied):
        taken = set(partners.values())
        left = _by(key, [it for it in theirs if it not in taken])
        for identity, alike in _by(key, [it for it in ours if it not in partners]).items():
            if len(alike) == len(left[identity]):
                partners |= dict(zip(alike, left[identity], strict=True))
    # A test that each side has once is the same test, and the comparison says what else differs.
    for key in (_as_powered, lambda it: it.test_key) if across_supplies else (_as_powered,):
        others = _by(key, theirs)
        for identity, (one, *more) in _by(key, ours).items():
            if not more and len(others[identity]) == 1 and _agree(one, others[identity][0]):
                partners.setdefault(one, others[identity][0])
    taken = set(partners.values())
    pairs: list[Pair] = [(it, partners.get(it)) for it in ours]
    return pairs + [(None, it) for it in theirs if it not in taken]


def _as_powered(group: Group) -> Hashable:
    return group.test_key, group.cap, group.supply


def _with_varied(group: Group) -> Hashable:
    return _as_powered(group), frozenset(group.varied.items())


def _with_name(group: Group) -> Hashable:
    return _with_varied(group), group.name


def _with_settings(group: Group) -> Hashable:
    return _with_name(group), json.dumps(group.first.parameters, sort_keys=True)


def _by(key: _Key, groups: list[Group]) -> dict[Hashable, list[Group]]:
    found = defaultdict(list)
    for group in groups:
        found[key(group)].append(group)
    return found


def _agree(ours: Group, theirs: Group) -> bool:
    shared = (ours.varied.keys() & theirs.varied.keys()) - {*IN_TEST_ID, *_IN_SUPPLY}
    return all(ours.varied[key] == theirs.varied[key] for key in shared)


def _own_groups(run: Run) -> list[Group]:
    """A script's segments are repeats if they have the same name and metadata."""
    segments, seen = list(compared_segments(run)), Counter[Hashable]()
    groups: dict[Hashable, Group] = {}
    varying = varying_meta(segments)
    for segment in segments:
        test = segment.test.changed(part=None) if segment.role == "trial" else segment.test
        own = varying[segment.id]
        name = ", ".join([segment.name, *(f"{key} {value}" for key, value in own.items())])
        varied = {key: str(value) for key, value in segment.point.items()} | own
        state = segment.cap.label if segment.cap else None
        group = Group(name, test.key, state, supply_text(segment), varied, [])
        identity = _with_name(group)
        seen[identity, segment.repetition] += segment.step is not None
        occurrence = seen[identity, segment.repetition]
        groups.setdefault((identity, occurrence), group).members.append((run, segment))
    return list(groups.values())


def varying_meta(segments: Sequence[Segment]) -> dict[str, dict[str, str]]:
    """By each segment's id, its metadata in which those of its name differ."""
    values = defaultdict(set)
    for segment in segments:
        for key, value in segment.meta.items():
            values[segment.name, key].add(value)
    return {
        it.id: {key: value for key, value in it.meta.items() if len(values[it.name, key]) > 1}
        for it in segments
    }


def compared_segments(run: Run) -> Iterator[Segment]:
    """Leaves out set-up, teardown and preparation. A search's best trial stands for it."""
    segments = [it for it in run.current_segments if it.phase in (None, "steps")]
    trials = defaultdict(list)
    for segment in (it for it in segments if it.role == "trial"):
        trials[segment.step].append(segment)
    scoring = {it.id for each in trials.values() if (it := scoring_trial(each))}
    return (it for it in segments if it.id in scoring or it.role not in ("trial", "preparation"))

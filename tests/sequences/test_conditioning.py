"""Reusing a drive's condition, and what a resumed run does again."""

import pytest

from rig.models.condition import DriveCondition
from sequences.runner.resume import steps_to_resume
from tests.support.language import LIBRARY


def conditionings(sequence):
    """Each step that is taken, with the condition that it meets, on a blank drive."""
    condition = DriveCondition(10**12, blank_from_bytes=0)
    for step in sequence.steps:
        if step.key == "precondition" and step.action.is_met_by(condition):
            continue
        if step.key == "workload" and step.action.read_percent:
            assert condition.has_data_in(step.action.used_bytes(10**12)), step.title
        yield step, condition
        if step.action.writes:
            condition = step.kind.leaves(step.action, condition, [])


@pytest.mark.parametrize("name", sorted(set(LIBRARY.names) - {"demo", "idle"}))
def test_no_suite_reads_what_it_has_not_written(name):
    assert list(conditionings(LIBRARY.load(name, {})))


@pytest.mark.parametrize(
    ("only", "patterns"), [("", ["sequential", "random"]), ("mixed,act", ["random"])]
)
def test_enterprise_conditions_twice_at_most_and_at_random_before_random_writes(only, patterns):
    taken = list(conditionings(LIBRARY.load("enterprise", {"only": only})))
    assert [step.action.pattern for step, _ in taken if step.key == "precondition"] == patterns
    for step, condition in taken:
        if step.key == "workload":
            load = step.action
            is_random = (load.pattern == "random" and load.writes) or step.sweep == "mixed"
            assert condition.label == f"2 {'random' if is_random else 'sequential'} passes"


@pytest.mark.parametrize(
    ("suite", "lost", "again"),
    [
        ("enterprise", "8k random read QD1", ["sequential conditioning"]),
        ("enterprise", "4k random 70/30 mix QD128", ["random conditioning"]),
        ("enterprise", "random conditioning", []),
        ("client", "consistency, 25% spare", ["secure erase, 25% spare", "sequential conditioning, 25% spare"]),
        ("client", "TRIM", ["secure erase", "first fill", "random writes before the TRIM", "fill before the TRIM"]),
        ("margining", "4k random 70/30 mix QD32, margin -5%", ["random conditioning", "supply at +0%", "supply at -5%"]),
        ("idle", "slumber", []),
    ],
)  # fmt: skip
def test_a_resume_prepares_the_drive_again_only_where_that_matters(suite, lost, again):
    sequence = LIBRARY.load(suite, {})
    titles = [step.title for step in sequence.all_steps]
    at = titles.index(lost)
    numbers = steps_to_resume(sequence, set(range(at)))
    assert [titles[number] for number in numbers] == again + titles[at:]

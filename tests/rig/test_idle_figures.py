"""Levels, wake-ups and verdicts, on inputs whose truth is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.analysis.levels import find_levels, is_steady, wakeup_starts
from rig.analysis.verdict import judge
from rig.models.run import LineFigures

LADDER = {"active": 0.6, "partial": 0.2, "slumber": 0.04}


def stays(pattern, repeats=1, noise_w=0.0001, seed=0):
    watts = np.tile(np.repeat(*zip(*pattern, strict=True)), repeats)
    return watts + np.random.default_rng(seed).normal(0, noise_w, len(watts))


@settings(max_examples=60)
@given(
    st.floats(0.003, 0.5),
    st.lists(st.tuples(st.floats(1.4, 8), st.integers(30, 400)), max_size=3),
    st.sampled_from([0, 0.00002, 0.0001]),
    st.integers(0, 99),
)
def test_levels_and_their_shares_are_found(floor_w, above, noise_w, seed):
    pattern = [(floor_w, 400)]
    for ratio, length in above:
        pattern.append((pattern[-1][0] * ratio, length))
    levels = find_levels(stays(pattern, 5, noise_w, seed))
    total = sum(length for _, length in pattern)
    assert [it.watts for it in levels] == pytest.approx([w for w, _ in pattern], rel=0.01)
    assert [it.share for it in levels] == pytest.approx([n / total for _, n in pattern], abs=0.01)


def test_noise_is_one_level_and_near_neighbours_are_two():
    for seed in range(30):
        for mean_w, noise_w in [(0.0002, 0.001), (5, 0.3), (0.05, 0.01)]:
            (level,) = find_levels(stays([(mean_w, 300 + 500 * seed)], 1, noise_w, seed))
            assert level.share > 0.95
    assert len(find_levels(stays([(0.38, 900), (0.42, 70)]))) == 2


def test_a_wakeup_counts_once_however_it_flickers():
    wake = [(0.005, 800), (1.1, 5), (0.4, 3), (1.1, 5), (0.035, 100)]
    assert wakeup_starts(stays(wake, 7)).sum() == 7
    assert wakeup_starts(stays([(0.005, 60_000)], noise_w=0.002)).sum() == 0


def test_steady_allows_wakeups_but_no_fall():
    assert is_steady(stays([(0.005, 1900), (1.1, 100)], 5))
    assert not is_steady(stays([(1.5, 600), (0.6, 2400)]))
    assert not is_steady(stays([(0.6, 7), (1.5, 3)] * 100 + [(0.6, 2000)]))
    assert not is_steady(0.6 + np.exp(-np.linspace(0, 1, 3000)))


@pytest.mark.parametrize(
    ("condition", "either", "watts", "references", "lines", "label"),
    [
        ("slumber", False, 0.04, 2, {}, "slumber"),
        ("slumber", False, 0.19, 2, {}, "slumber not reached"),  # it stopped at partial
        ("slumber", True, 0.04, 2, {}, "slumber or DevSleep"),
        ("slumber", True, 0.04, 2, {"devslp": 0}, "slumber"),
        ("slumber", True, 0.004, 2, {"DEVSLP": 1}, "slumber not reached"),
        ("devsleep", True, 0.004, 3, {}, "DevSleep"),
        ("devsleep", True, 0.004, 2, {}, "slumber or DevSleep"),
        ("devsleep", True, 0.004, 2, {"DEVSLP": 1}, "DevSleep"),
        ("devsleep", True, 0.004, 3, {"DEVSLP": 0}, "DevSleep not reached"),
        ("devsleep", True, 0.04, 3, {"DEVSLP": 1}, "DevSleep not reached"),
        ("apst-l1.2", False, 0.004, 1, {"CLKREQ#": 0}, "APST + L1.2 not reached"),
        ("apst-l1.2", False, 0.004, 1, {"CLKREQ#": 0.9}, "APST + L1.2"),
    ],
)
def test_the_label_claims_no_more_than_the_evidence(
    condition, either, watts, references, lines, label
):
    lines = {name: LineFigures(high_share=share, uncertainty_s=0) for name, share in lines.items()}
    lighter = dict(list(LADDER.items())[:references])
    assert judge(condition, either, stays([(watts, 100)]), lighter, lines).label == label


def test_a_drive_that_is_kept_awake_most_of_the_time_has_no_figure():
    found = judge("partial", False, stays([(0.2, 30), (0.6, 70)]), {"active": 0.6}, {})
    assert (found.verdict, "only 30%" in found.finding.text) == ("not reached", True)

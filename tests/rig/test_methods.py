"""Each test method's logic, on exact inputs."""

import random

import pytest

from rig.analysis.methods import (
    first_drop,
    is_steady_state,
    knee_depth,
    meets_act_latency,
    next_act_load,
)
from rig.models.methods import Act
from tests.support.figures import concluded, segment
from tests.support.runs import io_step


@pytest.mark.parametrize(
    ("speeds", "depth"),
    [({1: 10, 2: 94.9, 4: 95, 8: 100, 16: 99}, 4), ({1: 100, 2: 50}, 1), ({1: 1, 512: 2}, 512)],
)
def test_the_knee_is_the_lowest_depth_with_95_percent_of_the_best(speeds, depth):
    assert knee_depth(speeds) == depth


@pytest.mark.parametrize(
    ("rounds", "is_steady"),
    [
        ([100] * 4, False),
        ([900, 100, 110, 90, 110, 90], True),
        ([100, 111, 89, 100, 100], False),  # a range of 22%
        ([105, 102.5, 100, 97.5, 95], True),
        ([106, 103, 100, 97, 94], False),  # a trend of 12%
    ],
)
def test_snia_steady_state(rounds, is_steady):
    assert is_steady_state(rounds) is is_steady


@pytest.mark.parametrize(
    ("fields", "limit", "loads"),
    [
        ({}, 137, [150, 145, 140, 135]),
        ({}, 161, [150, 155, 160, 165]),
        ({"highest": 157}, 999, [150, 155, 157]),
        ({"start": 12}, 0, [12, 7, 2, 1]),
        ({"start": 8, "step": "50%"}, 3, [8, 4, 2]),
    ],
)
def test_the_act_search_ends_where_the_outcome_turns(fields, limit, loads):
    act, tried = Act.model_validate(fields), []
    while (load := next_act_load(act, [it <= limit for it in tried])) is not None:
        tried.append(load)
    assert tried == loads


def test_each_of_acts_three_limits_counts():
    within = {1: 0.049, 8: 0.0099, 64: 0.00099}
    assert meets_act_latency(Act(), within)
    for over in ({1: 0.05}, {8: 0.01}, {64: 0.001}):
        assert not meets_act_latency(Act(), within | over)


def test_the_act_score_is_the_highest_load_that_passed_with_its_own_watts():
    def trial(load, lasted, passed):
        act = {"label": "ACT-like", "load": load, "lasted": lasted, "passed": passed}
        return segment(mean_w=load / 10, step=0, act=act | {"slow_shares": {}})

    trials = trial(150, False, False), trial(145, True, False), trial(140, True, True)
    written = {"steps": [{"act": {}, "limits": {"act_score": {"min": "145x"}}}]}
    run = concluded(written, *trials)
    expected = {"score": 140, "mean_w": 14, "score_per_w": 10, "lasted": 145, "act_like": True}
    assert (run.results[0].figures, run.verdict) == (expected, "fail")
    assert concluded(written, *trials[:2]).checks[0].value == 0


@pytest.mark.parametrize(
    ("speeds", "after"),
    [
        ([100] * 10 + [55] + [40] * 30, 10.25),
        ([100] * 5 + [60] * 40 + [10] * 40, 5),  # the first of two drops
        ([100] * 30 + [80] * 30, None),
        ([100] * 30 + [0] + [100] * 30, None),
        ([40] * 30 + [100] * 30, None),
    ],
)
def test_the_first_lasting_drop(speeds, after):
    drop = first_drop(speeds)
    assert (drop and drop.after) == (after and pytest.approx(after))


def test_noise_is_no_drop_and_hides_none():
    dice = random.Random(1)
    for _ in range(100):
        noise = [dice.gauss(0, 15) for _ in range(200)]
        assert first_drop([100 + it for it in noise]) is None
        found = first_drop([(100 if at < 50 else 30) + it for at, it in enumerate(noise)])
        assert found.after == pytest.approx(50, abs=2)


def test_the_write_cache_and_consistency_from_a_series():
    series = {"speeds": [1000] * 4 + [250] * 14 + [240, 260], "watts": [6] * 4 + [5] * 16}
    steps = [io_step() | {"summary": kind} for kind in ("write_cache", "consistency")]
    cache, steady = concluded({"steps": steps}, segment(**series), segment(**series)).results
    assert cache.figures == pytest.approx(
        {"cache_bytes": 4000 * 4096, "before_mb_per_s": 4.096, "after_mb_per_s": 1.024}
        | {"before_w": 6, "after_w": 5}
    )
    assert steady.figures == pytest.approx(
        {"steady_iops": 250, "steady_min_iops": 240, "steady_deviation_iops": 50**0.5}
        | {"steady_w": 5, "steady_kiops_per_w": 0.05, "early_iops": 1000, "drop_s": 4}
    )


def test_half_a_sweep_has_no_knee_and_each_other_point_has_its_own():
    sweep = {
        "workload": {"pattern": "random", "block_size": "4k", "duration": 1},
        "summary": "knee",
    }
    written = {"steps": [sweep | {"matrix": {"read": ["100%", "0%"], "depth": [1, 8, 64]}}]}
    speeds = [10, 96, 100, 10, 20, 30]
    reads, writes = concluded(written, *(segment(it / 10, it) for it in speeds)).results
    assert (reads.figures["depth"], reads.figures["mean_w"], reads.warnings) == (8, 9.6, [])
    assert "may go faster" in writes.warnings[0]
    assert len(concluded(written, *(segment(iops=it) for it in speeds[:5])).results) == 1


def test_spread_and_change_match_each_step_with_itself():
    steps = {"steps": [io_step(), io_step(read="0%")]}
    repeated = concluded({"steps": [steps | {"repeat": 3}]}, *map(segment, [1, 9, 2, 9, 3, 9]))
    assert [(it.figures["mean_w"], it.figures["mean_w_deviation"]) for it in repeated.results] == [
        (2, 1),
        (9, 0),
    ]
    capped = steps | {"matrix": {"power_cap": ["25W", "10W"]}, "summary": "change"}
    cap = {"state": 2, "max_w": 10, "held": True}
    parts = segment(16, 100), segment(20, 100), segment(8, 80, cap=cap), segment(10, 25, cap=cap)
    reads, writes = concluded({"steps": [capped]}, *parts).results
    assert reads.text == (
        "speed -20.00 ± 0.01+?%, power -50.00 ± ?%, work per watt +60.00 ± 0.01+?% against "
        "25W cap; its 10 W cap held"
    )
    assert writes.figures["iops_change"] == -0.75


@pytest.mark.parametrize(("used", "endurance"), [(7, [None] * 3), (9, [50e12, 1e14 / 3, 1e14])])
def test_endurance_only_where_the_counter_moved(used, endurance):
    before, after = (
        {"written_bytes": 5, "used_percent": 7},
        {"written_bytes": 10**12 + 5, "used_percent": used},
    )
    worn = segment(health={"before": before, "after": after, "throttled": None})
    (wear,) = concluded({"steps": [io_step()], "wear": True}, worn).results
    assert list(wear.figures.values()) == [10**12, used - 7, *endurance]

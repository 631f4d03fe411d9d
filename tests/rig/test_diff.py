"""Differences between runs, and the limits and charts that rest on error bars."""

import math

import pytest

import rig
from rig.analysis.health import judged_cap
from rig.models.drive import PowerCap
from tests.support import reviews
from tests.support.figures import concluded, rated, segment
from tests.support.reviews import READ, charts_of
from tests.support.runs import io_step


def run_of(*watts, meter="A", scatter_w=0.005):
    """Its meter's gain is off by up to 2%. Several watts are repeats."""
    segments = [rated(segment(it, step=0), meter, gain=0.02, scatter_w=scatter_w) for it in watts]
    for number, made in enumerate(segments if len(watts) > 1 else (), 1):
        made.repetition = number
    return concluded({"steps": [io_step()]}, *segments)


def power_row(first, second):
    found = rig.diff(first, second)
    return next(it for it in found.rows if it.figure == "mean_power"), " ".join(found.notes)


def test_one_meters_error_cancels_and_two_meters_do_not():
    row, notes = power_row(run_of(8), run_of(8.024))
    assert (row.first.text, row.verdict, row.difference) == (
        "8.00 ± 0.17 W",
        "higher",
        pytest.approx(0.024),
    )
    assert row.high - row.difference == pytest.approx(math.hypot(0.005, 0.005, 0.02 * 0.024))
    assert (row.parts["repeats"], "spread between runs is unknown" in notes) == (None, True)
    assert power_row(run_of(8.024), run_of(8))[0].verdict == "lower"

    row, notes = power_row(run_of(8), run_of(8.2, meter="B"))
    assert (row.verdict, "both meters' errors count" in notes) == ("unclear", True)


def test_repeats_add_the_spread_between_runs():
    for first, second in [
        (run_of(7.9, 8, 8.1), run_of(8, 8.1, 8.2)),
        ([run_of(it) for it in (7.9, 8, 8.1)], [run_of(it) for it in (8, 8.1, 8.2)]),
    ]:
        row, notes = power_row(first, second)
        assert (row.repeats, row.verdict, "unknown" in notes) == ((3, 3), "unclear", False)
        pooled_t_test = 2.776 * 0.1 * math.sqrt(2 / 3)
        assert row.high - row.difference == pytest.approx(pooled_t_test, rel=0.001)


def test_runs_that_cannot_be_compared_are_refused():
    run, other = run_of(8), concluded({"steps": [io_step()]}, segment(test={"kind": "other"}))
    with pytest.raises(rig.BadInput, match="no test in common"):
        rig.diff(run, other)
    with pytest.raises(rig.BadInput, match="no repeat of itself"):
        rig.diff([run, run], run_of(9))


@pytest.mark.parametrize(
    ("limit", "outcome"),
    [
        ({"max": "4.11W"}, "pass"),
        ({"max": "4.09W"}, "marginal"),
        ({"max": "3.91W"}, "unusable"),
        ({"max": "3.89W"}, "fail"),
        ({"min": "3.95W"}, "marginal"),
        ({"min": "4.05W"}, "unusable"),
        ({"min": "4.11W"}, "fail"),
        ({"max": "3.7W", "tolerance": "10%"}, "marginal"),
        ({"max": "3.6W", "tolerance": "10%"}, "unusable"),
        ({"max": "3.5W", "tolerance": "10%"}, "fail"),
    ],
)
def test_a_limit_knows_the_bar(limit, outcome):
    step = io_step() | {"limits": {"mean_power": limit}}
    (check,) = concluded({"steps": [step]}, rated(segment(4), offset_w=0.1)).checks
    assert (check.outcome, check.low, check.high) == (
        outcome,
        pytest.approx(3.9),
        pytest.approx(4.1),
    )


def test_a_limit_says_when_it_was_judged_without_the_meter():
    step = io_step() | {"limits": {"mean_power": {"max": "4.01W"}}}
    (check,) = concluded({"steps": [step]}, segment(4)).checks
    assert (check.outcome, "without the meter's accuracy" in check.detail) == ("pass", True)


def test_a_baseline_is_judged_by_the_bar_of_the_difference():
    def outcome(run):
        return rig.compare(run, run_of(8), {"mean_power": "1%"}).verdict

    assert [outcome(run_of(it)) for it in (8.078, 8.082)] == ["pass", "fail"]
    assert outcome(run_of(8.1, meter="B")) == "unusable"


def test_a_chart_leaves_the_shared_error_out_of_its_whiskers_and_marks_ties(store):
    def chart(meters):
        loads = (
            rated(reviews.load(1000, watts), meter, offset_w=0.2, scatter_w=0.01)
            for watts, meter in zip((4, 4.01, 4.1), meters, strict=True)
        )
        runs = [reviews.measured(store, name, it) for name, it in zip("XYZ", loads, strict=True)]
        return charts_of(store, *runs)[f"{READ}-average-power"]

    one_meter, three_meters = chart("AAA"), chart("ABC")
    assert [it.whisker for it in one_meter.series] == pytest.approx([0.01] * 3)
    assert [it.text for it in one_meter.series] == [
        "4.00 ± 0.21  ≈a",
        "4.01 ± 0.21  ≈a",
        "4.10 ± 0.21",
    ]
    assert " ".join(one_meter.notes).count("The meter adds ±200 mW to all") == 1
    assert [it.whisker for it in three_meters.series] == pytest.approx([0.20025] * 3, rel=1e-3)
    assert all(it.text.endswith("≈a") for it in three_meters.series)


@pytest.mark.parametrize(("watts", "held"), [(9.99, True), (10.1, None), (10.3, False)])
def test_a_cap_is_not_broken_by_less_than_the_meters_error(watts, held):
    cap = PowerCap(state=1, max_w=10, held=None)
    assert judged_cap(cap, rated(segment(watts), "A", gain=0.02).power).held is held

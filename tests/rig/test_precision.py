"""Measuring until the scatter is small enough, on a load whose true mean is known."""

import numpy as np
import pytest

import rig
from rig.analysis.precision import measure_for
from rig.figures.scatter import mean_scatter
from rig.models.actions import Idle
from tests.support.figures import rated, segment
from tests.support.language import sequence_of

TRUE_W = 1.5


def measured(dice, precision, duration="600s"):
    """One second in twenty draws 10 W more, so a calm stretch looks precise and reads low."""
    lengths_s = []

    def one_round(length_s):
        lengths_s.append(length_s)
        ticks = length_s * 10 / 64
        watts = 1 + 10 * dice.poisson(0.05 * ticks, 64) / ticks
        return rated(segment(watts.mean(), io=None), scatter_w=mean_scatter(watts))

    return measure_for(Idle(duration=duration, precision=precision), one_round), lengths_s


def test_it_stops_early_without_favouring_calm_stretches():
    dice = np.random.default_rng(1)
    trials = [measured(dice, "15%") for _ in range(400)]
    figures = [made.figures["mean_power"] for made, _ in trials]
    assert np.mean([it.value for it in figures]) == pytest.approx(TRUE_W, rel=0.01)
    assert np.mean([it.low <= TRUE_W <= it.high for it in figures]) >= 0.93
    assert np.mean([made.precision.reached for made, _ in trials]) > 0.95
    assert np.median([sum(lengths_s) for _, lengths_s in trials]) < 400


def test_it_says_when_it_ran_out_of_time():
    made, lengths_s = measured(np.random.default_rng(1), "1mW", "60s")
    assert (made.precision.reached, sum(lengths_s)) == (False, pytest.approx(60))
    assert [it.code for it in made.findings] == ["out_of_time"]


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"precision": 0.5}, "no unit"),
        ({"precision": "0%"}, "ever that small"),
        ({"precision": "1%", "duration": "200ms"}, "longest time"),
    ],
)
def test_a_precision_that_cannot_work_is_refused(settings, advice):
    with pytest.raises(rig.BadInput, match=advice):
        sequence_of({"steps": [{"idle": {"duration": "9s"} | settings}]})

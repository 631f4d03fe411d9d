"""Error bars, against the vendor's limits, the simulator's truth and series of known scatter."""

import numpy as np
import pytest

import rig
from rig.analysis.band_use import _clipping_a
from rig.figures.advice import largest_part, remedy
from rig.figures.scatter import mean_scatter, median_scatter
from rig.figures.table import FIGURES
from rig.figures.uncertainty import Estimate, Term
from rig.models.run import MeterIdentity
from tests.support.figures import segment
from tests.support.meters import bench_from
from tests.support.tallies import tally_trials
from tests.support.trials import LENGTHS_S, Meter, activity

XLC = MeterIdentity(url="", model="XLC Programmable Power Module", serial="1824-01-001")


def mean_at(amps, meter=None, volts=5):
    return (meter or Meter(1)).read(amps, volts)[0].figures["mean_power"]


@pytest.mark.parametrize(
    ("amps", "volts", "least_w", "most_w"), [(0.009, 5, 0.009, 0.013), (0.7, 12, 0.12, 0.22)]
)
def test_an_hd_is_known_to_its_verification_limits(amps, volts, least_w, most_w):
    covered = 0
    for seed in range(1, 11):
        read, true_w = Meter(seed).read(amps, volts)
        found = read.figures["mean_power"]
        assert (least_w < found.half_width < most_w, largest_part(found)) == (True, "meter")
        covered += found.low < true_w < found.high
    assert covered >= 9


def test_a_zero_says_nothing_of_the_high_range():
    zeroed = Meter(1)
    zeroed.rail = {"calibration": {"current_offset": "0A", "current_uncertainty": "0.1uA"}}
    assert mean_at(0.009, zeroed).parts["meter"] == mean_at(0.009).parts["meter"]
    assert mean_at(0.0005, zeroed).parts["meter"] < mean_at(0.0005).parts["meter"] < 0.0001


def test_an_unknown_accuracy_is_never_taken_for_none():
    meter = Meter(1)
    meter.identity = XLC
    read, _ = meter.read(0.009)
    found = read.figures["mean_power"]
    assert (found.parts["meter"], found.text.endswith("+? mW")) == (None, True)
    assert "`accuracy` in the bench file" in remedy(FIGURES["mean_power"], found, read)
    assert mean_at(5).parts["meter"] is None  # an HD is not verified over 4 A


def test_a_bench_file_gives_its_own_accuracy():
    meter = Meter(1)
    meter.identity = XLC
    meter.rail = {"accuracy": {"voltage": "0.000001%", "current": "± (1% of reading + 3 mA)"}}
    found = mean_at(0.1, meter)
    assert found.parts["meter"] == pytest.approx(0.01 * found.value + 0.003 * 5, rel=0.01)


@pytest.mark.parametrize(
    ("current", "advice"),
    [
        (0.002, "with units"),
        ("0%", "Leave it out"),
        ("2mV + 1%", "current"),
        ([{"to": "1A", "error": "1%"}, {"from": "0.5A", "error": "1%"}], "overlap"),
        ({"from": "1A", "to": "1mA", "error": "1%"}, "Swap"),
    ],
)
def test_a_doubtful_accuracy_is_refused(current, advice):
    with pytest.raises(rig.BadInput, match=advice):
        bench_from({"simulator": {}, "accuracy": {"current": current}})


@pytest.mark.parametrize(
    ("value", "bar", "text"),
    [
        (0.04508, 0.0109, "45 ± 11 mW"),
        (8.4031, 0.158, "8.40 ± 0.16 W"),
        (0.620043, 0.000016, "620.043 ± 0.016 mW"),
        (1.2345, 0.0996, "1.23 ± 0.10 W"),
        (0.005, 0.0068, "< 12 mW"),
    ],
)
def test_digits_follow_the_bar(value, bar, text):
    found = FIGURES["mean_power"].value_from(Estimate(value, (Term("meter", bar, "limit"),)))
    assert (found.text, found.value, found.high) == (text, value, pytest.approx(value + bar))


@pytest.mark.parametrize("memory", [0, 0.5, 0.8])
def test_scatter_allows_for_correlation(memory):
    series = np.random.default_rng(1).normal(size=(1000, 164))
    for at in range(1, series.shape[1]):
        series[:, at] += memory * series[:, at - 1]
    errors = np.abs(series[:, 100:].mean(axis=1))
    bars = np.array([mean_scatter(it) for it in series[:, 100:]])
    assert np.mean(errors <= bars) >= 0.93
    assert np.median(bars) <= 2 * np.quantile(errors, 0.95)


@pytest.mark.parametrize("count", [3, 6, 7, 15])
def test_a_medians_scatter_holds_for_few_values(count):
    draws = np.random.default_rng(1).lognormal(0, 0.3, (1000, count))
    assert np.mean([abs(np.median(it) - 1) <= median_scatter(it) for it in draws]) >= 0.93


@pytest.mark.parametrize("true_a", [0, 0.0001, 0.0005])
def test_noise_that_the_meter_cuts_off_at_zero_is_allowed_for(true_a):
    read_a = np.maximum(np.random.default_rng(0).normal(true_a, 0.0003, 400_000), 0)
    assert _clipping_a(read_a) == pytest.approx(read_a.mean() - true_a, abs=2e-6)


@pytest.mark.parametrize(("ios", "given"), [(230, []), (400, ["p99"]), (40_000, ["p99", "p99.99"])])
def test_a_percentile_needs_enough_ios(ios, given):
    made = segment()
    made.io.ios, made.io.latency_us = ios, {"p99": 700, "p99.99": 900}
    found = made.figures
    assert [it for it in ("p99", "p99.99") if not found[f"latency_{it}"].withheld] == given


def test_the_lowest_sample_reaches_what_lies_beside_a_doubtful_edge():
    for seed in range(4):
        (busy,) = Meter().measure(activity("steady", seed, length_s=0.5)).segments
        assert busy.figures["min_power"].low < 0.63  # the drive idles at 0.62 W


@pytest.mark.parametrize("load", LENGTHS_S)
def test_intervals_hold_the_truth_and_one_drive_is_not_called_two(load):
    """benchmarks/error_bars.py has the trials that a figure of its own would need."""
    tally = tally_trials(load, range(16))
    _, covered, widths = np.array(list(tally.results().values())).T
    assert (covered.mean() >= 0.93, covered.min() >= 0.75) == (True, True)
    assert np.median(widths) <= 2
    same = [counts for (label, _), counts in tally.verdicts.items() if label.startswith("same")]
    assert sum(it["unclear"] for it in same) >= 0.93 * sum(it.total() for it in same)
    if load == "steady":
        assert tally.verdicts["1% more", "mean_power"]["higher"] >= 15

"""A resistor's calibration, on simulated meters whose errors are drawn by seed."""

import datetime

import pytest

from rig.meters.accuracy import knowledge_of
from tests.support.meters import bench_from
from tests.support.trials import Meter


def calibrated(seed, ohms=560, **options):
    meter = Meter(seed)
    assert meter.calibrate(ohms, **options).calibration
    return meter


@pytest.mark.parametrize(("multimeter", "most_w"), [(False, 0.0011), (True, 0.0002)])
def test_it_narrows_the_bar_and_still_holds_the_truth(multimeter, most_w):
    for seed in range(1, 11):
        read, true_w = calibrated(seed, multimeter=multimeter).read(0.009)
        found = read.figures["mean_power"]
        assert (found.low < true_w < found.high, found.half_width < most_w) == (True, True)


@pytest.mark.parametrize("amps", [0.0005, 0.03, 0.7])
def test_it_leaves_readings_far_from_its_load_alone(amps):
    before, after = (it.read(amps)[0].figures["mean_power"] for it in (Meter(3), calibrated(3)))
    assert (after.value, after.high) == pytest.approx((before.value, before.high), rel=1e-9)


def test_it_belongs_to_one_meter_for_one_year():
    meter = calibrated(3)
    (load,) = meter.rail["calibration"]["loads"]

    def refusals(identity):
        known = knowledge_of(identity, bench_from({"simulator": {}, "rails": {"5V": meter.rail}}))
        assert bool(known.loads) != bool(known.findings)
        return " ".join(it.text for it in known.findings)

    assert refusals(meter.identity) == ""
    assert "another meter" in refusals(Meter(4).identity)
    aged = load.model_copy(update={"date": load.date - datetime.timedelta(days=366)})
    meter.rail["calibration"]["loads"] = [aged]
    assert "over a year old" in refusals(meter.identity)


@pytest.mark.parametrize(
    ("ohms", "true_ohms", "why"),
    [
        (560, 330, "Check the resistor's value"),
        (5000, 5000, "too near the edge"),
        (7, 7, "a multimeter's reading"),
    ],
)
def test_a_load_that_shows_nothing_is_refused(ohms, true_ohms, why):
    segment = Meter(5).calibrate(ohms, true_ohms=true_ohms)
    (finding,) = (it for it in segment.findings if it.code == "bad_calibration")
    assert (segment.calibration, why in finding.text) == ({}, True), finding.text

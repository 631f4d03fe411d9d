"""The clock map on synthetic time, where the truth is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.capture.clock import ArrivalFilter, ClockMap
from rig.protocols import ARRIVAL

PERIOD_S = 4e-6
COMMAND_S = 86_400.0


def listen(taken_s, duration_s, delays_s, in_order=True):
    """`taken_s` says when a sample was taken. A block leaves every 2 ms."""
    samples = np.arange(500, round(duration_s / PERIOD_S), 500)
    arrived_s = taken_s(samples) + delays_s(samples * PERIOD_S)
    if in_order:  # as on TCP: a late block holds up those behind it
        arrived_s = np.maximum.accumulate(arrived_s)
    arrivals = np.empty(len(samples), ARRIVAL)
    arrivals["samples"], arrivals["monotonic_ns"] = samples, arrived_s * 1e9
    keep = ArrivalFilter(PERIOD_S)
    kept = np.concatenate([keep.feed(arrivals), keep.flush()])
    return ClockMap(kept, PERIOD_S, round(COMMAND_S * 1e9))


def errors(clock, taken_s, duration_s):
    samples = np.linspace(0, duration_s / PERIOD_S, 25)
    located = np.array([clock.locate(round(host_s * 1e9)) for host_s in taken_s(samples)])
    return np.abs(located[:, 0] - samples * PERIOD_S), located[:, 1]


def crystal(drift_ppm, start_delay_s=0.0002):
    return lambda samples: COMMAND_S + start_delay_s + samples * PERIOD_S * (1 + drift_ppm * 1e-6)


@settings(max_examples=60)
@given(
    drift_ppm=st.sampled_from([-100, 100]) | st.floats(-100, 100),
    jitter_s=st.sampled_from([0, 0.02]) | st.floats(0, 0.02),
    duration_s=st.sampled_from([1, 8, 120]),
    in_order=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_uncertainty_covers_the_error(drift_ppm, jitter_s, duration_s, in_order, seed):
    random, taken_s = np.random.default_rng(seed), crystal(drift_ppm)
    clock = listen(taken_s, duration_s, lambda t: random.uniform(0, jitter_s, len(t)), in_order)
    error_s, uncertainty_s = errors(clock, taken_s, duration_s)
    assert (error_s <= uncertainty_s).all()
    assert uncertainty_s.max() < 0.0005 + jitter_s
    # In order, no block ever has a short delay, and nothing can tell that from a fixed one.
    assert error_s.max() < 0.00005 + jitter_s * (0.4 if in_order else 0.03)


@pytest.mark.parametrize("drift_ppm", [-100, 0, 100])
def test_drift_is_measured(drift_ppm):
    random = np.random.default_rng(0)
    clock = listen(crystal(drift_ppm), 120, lambda t: random.uniform(0, 0.02, len(t)), False)
    assert clock.fit().drift_ppm == pytest.approx(drift_ppm, abs=1)


def test_a_crystal_that_warms_up_is_followed():
    def taken_s(samples):  # from -100 to +100 ppm in half an hour; one line would be 45 ms out
        meter_s = samples * PERIOD_S
        return COMMAND_S + meter_s * (1 - 100e-6) + 100e-6 * meter_s**2 / 1800

    random = np.random.default_rng(1)
    clock = listen(taken_s, 1800, lambda t: random.uniform(0, 0.002, len(t)))
    error_s, uncertainty_s = errors(clock, taken_s, 1800)
    assert error_s.max() < 0.0002
    assert (error_s <= uncertainty_s).all()


@pytest.mark.parametrize(
    "delays_s",
    [
        lambda t: np.full(len(t), 0.030),
        lambda t: 0.050 * (t > 100),
        lambda t: 0.050 * ((t > 60) & (t < 160)),
    ],
    ids=["fixed", "from halfway", "for 100 s"],
)
def test_a_lasting_delay_shows_in_the_uncertainty(delays_s):
    error_s, uncertainty_s = errors(listen(crystal(50), 240, delays_s), crystal(50), 240)
    assert (error_s <= uncertainty_s).all()


def test_a_backlog_that_outlasts_every_fit_still_shows():
    clock = listen(crystal(0), 900, lambda t: 0.5 * (t > 20))
    meter_s, uncertainty_s = clock.locate(round((COMMAND_S + 800) * 1e9))
    assert abs(meter_s - 800) > 0.4
    assert uncertainty_s > 0.2
    assert clock.slip() == pytest.approx((0.5, 20), abs=0.01, rel=0.1)


def test_a_stall_that_clears_is_no_slip_and_does_not_spoil_later_windows():
    clock = listen(crystal(100), 60, lambda t: 0.8 * ((t < 0.01) | ((t > 30) & (t < 30.01))))
    assert clock.slip()[0] < 0.001
    assert clock.locate(round((COMMAND_S + 20) * 1e9))[1] < 0.002


@pytest.mark.parametrize(("at_s", "duration_s"), [(0.5, 1.5), (3.3, 4), (200, 400)])
def test_a_loss_shows_as_a_slip_in_a_short_capture_and_near_its_end(at_s, duration_s):
    clock = listen(crystal(-100), duration_s, lambda t: 0.2 * (t > at_s))
    assert clock.slip()[0] == pytest.approx(0.2, abs=0.01)

"""Periodic bursts, inrush and the model of power, against traces and numbers that are known."""

import numpy as np
import pytest

from rig.analysis.energy_model import energy_model
from rig.analysis.periodic import find_periodic
from rig.errors import BadInput
from rig.figures.table import FIGURES
from rig.figures.uncertainty import Estimate, Term
from rig.models.events import EventRequest, Stretch
from rig.models.run import Run
from rig.storage.events import find_events
from rig.storage.explaining import explain
from tests.support import reviews
from tests.support.bursts import CELL_S, TRAINS, with_trains, without_period
from tests.support.reviews import charts_of


def as_csv(watts):
    return "time s,power W\n" + "".join(
        f"{at * CELL_S:.3f},{it:.6f}\n" for at, it in enumerate(watts)
    )


@pytest.mark.parametrize("case", TRAINS)
def test_each_period_is_found_with_its_energy_and_no_other(case):
    trains, options = TRAINS[case]
    found = sorted(
        find_periodic(with_trains(1, trains, **options), CELL_S), key=lambda it: it.period_s
    )
    assert [it.period_s for it in found] == pytest.approx([it[0] for it in trains], rel=0.01)
    assert [it.energy_j for it in found] == pytest.approx(
        [it[1] * it[2] for it in trains], rel=0.05
    )
    assert [it.duration_s for it in found] == pytest.approx(
        [it[1] for it in trains], rel=0.1, abs=0.002
    )


def test_noise_and_random_bursts_have_no_period():
    assert [seed for seed in range(40) if find_periodic(without_period(seed), CELL_S)] == []


def test_an_import_is_explained_in_a_sentence(store, load):
    watts = with_trains(2, [(3, 0.021, 1.27)], length_s=30, floor_w=0.005, noise_w=0.0005)
    run = load(as_csv(watts))
    (whole,) = explain(store, run, Stretch()).segments
    (bursts,) = whole.periodic
    assert bursts.share == pytest.approx(10 * 0.021 * 1.27 / (watts.sum() * CELL_S), rel=0.01)
    assert "Every 3.00 s the power rises for 21 ms. That is 64% of the energy" in whole.sentences[1]
    assert whole.percentiles["p99"].value == pytest.approx(np.percentile(watts, 99), rel=0.01)
    assert run.segments[0].figures["power_p99"] == whole.percentiles["p99"]
    assert explain(store, run, Stretch(end_s=5)).segments[0].periodic == []

    found = find_events(store, run, EventRequest(above="500mW", limit=2, offset=1))
    starts_s = np.flatnonzero(np.diff(1 * (watts > 0.5)) > 0)[1:3] * CELL_S + CELL_S
    assert (found.count, [it.start_s for it in found.events]) == (10, pytest.approx(starts_s))
    assert found.share == pytest.approx(np.mean(watts > 0.5))
    for asked, advice in (({"over": "1us"}, "1 ms apart"), ({"above": "1A"}, "no current")):
        with pytest.raises(BadInput, match=advice):
            find_events(store, run, EventRequest(**{"above": "1W"} | asked))


def test_a_level_that_is_only_equalled_is_no_event(store, load):
    run = load(as_csv([0.1] * 500 + [6.3] * 500))
    assert find_events(store, run, EventRequest(above="6.3W", over="7ms")).count == 0


def test_a_power_up_in_an_import_gives_its_inrush(store, load):
    amps = [0] * 100 + [0.5, 2, 1] + [0.2] * 897
    rows = (f"{at / 1000},{5 * (at >= 100)},{it}\n" for at, it in enumerate(amps))
    run = load("time s,5V voltage V,5V current A\n" + "".join(rows))
    inrush = explain(store, run, Stretch()).segments[0].inrush
    rail, coulombs = inrush.rails["5V"], sum(amps) / 1000
    found = inrush.start_s, rail.peak_a, rail.rise_a_per_s, rail.charge_c, inrush.energy_j
    assert found == pytest.approx((0.1, 2, 1500, coulombs, 5 * coulombs))
    (event,) = find_events(store, run, EventRequest(above="0.9A")).events
    assert (event.peak_a, event.peak_w, event.energy_j) == pytest.approx((2, 10, 0.015))


def test_the_inrush_starts_at_the_foot_of_a_voltage_ramp(store, load):
    """The current is up within 0.1 ms, while the voltage takes 5 ms."""
    times_s = np.arange(5000) * 1e-5
    volts, amps = (
        np.interp(times_s, [0.01, end], [0, top]) for end, top in ((0.015, 5), (0.0101, 1.5))
    )
    rows = (f"{at:.5f},{v:.4f},{a:.4f}\n" for at, v, a in zip(times_s, volts, amps, strict=True))
    run = load("time s,5V voltage V,5V current A\n" + "".join(rows))
    inrush = explain(store, run, Stretch()).segments[0].inrush
    found = inrush.start_s, inrush.rails["5V"].rise_a_per_s, inrush.rails["5V"].charge_c
    assert found == pytest.approx((0.01, 15_000, amps.sum() * 1e-5), rel=2e-3)


def test_an_uneven_log_has_only_the_percentiles_that_its_rows_allow(store, load):
    random = np.random.default_rng(0)
    times_s = np.cumsum(random.uniform(0.03, 0.09, 60))
    run = load("time s,power W\n" + "".join(f"{it:.3f},{1 + it % 1:.3f}\n" for it in times_s))
    found = explain(store, run, Stretch()).segments[0].percentiles
    assert run.samples > 1000
    assert [bool(it.withheld) for it in found.values()] == [False, True, True]


def test_a_lopsided_bar_is_written_as_a_range():
    figure = FIGURES["power_p50"]
    assert (
        figure.value_from(Estimate(0.1, (Term("noise", 0.595),), (0.0454, 1))).text
        == "100 (40 to 700) mW"
    )


def workloads(power_of, sizes=(4, 16, 128)):
    segments = []
    for number, (kib, iops) in enumerate((it, rate) for it in sizes for rate in (200, 900, 3000)):
        for read in ("100%", "0%"):
            watts = power_of(iops, iops * kib * 1024, read == "100%") * (1 + (number % 3 - 1) / 500)
            made = reviews.load(iops, watts, block_size=f"{kib}k", read=read, rate=f"{iops} IOPS")
            made.io.write.mb_per_s = made.io.mb_per_s
            if read == "100%":
                made.io.read, made.io.write = made.io.write, None
            segments.append(made)
    return Run(name="run", kind="sequence", segments=segments)


def test_power_is_fitted_as_costs_and_withheld_if_that_fails_on_other_workloads():
    def linear(iops, rate, reads):
        return 1.1 + (iops * 2e-4 + rate * 3e-9 if reads else iops * 5e-4 + rate * 8e-9)

    model = energy_model(workloads(linear))
    expected = {"floor": 1.1, "read": 2e-4, "write": 5e-4, "byte_read": 3e-9, "byte_written": 8e-9}
    assert {name: it.value for name, it in model.costs.items()} == pytest.approx(expected, rel=0.02)
    assert (model.error < 0.005, model.withheld) == (True, None)
    assert list(energy_model(workloads(linear, [4])).costs) == ["floor", "read", "write"]

    poor = energy_model(workloads(lambda iops, *_: 4 if iops == 900 else 1))
    assert (poor.costs, "does not fit" in poor.withheld, poor.error > 0.1) == ({}, True, True)
    few = workloads(linear)
    few.segments = few.segments[:3]
    assert "this run has 3" in energy_model(few).withheld


def test_a_report_lays_two_runs_over_each_other_from_the_tests_start(store, load):
    def run(late_s, high_w):
        watts = [0.1] * (1000 * late_s + 500) + [high_w] * 500 + [0.1] * 500
        return load(as_csv(watts), f"copy={late_s}:{late_s + 1}")

    charts = charts_of(store, run(1, 2), run(3, 4))
    overlay = charts["copy-overlay"]
    for series, high_w in zip(overlay.series, (2, 4), strict=True):
        times_s, watts = (np.array(overlay.values(at, series.rows)) for at in (1, 2))
        assert (times_s[watts > 1].min(), watts.max()) == pytest.approx((0.5, high_w), abs=0.005)
    shares = charts["copy-distribution"]
    assert {row[2] for row in shares.rows if 0.2 < row[1] < 1.9} == {50}

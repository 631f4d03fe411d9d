"""Whole runs on each kind of meter, with calibration, limits and a logic analyser."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from rig.errors import Refused
from rig.models.power import PowerChange
from rig.models.requests import RecordingRequest, ZeroRequest
from tests.support.command import wait_for
from tests.support.runs import ended, idle_step, io_step, start

pytestmark = pytest.mark.instruments


def record(service, duration="500ms"):
    return ended(service, service.recordings.start(RecordingRequest(duration=duration)))


@pytest.mark.parametrize("kind", ["hd-plus", "xlc", "pam", "n6705", "ngm"])
def test_a_sequence_on_a_streaming_meter_matches_the_truth(bench, kind):
    profile, condition = (
        ("client-m2-sata", "devsleep") if kind == "pam" else ("client-sata", "slumber")
    )
    service, simulator = bench(meter=kind, profile=profile)
    slumber = idle_step(condition=condition, settle="400ms")
    run = ended(service, start(service, slumber, io_step(duration="1s")))
    assert (run.state, run.error, run.simulated) == ("finished", None, True)
    truth = simulator.truth()
    for segment in run.segments:
        true_w = truth.mean_w(truth.host_s(segment.start_s), truth.host_s(segment.end_s))
        assert segment.power.mean_w == pytest.approx(true_w, rel=0.005, abs=0.0001)
        assert (segment.power.peak_w["100us"] is None) == (kind == "n6705")
    asleep, load = run.segments
    first_s, _ = truth.job_edges_s(truth.host_s(load.start_s), truth.host_s(load.end_s))
    assert abs(truth.host_s(load.start_s) - first_s) < load.sync.uncertainty_s + 0.05
    if kind == "pam":
        assert (asleep.power.lines["DEVSLP"].high_share, load.power.lines["DEVSLP"].high_share) == (
            1,
            0,
        )


@pytest.mark.parametrize("kind", ["serial", "dp800"])
def test_a_polled_meter_says_so_and_gives_no_peak_that_it_cannot_see(bench, kind):
    service, _ = bench(meter=kind, settings={"rate": "20Hz"})
    run = ended(service, start(service, idle_step(duration="1.2s")))
    power = run.segments[0].power
    assert (run.state, run.capture.polled) == ("finished", True)
    assert power.mean_w == pytest.approx(0.62, rel=0.002)
    unseen = {name for name, watts in power.peak_w.items() if watts is None}
    assert {"100us", "1ms", "100ms", "10s"} <= unseen
    assert any(warning.startswith("Polled") for warning in run.segments[0].warnings)
    assert service.runs.stats(run.id, None, None).warnings[0].startswith("Polled")


@pytest.mark.parametrize(("kind", "fault"), [("xlc", "backlog"), ("n6705", "skip")])
def test_a_buffer_that_holds_or_loses_samples_unannounced_is_noticed(bench, kind, fault):
    service, _ = bench(
        meter=kind, fault=f"{fault}@1.2", settings={"averaging": 16} if kind == "xlc" else {}
    )
    run = ended(service, start(service, idle_step(settle="2.5s", duration="1s")))
    assert any("ms later than before" in warning for warning in run.warnings)
    assert run.segments[0].sync.uncertainty_s > 0.19
    assert any("edges are uncertain" in warning for warning in run.segments[0].warnings)


def test_calibration_changes_the_figures_and_not_the_samples(bench, tmp_path):
    calibration = {
        "current_gain": 1.1,
        "current_offset": "-2mA",
        "voltage_gain": 0.99,
        "voltage_offset": "20mV",
    }
    service, _ = bench({"rails": {"5V": {"calibration": calibration}}})
    run = record(service)
    raw = pq.read_table(tmp_path / "data/runs" / run.id / "meter-0/samples")
    millivolts, microamps = raw["5V_mV"].to_numpy(), raw["5V_uA"].to_numpy()
    assert np.mean(millivolts * 1e-9 * microamps) == pytest.approx(0.62, rel=0.001)
    watts = (millivolts * 0.99e-3 + 0.02) * (microamps * 1.1e-6 - 0.002)
    power = run.segments[0].power
    assert (power.mean_w, power.peak_w["sample"]) == pytest.approx((watts.mean(), watts.max()))
    current = next(channel for channel in run.capture.channels if channel.name == "5V current")
    assert (current.gain, current.offset) == (1.1, -0.002)
    assert run.bench["rails"]["5V"]["calibration"]["current_offset"] == "-0.002A"


@pytest.mark.parametrize(
    ("kind", "offset_a"), [("hd", 1e-3), ("hd", -200e-6), ("hd-plus", -1e-3), ("ngm", 50e-6)]
)
def test_a_zero_finds_the_offset_and_noise_even_under_the_floor(bench, kind, offset_a):
    service, _ = bench(meter=kind, no_drive=True, zero_offset_a=offset_a)
    (segment,) = ended(
        service, service.recordings.start_zero(ZeroRequest(duration="500ms"))
    ).segments
    zero = segment.zero["5V"]
    assert zero.offset_a == pytest.approx(offset_a, abs=10e-6)
    assert zero.offset_w == pytest.approx(5 * offset_a, abs=50e-6)
    assert zero.noise_a == pytest.approx(300e-6, rel=0.05)  # the simulator's
    assert (zero.clipped_share > 0.5) == (kind == "hd" and offset_a < 0)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, "Unplug the drive"), ({"no_drive": True, "zero_offset_a": -0.002}, "cannot be seen")],
)
def test_a_zero_that_cannot_be_trusted_gives_no_offset(bench, options, expected):
    service, _ = bench(**options)
    (segment,) = ended(
        service, service.recordings.start_zero(ZeroRequest(duration="200ms"))
    ).segments
    assert segment.zero["5V"].offset_a is None
    assert expected in segment.warnings[0]


def test_an_unused_rail_at_the_floor_is_flagged_beside_a_sleeping_drive(bench):
    service, _ = bench({"rails": ["5V", "12V"]})
    run = ended(
        service, start(service, idle_step(), idle_step(condition="slumber", settle="400ms"))
    )
    flagged = [any("12V current touches" in w for w in s.warnings) for s in run.segments]
    assert flagged == [False, True]


@pytest.mark.parametrize(
    ("kind", "limits"),
    [
        ("hd", {"power": "1W"}),
        ("xlc", {"current": {"5V": "200mA"}}),
        ("scpi", {"power": "1W"}),
        ("ngm", {"power": "2.5W", "over": "4us"}),  # only a spike reaches it
    ],
)
def test_a_limit_cuts_the_outputs_and_fails_the_run(bench, kind, limits):
    service, simulator = bench({"limits": limits}, meter=kind)
    running = start(service, idle_step(), io_step(duration="30s"))
    waiting = start(service, idle_step())
    run = ended(service, running)
    assert run.state == "failed"
    assert "above the limit" in run.error
    assert "The outputs were cut" in run.error
    assert [segment.kind for segment in run.segments] == ["idle"]
    assert service.change_power(PowerChange()).on is False
    assert wait_for(lambda: service.state().trip) in run.error
    assert service.runs.get(waiting.id).state == "queued"
    assert simulator.truth().events["state"][-1]["state"] == "off"


def test_spikes_shorter_than_the_limits_mean_do_not_trip_it(bench):
    service, _ = bench({"limits": {"power": "2.5W"}})
    run = ended(service, start(service, io_step()))
    assert run.state == "finished"
    assert run.segments[0].power.peak_w["sample"] > 2.5


def test_a_limit_cuts_even_when_the_stream_gives_no_pause(bench):
    service, _ = bench({"limits": {"power": "0.5W"}}, pause_every_s=1000)
    assert "The outputs were cut" in record(service, "30s").error
    assert service.change_power(PowerChange()).on is False


def test_a_cut_that_fails_is_shouted(bench):
    service, _ = bench({"limits": {"power": "0.5W"}}, refused_commands="power down")
    run = record(service, "30s")
    assert (run.state, "MAY STILL BE ON" in run.error) == ("failed", True)


def test_logic_lines_are_recorded_beside_the_meter_on_their_own_clock(bench, sigrok, tmp_path):
    logic = {"url": "sigrok://demo", "rate": "100kHz", "lines": {"CLKREQ#": "D0", "PERST#": "D1"}}
    service, _ = bench({"logic": logic})
    run = ended(service, start(service, idle_step(duration="600ms")))
    meter, lines = (source.captures[0] for source in run.sources)
    assert (run.state, run.period_s, lines.period_s) == ("finished", 4e-6, 1e-5)
    assert run.samples == meter.samples != lines.samples
    assert -30 < lines.start_s < 0
    (segment,) = run.segments
    levels = pq.read_table(tmp_path / "data/runs" / run.id / "logic-0/samples")
    first, last = (round((t - lines.start_s) / 1e-5) for t in (segment.start_s, segment.end_s))
    for name, figures in segment.power.lines.items():
        expected = levels[f"line_{name}"].to_numpy()[first:last].mean()
        assert 0 < figures.high_share == pytest.approx(expected, abs=0.002)
    assert list(segment.power.lines) == ["CLKREQ#", "PERST#"]
    assert service.runs.stats(run.id, 0.1, 0.2).lines["PERST#"].uncertainty_s > 0
    (view,) = service.runs.lines(run.id, segment.start_s, segment.end_s, 50)
    edges_s = pytest.approx([segment.start_s, segment.end_s], abs=0.011)  # a bin's length
    assert ([view.starts_s[0], view.ends_s[-1]], view.uncertainty_s > 0) == (edges_s, True)


def test_the_doctor_waits_for_a_run(bench):
    service, _ = bench()
    run = service.recordings.start(RecordingRequest())
    wait_for(lambda: service.runs.get(run.id).samples)
    with pytest.raises(Refused, match=run.id):
        service.diagnose()


@pytest.mark.parametrize(
    ("kind", "options", "settings"),
    [
        ("ngm", {"profile": "client-m2-sata"}, {"current_range": "100mA"}),
        ("n6705", {"fault": "overload@1"}, {}),
        ("hd", {"zero_offset_a": 13}, {}),
    ],
)
def test_a_reading_at_the_top_of_the_range_gives_no_figure(bench, kind, options, settings):
    service, _ = bench(meter=kind, settings=settings, **options)
    run = ended(service, start(service, io_step(duration="2s"), idle_step()))
    load, power = run.segments[0], run.segments[0].power
    assert (run.state, len(power.overloaded), power.coverage) == ("finished", 1, 1)
    assert {power.mean_w, power.energy_j, load.efficiency, *power.peak_w.values()} == {None}
    assert any(doubt.code == "overload" for doubt in load.doubts)
    assert (run.segments[1].idle.text == "out of range") == (kind != "n6705")

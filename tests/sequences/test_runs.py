"""Whole runs, against the simulator's truth log."""

import os
import signal
import time

import pytest

from rig.errors import BadInput, Refused
from rig.models.requests import MarkRequest, RecordingRequest
from tests.support.command import command_line, descendants, wait_for
from tests.support.language import LIBRARY
from tests.support.runs import at_step, ended, idle_step, io_step, start


@pytest.mark.parametrize("engine", ["fio", "builtin"])
def test_the_demo_matches_the_truth(request, bench, engine):
    if engine == "fio":
        request.getfixturevalue("fio")
    service, simulator = bench(drift_ppm=-100, jitter_s=0.003)
    sequence = LIBRARY.load("demo", {"duration": "800ms", "engine": engine})
    run = ended(service, service.sequences.start(sequence))
    assert (run.state, run.error, run.simulated, len(run.segments)) == ("finished", None, True, 6)
    (stream,) = wait_for(lambda: simulator.truth().events["stream_end"])
    assert run.samples == stream["samples"]
    truth = simulator.truth()
    for segment in run.segments:
        start_s, end_s = truth.host_s(segment.start_s), truth.host_s(segment.end_s)
        power = segment.power
        assert power.mean_w == pytest.approx(truth.mean_w(start_s, end_s), rel=0.005)
        assert power.energy_j == pytest.approx(power.mean_w * (end_s - start_s), rel=0.001)
        assert power.peak_w["sample"] == pytest.approx(truth.max_w(start_s, end_s), abs=0.015)
        assert power.coverage == 1
        if segment.kind == "idle":
            assert truth.ios(start_s, end_s) == 0
            continue
        first_s, last_s = truth.job_edges_s(start_s, end_s)
        assert (start_s, end_s) == pytest.approx((first_s, last_s), abs=0.08)
        assert segment.io.engine.name == engine
        assert segment.io.ios == truth.ios(first_s, last_s)
        assert segment.efficiency.kiops_per_w == pytest.approx(segment.io.iops / power.mean_w / 1e3)
    active, slumber = run.segments[:2]
    assert (active.power.mean_w, slumber.power.mean_w) == pytest.approx((0.62, 0.045), rel=0.01)
    assert slumber.settings["link_policy"] == "min_power"
    assert truth.link_policies[-1] == "max_performance"
    assert not [c for c in truth.commands if c.startswith(("run", "signal")) and c[-1] != "?"]
    assert run.drive.serial == "SIMSATA0001"
    assert run.capture.settings["averaging"] == 0
    assert run.sequence["steps"][2]["workload"]["duration"] == "0.8s"
    assert run.system.cpu_count and run.software["powerrig"]


def test_the_enterprise_drive_has_spikes_that_only_single_samples_show(bench):
    service, _ = bench(profile="enterprise-nvme")
    steps = idle_step(), io_step(queue_depth=16), io_step(queue_depth=16, read="0%")
    idle, read, write = (s.power for s in ended(service, start(service, *steps)).segments)
    assert idle.mean_w == pytest.approx(5.5, rel=0.005)
    assert (read.mean_w, write.mean_w) == pytest.approx((8.5, 9.0), rel=0.15)
    assert write.peak_w["sample"] > write.peak_w["100us"] > write.peak_w["1ms"] > write.mean_w
    assert write.mean_w == pytest.approx(write.rails["12V"].mean_w + write.rails["3V3"].mean_w)


@pytest.mark.parametrize(
    ("step", "field"),
    [
        (io_step(target="other"), "steps[1].workload.target"),
        (io_step(span="1TiB"), "steps[1].workload.span"),
        (io_step(span="4k", pattern="sequential", threads=2), "steps[1].workload.span"),
        (io_step(engine="builtin", io_engine="libaio"), "steps[1].workload"),
        (idle_step(power_cap="1W"), "steps[1].idle.power_cap"),
        (idle_step(duration="700h"), "keep"),
    ],
)
def test_a_late_mistake_stops_the_run_before_the_meter_is_touched(bench, step, field):
    service, simulator = bench(profile="enterprise-nvme")
    with pytest.raises((BadInput, Refused)) as raised:
        start(service, io_step(read="0%"), *[step] * (1000 if field == "keep" else 1))
    assert raised.value.field == field
    changes = [it for it in simulator.truth().commands if not it.endswith("?")]
    assert (service.runs.newest(10), changes) == ([], [])


def test_cancel_keeps_finished_segments_and_restores_the_link_policy(bench):
    service, simulator = bench()
    steps = idle_step(), idle_step(condition="slumber", duration="50s")
    run = start(service, *steps, check_wiring=False)
    waiting = start(service, io_step())
    assert service.cancel(waiting.id).state == "cancelled"
    wait_for(lambda: simulator.truth().link_policies)
    service.cancel(run.id)
    run = ended(service, run)
    assert (run.state, len(run.segments)) == ("cancelled", 1)
    assert service.runs.stats(run.id, None, None).samples == run.samples
    assert simulator.truth().link_policies[-1] == "max_performance"
    assert not len(simulator.truth().done_s)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [("disconnect", "Lost the meter"), ("stop", "ended the stream"), ("drive-error", "failed")],
)
def test_a_fault_fails_the_run_and_keeps_the_rest(bench, fault, expected):
    service, _ = bench(fault=f"{fault}@3")
    run = ended(service, start(service, idle_step(), io_step(duration="60s"), check_wiring=False))
    assert (run.state, [segment.kind for segment in run.segments]) == ("failed", ["idle"])
    assert expected in run.error
    assert service.runs.stats(run.id, 0, 2).coverage == 1


def test_a_killed_capture_process_fails_only_its_own_run(bench):
    service, _ = bench()
    run = start(service, idle_step(), idle_step(duration="60s"))
    at_step(service, run, 1)
    (worker,) = [pid for pid in descendants(os.getpid()) if "api.worker.main" in command_line(pid)]
    os.kill(worker, signal.SIGKILL)
    run = ended(service, run)
    assert (run.state, len(run.segments)) == ("interrupted", 1)
    assert "capture process" in run.error
    assert not list(service.store.run_folder(run.id).rglob("*.journal"))
    assert ended(service, start(service, idle_step())).state == "finished"


def test_thinning_keeps_the_figures_and_drops_the_samples(bench):
    service, _ = bench()
    run = ended(service, start(service, io_step(read="0%"), keep="125ms"))
    (segment,) = run.segments
    assert segment.power.exact
    assert not list(service.store.run_folder(run.id).glob("*/samples/*"))
    later = service.runs.stats(run.id, segment.start_s, segment.end_s)
    assert not later.exact
    assert later.peak_w["sample"] == segment.power.peak_w["sample"]


def test_marks_fall_where_they_were_made(bench):
    service, simulator = bench()
    run = service.recordings.start(RecordingRequest())
    moments = []
    for name in ("first", "second"):
        before_s = time.monotonic()
        mark = service.recordings.mark(run.id, MarkRequest(name=name))
        moments.append((before_s, mark, time.monotonic()))
        time.sleep(0.3)
    run = service.recordings.stop(run.id)
    assert (run.state, [s.name for s in run.segments]) == ("finished", ["all", "first", "second"])
    before_s, mark, after_s = moments[1]
    assert before_s - 0.05 < simulator.truth().host_s(mark.time_s) < after_s + 0.05
    assert run.segments[1].end_s == run.segments[2].start_s == pytest.approx(mark.time_s, abs=5e-6)
    with pytest.raises(Refused, match="finished"):
        service.recordings.mark(run.id, MarkRequest(name="late"))


def test_doubtful_figures_carry_a_warning(bench):
    service, _ = bench({"rails": ["12V"]})
    steps = idle_step(), io_step(rate="900 kIOPS", duration="30ms")
    unwired, hurried = (
        " ".join(s.warnings) for s in ended(service, start(service, *steps)).segments
    )
    assert "The 5V rail drew" in unwired
    assert "short of the 900,000 IOPS" in hurried
    assert "edges are uncertain" in hurried


def test_a_stall_inside_the_window_is_flagged(bench):
    service, simulator = bench()
    run = start(service, io_step(duration="3s"))
    wait_for(lambda: len(simulator.truth().done_s) > 300)
    simulator.process.send_signal(signal.SIGSTOP)
    time.sleep(0.5)
    simulator.process.send_signal(signal.SIGCONT)
    (segment,) = ended(service, run).segments
    assert any("all but stopped" in warning for warning in segment.warnings)


def test_a_rate_cap_on_many_threads_is_no_stall_and_no_shortfall(bench, fio):
    service, _ = bench()
    steps = (
        io_step(threads=16, rate="100 IOPS", duration="2s"),
        io_step(threads=4, rate="10 IOPS", duration="2s"),
    )
    warnings = " ".join(
        w for s in ended(service, start(service, *steps)).segments for w in s.warnings
    )
    assert [run.state for run in service.runs.newest(1)] == ["finished"]
    assert "all but stopped" not in warnings
    assert "short of" not in warnings

"""What docs/guarantees.md promises of faults, on real processes."""

import json
import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from drivers.engines import deadlines
from rig.capture import recorder as capture
from rig.capture.recorder import CaptureOrder, Recorder
from rig.errors import Refused
from rig.models.requests import RecordingRequest
from rig.storage.trace.reader import Trace
from sequences.runner import captures
from tests.conftest import missing
from tests.support.command import RIG, command_line, descendants, wait_for
from tests.support.kills import kill_once
from tests.support.meters import connect
from tests.support.runs import at_step, ended, idle_step, io_step, start

pytestmark = pytest.mark.faults

LOST_STEP = io_step(duration="3s")


@pytest.mark.parametrize("seed", [0, 4, 5], ids=["cli", "service", "capture"])
def test_a_kill_at_any_moment(tmp_path, seed):
    lost_s, _ = kill_once(tmp_path, seed)
    assert lost_s < 2  # a busy host gets twice what benchmarks/kills.py must show


def test_sigterm_runs_the_teardown_and_a_backup_meanwhile_is_whole(rig):
    http = rig.serve()
    sequence = {"steps": [idle_step(), idle_step(duration="60s")], "teardown": [{"trim": {}}]}
    path = f"/runs/{http.post('/runs', json={'sequence': sequence}).json()['id']}"
    wait_for(lambda: http.get(path).json()["segments"])
    metrics = http.get(f"{http.url}/metrics").text
    assert 'rig_runs{state="running"} 1.0' in metrics
    assert 'rig_run_power_watts{simulated="true"} 0.6' in metrics
    rig("backup", "copy")
    http.process.terminate()
    assert http.process.wait(60) == 0
    run, copy = (rig.json("show", path[6:], "--data", it) for it in ("data", "copy"))
    assert (run["state"], run["segments"][-1]["phase"]) == ("interrupted", "teardown")
    assert (copy["segments"], 0 < copy["samples"] < run["samples"]) == (run["segments"][:1], True)
    assert rig.json("verify", "--data", "copy") == {"ok": True, "runs": 1, "damage": []}
    assert "Overwriting the target drive: TRIM." in rig("audit").stdout
    assert "is interrupted" in http.process.stderr.read()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("overrun", "overran"), ("overtemp", "over temperature"), ("disconnect", "Lost the meter"),
     ("garbage", "meter"), ("silence", "meter")],
)  # fmt: skip
def test_a_lost_meter_is_reconnected_and_the_step_taken_again(bench, fault, cause):
    service, simulator = bench(fault=f"{fault}@2.5", settings={"averaging": 4})
    run = ended(service, start(service, idle_step(), LOST_STEP, reconnects=1))
    assert (run.state, run.attempt, [it.step for it in run.segments]) == ("finished", 2, [0, 1])
    assert cause in next(it for it in run.warnings if "The trace has a gap" in it)
    truth, load, (first, second) = simulator.truth(), run.segments[1], run.captures
    edges_s = (truth.host_s(it - second.start_s) for it in (load.start_s, load.end_s))
    assert load.power.mean_w == pytest.approx(truth.mean_w(*edges_s), rel=0.005)
    assert second.settings == first.settings
    view = service.runs.view(run.id, None, None, 100)
    assert (view.mean_w.count(None), min(filter(None, view.min_w)) > 0.5) == (1, True)
    assert service.runs.verify([], False, lambda _: None).ok


def test_a_meter_that_stays_away_fails_the_run_with_the_cause(bench):
    service, simulator = bench()
    run = start(service, idle_step(), idle_step(duration="60s"), reconnects=3, reconnect_limit=0)
    at_step(service, run, 1)
    simulator.process.kill()
    run = ended(service, run)
    assert (run.state, len(run.segments)) == ("failed", 1)
    assert "Lost the meter" in run.error
    assert "not back within" in run.error


def test_a_limit_is_never_reconnected_through(bench):
    service, _ = bench({"limits": {"power": "1W"}})
    run = ended(service, start(service, LOST_STEP, reconnects=3))
    assert (run.state, run.attempt) == ("failed", 1)
    assert "limit tripped" in service.runs.audit(1)[0].text


def test_a_suspend_gives_no_figure(bench, monkeypatch):
    service, _ = bench()
    run = start(service, idle_step(), idle_step(duration="60s"))
    at_step(service, run, 1)
    monkeypatch.setattr(captures, "suspended_s", lambda: time.monotonic() + 10**7)
    run = ended(service, run)
    assert (run.state, len(run.segments), "was suspended" in run.error) == ("failed", 1, True)


@pytest.mark.parametrize("engine", ["fio", "new_fio"])
def test_a_step_of_the_wall_clock_moves_no_window(rig, simulate, request, monkeypatch, engine):
    if not shutil.which("cc"):
        missing("needs a C compiler")
    source, library = Path(__file__).parents[1] / "support/stepped_clock.c", rig.folder / "clock.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    simulator = simulate()
    bench = simulator.bench_file()
    if engine == "new_fio":  # it has no NBD
        bench["targets"] = {"file": {"file": "t.bin", "size": "4MiB"}}
    settings = {"LD_PRELOAD": library, "STEPPED": rig.folder / "stepped"}
    settings["RIG_FIO"] = request.getfixturevalue(engine)._program
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    step = io_step(duration="3s", rate="50 IOPS")
    process = rig.start(
        "run",
        rig.write("s.yaml", {"steps": [step]}),
        "--bench",
        rig.write("b.yaml", bench),
        "--json",
    )
    wait_for(lambda: any("--output-format" in command_line(it) for it in descendants(process.pid)))
    time.sleep(0.6)
    rig.write("stepped", "")
    run = json.loads(process.communicate(timeout=60)[0])
    (segment,) = run["segments"]
    assert (run["state"], run["ended_at"] < run["started_at"]) == ("finished", True)
    assert segment["end_s"] - segment["start_s"] == pytest.approx(3, abs=0.2)
    assert segment["io"]["iops"] == pytest.approx(50, rel=0.1)


@pytest.mark.parametrize(
    ("number", "cause"), [(signal.SIGKILL, "fio"), (signal.SIGSTOP, "far over")]
)
def test_fio_that_crashes_or_hangs_fails_the_step(bench, fio, monkeypatch, number, cause):
    monkeypatch.setattr(deadlines, "OVERDUE_S", 1)
    service, simulator = bench()
    run = start(service, io_step(duration="2s"))
    wait_for(lambda: len(simulator.truth().done_s))
    (pid,) = (it for it in descendants(os.getpid()) if "--output-format" in command_line(it))
    os.kill(pid, number)
    run = ended(service, run)
    assert (run.state, run.segments, command_line(pid)) == ("failed", [], "")
    assert cause in run.error


def test_a_run_that_would_not_fit_is_refused(bench):
    service, _ = bench()
    if shutil.disk_usage(service.store.folder).free > 3e12:
        pytest.skip("this disk holds the longest recording")
    with pytest.raises(Refused, match="GB free"):
        service.recordings.start(RecordingRequest(duration="30d"))


def test_a_disk_that_fills_stops_the_capture_and_keeps_it(tmp_path):
    """On a small filesystem of its own, in a private mount namespace."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        missing("needs user namespaces")
    script = 'mount -t tmpfs -o size=532m none "$1"; "$2" record --json; "$2" verify >&2'
    (data := tmp_path / "data").mkdir()
    command = ["unshare", "-rm", "sh", "-c", script, "sh", data, RIG]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    run = json.loads(done.stdout)
    assert (run["state"], "nearly full" in run["error"], done.returncode) == ("failed", True, 0)
    assert run["segments"][0]["power"]["samples"] == run["samples"] > 0


def test_a_disk_that_stalls_overruns_the_meter_and_not_the_memory(simulate, monkeypatch, tmp_path):
    monkeypatch.setattr(capture, "_QUEUED_BLOCKS", 2)
    simulator, disk_is_back, store = (
        simulate(buffer_bytes=2**18),
        threading.Event(),
        Recorder._store,
    )
    monkeypatch.setattr(Recorder, "_store", lambda *it: disk_is_back.wait() and store(*it))
    with connect(simulator.url) as meter:
        recorder = Recorder(meter, CaptureOrder(folder=tmp_path / "capture"))
        wait_for(lambda: simulator.truth().events["stream_end"])
        disk_is_back.set()
        wait_for(lambda: recorder.status.ended)
    assert "overran" in recorder.status.error
    assert Trace(tmp_path / "capture").rows == simulator.truth().events["stream_end"][0]["samples"]

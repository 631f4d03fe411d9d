"""Scripts, commands and the examples, each as its user runs it."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import rig as powerrig
from tests.conftest import missing
from tests.support.command import command_line, descendants, wait_for

pytestmark = pytest.mark.suites

EXAMPLES = Path(__file__).parents[2] / "examples"
READ = """
import sys, time
from drivers.engines.ports import NbdPort
port, end_s = NbdPort(sys.argv[1]), time.monotonic() + float(sys.argv[2])
while time.monotonic() < end_s:
    port.transfer(False, 0, memoryview(bytearray(4096)))
"""


def test_a_segment_covers_its_code_whatever_the_callers_clock(rig, simulate, monkeypatch):
    simulator = simulate()
    api = rig.serve("--bench", rig.write("b.yaml", simulator.bench_file()))
    monotonic_ns = time.monotonic_ns
    monkeypatch.setattr(time, "monotonic_ns", lambda: monotonic_ns() - 7 * 10**9)
    with powerrig.connect(api.url) as bench:
        with bench.record("script") as run:
            with run.segment("work") as work:
                start_s = time.monotonic()
                time.sleep(0.3)
                end_s = time.monotonic()
            with pytest.raises(KeyError), run.segment("broken"):
                raise KeyError
        segment, truth = work.segment, simulator.truth()
        edges_s = truth.host_s(np.array([segment.start_s, segment.end_s]))
        assert edges_s == pytest.approx([start_s, end_s], abs=segment.sync.uncertainty_s + 0.05)
        assert [it.name for it in run.stop().segments] == ["work", "all"]
        table, arrays = bench.arrow(run.id), bench.numpy(run.id, "work")
    assert (table.num_rows, table.schema.metadata[b"simulated"]) == (run.stop().samples, b"true")
    assert arrays["power_w"] == pytest.approx(arrays["5V_v"] * arrays["5V_a"])
    assert arrays["power_w"].mean() == pytest.approx(segment.power.mean_w)
    assert arrays["time_s"][0] == pytest.approx(segment.start_s)


def test_a_script_gets_plain_errors_and_its_service_ends_with_it(tmp_path):
    with pytest.raises(powerrig.RigError, match="does not exist"):
        powerrig.connect(bench=tmp_path / "none.yaml")
    with powerrig.connect(simulator="enterprise-nvme") as bench:
        assert len(bench.plan("power-caps", caps=["25W", "8W", "7W"]).steps) == 18
        with pytest.raises(powerrig.BadInput, match="Did you mean 'duration'"):
            bench.run("corners", duraton="1s")
        with bench.record(keep="125ms") as run:
            with pytest.raises(powerrig.Refused, match="behind your own recording"):
                bench.run("idle")
            time.sleep(0.3)
        with pytest.raises(powerrig.BadInput, match="view"):
            bench.arrow(run.id)
    script = "import rig, time; bench = rig.connect(); print(flush=True); time.sleep(99)"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        children = descendants(process.pid)
        process.kill()
    wait_for(lambda: children and not any(map(command_line, children)))


def test_a_command_is_measured_and_can_fail_a_build(rig, simulate):
    simulator = simulate()
    file = simulator.bench_file()
    bench, nbd = rig.write("b.yaml", file), file["targets"]["drive"]["nbd"]

    def measure(*words, status=0):
        return json.loads(rig("run", "--bench", bench, "--json", *words, status=status).stdout)

    quiet = measure("--", "sh", "-c", "echo --json; sleep 2")
    assert quiet["segments"][0]["power"]["energy_j"] == pytest.approx(2 * 0.62, rel=0.2)
    against = "--baseline", rig.write("base.json", quiet), "--junit", "out.xml"
    busy = measure(*against, "--", sys.executable, "-c", READ, nbd, 2, status=1)
    (failure,) = ElementTree.parse(rig.folder / "out.xml").iter("failure")
    assert (busy["verdict"], "on the baseline" in failure.get("message")) == ("fail", True)
    rig("check", busy["id"], "--baseline", quiet["id"], "--tolerance", "500%")
    assert "status 3" in measure("--", "sh", "-c", "exit 3", status=1)["error"]
    assert "never run through a service" in rig.refusal(
        "run", "--url", "http://127.0.0.1:1", "--", "true"
    )


def test_the_example_sequence_fails_a_build_on_its_budget(rig):
    run = rig.json(
        "run", EXAMPLES / "limits.yaml", "--set", "budget=1mW", "--set", "duration=400ms", status=1
    )
    assert (run["state"], run["verdict"] in ("fail", "unusable")) == ("finished", True)
    assert [result["kind"] for result in run["results"]] == ["spread"] * 2
    plan = rig("run", EXAMPLES / "limits.yaml", "--dry-run").stdout
    assert "DESTROYS: All 268.4 MB of the target drive" in plan


def test_the_example_job_file(rig, fio):
    run = rig.json("run", EXAMPLES / "jobs.fio", "--set", "SECONDS=1")
    assert [segment["name"] for segment in run["segments"]] == ["reader + logger", "writer"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ([sys.executable, "measure.py"], "pause: 0.620 W"),
        (["./rest.sh"], "16k random read QD1: mean_power"),
        (
            [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "test_firmware.py"],
            "2 passed",
        ),
    ],
    ids=["script", "curl", "pytest"],
)
def test_an_example_runs(rig, monkeypatch, command, expected):
    if command[0] == "./rest.sh":
        if not shutil.which("curl"):
            missing("needs curl")
        monkeypatch.setenv("RIG_URL", rig.serve().url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    result = subprocess.run(command, cwd=EXAMPLES, capture_output=True, text=True, timeout=100)
    assert (result.returncode, expected in result.stdout) == (0, True), (
        result.stdout + result.stderr
    )

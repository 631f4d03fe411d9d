"""The real command, in real processes."""

import contextlib
import json
import os
import re
import signal
import socket

import pytest

from tests.support.command import command_line, descendants, wait_for
from tests.support.replay import ReplayModule
from tests.support.runs import idle_step, io_step


def running(rig, samples=100_000):
    return wait_for(lambda: [run for run in rig.json("runs") if run["samples"] > samples])[0]


def test_demo_without_fio_beside_folders_that_share_our_names(rig, monkeypatch):
    for name in ("api", "drivers", "rig"):
        (rig.folder / name).mkdir()
        rig.write(f"{name}/__init__.py", "raise SystemExit('shadowed')")
    monkeypatch.setenv("PATH", str(rig.folder))
    monkeypatch.delenv("RIG_FIO", raising=False)
    lines = rig("demo", "--set", "duration=300ms").stdout.splitlines()
    assert "engine builtin" in lines[1]
    assert lines[2].startswith("SIMULATED")
    (listed,) = rig.json("runs")
    run = rig.json("show", listed["id"][:8])
    for line, segment in zip(lines[6:12], run["segments"], strict=True):
        _, *cells = re.split("  +", line.strip())
        keys = "mean_power", "peak_sample", "peak_100us", "energy"
        assert cells[:4] == [segment["figures"][key]["text"] for key in keys]
    assert run["segments"][1]["figures"]["mean_power"]["text"] == "45 ± 11 mW"
    assert max(len(line) for line in lines if "  " in line.strip()) <= 100  # prose may wrap


def test_record_takes_exactly_so_long_and_knows_the_simulator(rig):
    url = json.loads(rig.start("sim", "--write-bench", "b.yaml", "--json").stdout.readline())
    run = rig.json("record", "--meter", url["meter"]["url"], "--seconds", 0.5)
    assert (run["state"], run["samples"], run["simulated"]) == ("finished", 125_000, True)
    assert [segment["name"] for segment in run["segments"]] == ["all"]
    assert rig.json("show", run["id"]) == run
    (whole,) = run["segments"]
    stats = rig.json("stats", run["id"])
    assert stats.pop("figures")["mean_power"] == whole["figures"]["mean_power"]
    del stats["watt_texts"]
    assert stats == whole["power"]
    assert rig.json("power", "off", "--bench", "b.yaml")["on"] is False
    assert rig.json("power", "--bench", "b.yaml")["on"] is False


@pytest.mark.parametrize(("ending", "state", "status"), [(0, "finished", 0), (1, "failed", 1)])
def test_record_ends_when_the_meter_does(rig, ending, state, status):
    stripe = b"".join(word.to_bytes(2, "little") for word in (5000, 100, 0, 12_000, 0, 1000))
    with contextlib.closing(ReplayModule([b"\5\0\x0f\0", stripe * 3, bytes([ending])])) as module:
        run = rig.json("record", "--meter", module.url, "--seconds", 60, status=status)
    assert (run["state"], run["samples"], run["simulated"]) == (state, 3, False)
    assert run["segments"][0]["power"]["mean_w"] == pytest.approx(5 * 0.4096 + 12 * 0.001)


@pytest.mark.parametrize(
    ("arguments", "state", "status"), [([], "finished", 0), (["--seconds", 60], "cancelled", 1)]
)
def test_ctrl_c_keeps_the_recording(rig, arguments, state, status):
    process = rig.start("record", "--json", *arguments)
    seen = running(rig)
    os.killpg(process.pid, signal.SIGINT)
    run = json.loads(process.communicate(timeout=60)[0])
    assert (run["state"], process.returncode) == (state, status)
    assert run["segments"][0]["power"]["samples"] == run["samples"] >= seen["samples"]


def test_after_a_kill_nothing_runs_on_and_the_run_is_interrupted(rig):
    sequence = rig.write("s.yaml", {"steps": [idle_step(), io_step(duration="60s")]})
    process = rig.start("run", sequence)
    wait_for(lambda: len(descendants(process.pid)) == 3 and running(rig)["progress"]["step"] == 1)
    seen, children = running(rig), descendants(process.pid)
    assert seen["state"] == "running"
    process.kill()
    wait_for(lambda: not any(map(command_line, children)))
    run = rig.json("show", seen["id"])
    assert (run["state"], len(run["segments"])) == ("interrupted", 1)
    assert rig.json("stats", run["id"])["samples"] == run["samples"] >= seen["samples"]


def test_a_second_process_is_told_who_has_the_meter(rig, simulate):
    url = simulate().url
    first = rig.start("record", "--meter", url)
    running(rig)
    other_name = url.replace("127.0.0.1", "localhost")
    line = rig.refusal("record", "--meter", other_name, "--data", "elsewhere")
    assert f"in use by process {first.pid} (rig record)" in line


def test_a_file_target_from_dry_run_to_figures(rig):
    target = {"file": "t.bin", "size": "8MiB"}
    bench = rig.write("b.yaml", {"simulator": {}, "targets": {"scratch": target}})
    sequence = rig.write("s.yaml", {"steps": [{"name": "[red]=1", **io_step(read="0%")}]})
    plan = rig.json("run", sequence, "--bench", bench, "--dry-run")
    assert (plan["steps"][0]["target"], plan["steps"][0]["overwrites"]) == ("scratch", True)
    assert not (rig.folder / "t.bin").exists()
    printed = rig("run", sequence, "--bench", bench).stdout
    assert "[red]=1" in printed
    assert "power does not follow I/O" in printed


def test_bad_input_gets_one_line_and_leaves_no_run(rig):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        rig.write("key.yaml", "steps:\n  - idle: {duraton: 1s}\n")
        rig.write("unit.yaml", "steps:\n  - idle: {duration: 1 W}\n")
        rig.write("people.csv", "name,age\nAda,36\n")
        for arguments, expected in [
            (["run", "key.yaml"], "key.yaml, line 2: steps[0].idle.duraton: unknown key. Did you"),
            (["run", "unit.yaml"], "'1 W' is not a time. Write it like"),
            (["run", "none.yaml"], "none.yaml does not exist"),
            (["run", "demo", "--bench", "none.yaml"], "none.yaml does not exist"),
            (["record", "--meter", f"quarch+tcp://{address}"], "Cannot reach the meter"),
            (["record", "--seconds", "-1"], "--seconds"),
            (["import", "none.csv"], "none.csv does not exist"),
            (["import", "people.csv"], "not a power trace"),
            (["show", "nope"], "No run has the id"),
            (["runs", "--url", f"http://{address}"], "No powerrig service answers"),
            (["serve", "--host", "192.0.2.1"], "not a loopback address"),
            (["power", "off"], "--bench"),
            (["demo", "--jsn"], "--json"),
            (["import"], "FILE"),
        ]:
            assert expected in rig.refusal(*arguments)
    assert rig.json("runs") == []
    assert not list(rig.folder.glob("data/runs/*"))


def test_a_setting_that_a_crash_left_changed_is_restored_at_the_next_start(rig, simulate):
    simulator = simulate()
    bench = rig.write("b.yaml", simulator.bench_file())
    sequence = rig.write("s.yaml", {"steps": [{"idle": {"duration": 50, "condition": "slumber"}}]})
    process = rig.start("run", sequence, "--bench", bench)

    def policies():
        return simulator.truth().link_policies

    wait_for(lambda: "min_power" in policies())
    worker = descendants(process.pid)[0]
    process.kill()
    wait_for(lambda: not command_line(worker))
    assert "Restored its link_policy" in rig("power", "--bench", bench).stderr
    assert policies()[-2:] == ["min_power", "max_performance"]
    assert rig("power", "--bench", bench).stderr == ""

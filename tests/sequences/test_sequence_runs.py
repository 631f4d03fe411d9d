"""Teardown, resuming, supply steps and the I/O methods, against the simulator's truth."""

import os
import signal

import numpy as np
import pytest

from rig.errors import BadInput, Refused
from rig.models.documents import Document
from rig.models.power import PowerChange
from tests.support.command import wait_for
from tests.support.language import LIBRARY
from tests.support.runs import at_step, ended, idle_step, io_step

pytestmark = pytest.mark.suites

FILL = {"precondition": {"pattern": "sequential", "passes": 1, "span": "8MiB"}}


def start(service, *steps, **fields):
    written = {"steps": list(steps), "check_wiring": False, **fields}
    return service.sequences.start(LIBRARY.build(Document("s", written), {}))


def trims(simulator):
    return sum("blkdiscard" in it["command"] for it in simulator.truth().events["drive_command"])


@pytest.mark.parametrize("way_out", ["cancel", "disconnect", "drive-error"])
def test_the_teardown_runs_and_the_voltage_is_put_back_on_every_way_out(bench, way_out):
    service, simulator = bench(fault=None if way_out == "cancel" else f"{way_out}@1.5")
    limited = io_step(duration="50s") | {"limits": {"mean_power": {"max": "99W"}}}
    margin = {"supply": {"margin": "-5%"}}
    run = start(service, limited, setup=[margin], teardown=[io_step(), {"trim": {}}])
    if way_out == "cancel":
        at_step(service, run, 1)
        service.cancel(run.id)
    run = ended(service, run)
    assert run.state == ("cancelled" if way_out == "cancel" else "failed")
    assert run.verdict == ("fail" if way_out == "drive-error" else "unusable")
    wait_for(lambda: trims(simulator) == 1)
    assert service.change_power(PowerChange()).rails["5V"].set_v == 5
    if way_out == "cancel":
        assert [segment.phase for segment in run.segments] == ["teardown"] * 2
        assert run.segments[0].power.rails["5V"].mean_v == pytest.approx(4.75, abs=0.01)
        assert run.segments[0].settings["supply_5V"] == "4.75 V"
    else:
        assert any("In the teardown" in warning for warning in run.warnings)


def test_a_teardown_stops_only_when_that_is_asked_for(bench):
    service, simulator = bench()
    run = start(service, idle_step(), teardown=[io_step(duration="50s"), {"trim": {}}])
    at_step(service, run, 1)
    service.cancel(run.id)
    done = len(simulator.truth().done_s)
    wait_for(lambda: len(simulator.truth().done_s) > done + 1000)
    service.cancel(run.id, teardown=False)
    assert (ended(service, run).state, trims(simulator)) == ("cancelled", 0)


def test_a_teardown_does_not_undo_a_limits_cut(bench):
    service, _ = bench({"limits": {"power": "1W"}})
    run = ended(
        service, start(service, io_step(duration="9s"), teardown=[{"supply": {"on": True}}])
    )
    assert (run.state, service.change_power(PowerChange()).on) == ("failed", False)
    assert (run.verdict, "stays off" in run.warnings[-1]) == ("fail", True)


def test_supply_steps_are_checked_before_anything_runs(bench):
    service, simulator = bench()
    with pytest.raises(BadInput, match=r"steps\[1\]\.supply.*4 V is outside"):
        start(service, FILL, {"supply": {"margin": "-20%"}})
    with pytest.raises(Refused, match="off by then"):
        start(service, {"supply": {"on": False}}, io_step())
    assert not len(simulator.truth().done_s)
    dip = {"rails": {"5V": [{"at": "1ms", "offset": "-250mV"}, {"at": "50ms", "offset": 0}]}}
    switched = [{"supply": {"on": False}}, idle_step(), {"supply": {"on": True, "pattern": dip}}]
    off, dipped, reads = ended(service, start(service, *switched, io_step())).segments
    assert (off.power.mean_w, reads.io.ios > 0) == (pytest.approx(0, abs=0.001), True)
    assert dipped.power.rails["5V"].min_v == pytest.approx(4.75, abs=0.03)


def test_a_killed_run_resumes_at_the_step_that_it_lost(rig, simulate):
    simulator = simulate()
    bench = rig.write("b.yaml", simulator.bench_file())
    sweep = io_step(duration="2s", span="8MiB") | {"matrix": {"depth": [1, 2]}, "summary": "knee"}
    sweep["limits"] = {"mean_power": {"max": "9W"}}
    written = {"steps": [FILL, sweep], "teardown": [{"trim": {}}], "accept_warnings": ["edges"]}
    written["setup"] = [{"supply": {"margin": "-5%"}}]
    process = rig.start("run", rig.write("s.yaml", written), "--bench", bench)
    while "QD2" not in (line := process.stderr.readline()):
        assert line
    os.kill(process.pid, signal.SIGKILL)
    process.wait()
    lost = rig.json("show", rig.json("runs")[0]["id"])
    assert (lost["state"], lost["verdict"], lost["results"]) == ("interrupted", "unusable", [])
    other = rig.write("other.yaml", {"simulator": {"profile": "client-m2-sata"}})
    assert "M.2" in rig.refusal("resume", lost["id"], "--bench", other)
    run = rig.json("resume", lost["id"], "--bench", bench)
    assert (run["id"], run["state"], run["verdict"]) == (lost["id"], "finished", "pass")
    assert [(it["step"], it["attempt"], it["superseded"]) for it in run["segments"]] == [
        (1, 1, True), (2, 1, False), (1, 2, False), (3, 2, False), (4, 2, False),
    ]  # fmt: skip
    assert (run["segments"][1], len(run["results"]), trims(simulator)) == (
        lost["segments"][1],
        1,
        1,
    )
    truth, late = simulator.truth(), run["segments"][3]
    offset_s = run["sources"][0]["captures"][1]["start_s"]
    true_w = truth.mean_w(*(truth.host_s(late[edge] - offset_s) for edge in ("start_s", "end_s")))
    assert late["power"]["mean_w"] == pytest.approx(true_w, rel=0.005)
    window = "--start", late["start_s"], "--end", late["end_s"]
    stats, stored = rig.json("stats", run["id"], *window), late["power"] | {"errors": None}
    assert {key: stats[key] for key in stored} | {"errors": None} == stored
    whole = rig.json("stats", run["id"])
    assert (whole["samples"], whole["coverage"] < 1) == (run["samples"], True)
    assert whole["energy_j"] == pytest.approx(whole["mean_w"] * run["samples"] * 4e-6)
    assert "nothing to resume" in rig.refusal("resume", run["id"], "--bench", bench)
    api = rig.serve("--bench", bench)
    assert api.get("/bench/power").json()["rails"]["5V"]["set_v"] == 5
    view = api.get(f"/runs/{run['id']}/view", params={"points": 50}).json()
    assert (view["mean_w"].count(None), sum(view["samples"])) == (1, run["samples"])
    assert view["edges_s"] == sorted(view["edges_s"])


@pytest.mark.parametrize("engine", ["fio", "builtin"])
def test_each_pass_writes_every_block_once_in_a_new_order_with_new_data(request, bench, engine):
    if engine == "fio":
        request.getfixturevalue("fio")
    service, simulator = bench()
    wanted = {"precondition": {"pattern": "random", "span": "2MiB", "engine": engine}}
    zeros = {"precondition": wanted["precondition"] | {"compressible": "75%", "passes": 1}}
    run = ended(service, start(service, wanted, wanted, zeros))
    assert [(it.step, it.io.ios) for it in run.segments] == [(0, 512), (0, 512), (2, 512)]
    offsets, heads, shares = (
        simulator.truth().column("io", key).reshape(3, 512)
        for key in ("offset", "head", "zero_share")
    )
    assert (np.sort(offsets) == np.arange(512) * 4096).all()
    assert (offsets[0] == offsets[1]).mean() < 0.1
    assert (np.diff(offsets[0]) == 4096).mean() < 0.1
    assert not set(heads[0]) & set(heads[1])
    assert shares.mean(axis=1) == pytest.approx([0, 0, 0.75], abs=0.01)


def test_steady_state_rounds_and_reads_of_erased_blocks(bench):
    service, _ = bench(profile="enterprise-nvme")
    steady = {
        "pattern": "random",
        "span": "1MiB",
        "passes": 1,
        "steady_state": True,
        "round": "300ms",
    }
    run = ended(
        service,
        start(service, {"trim": {}}, {"precondition": steady}, io_step(span="1MiB"), io_step()),
    )
    (found,), (*_, within, beyond) = run.results, run.segments
    assert 5 <= found.figures["rounds"] == len(run.segments) - 4
    assert ["erased_blocks" in [doubt.code for doubt in it.doubts] for it in (within, beyond)] == [
        False,
        True,
    ]
    assert any(it.code == "no_steady_state" for it in within.doubts) != found.figures["reached"]


def test_watts_for_each_interval_are_the_truth_even_when_thinned(bench):
    service, simulator = bench()
    for keep in ("full", "1ms"):
        (segment,) = ended(
            service, start(service, io_step(rate="5 IOPS", duration="1s"), keep=keep)
        ).segments
        truth, watts = simulator.truth(), segment.io.series.mean_w
        edges_s = truth.host_s(np.linspace(segment.start_s, segment.end_s, len(watts) + 1))
        true_w = [truth.mean_w(*edges_s[at : at + 2]) for at in range(len(watts))]
        assert watts == pytest.approx(true_w, rel=0.02)
        assert np.mean(watts) == pytest.approx(segment.power.mean_w, rel=1e-4)


def test_a_replay_goes_to_the_target_and_keeps_its_gaps(rig, simulate):
    simulator, bystander = simulate(), rig.write("recorded-on", "untouched")
    ios = [(at // 10 * 200_000, ("read", "write")[at % 2], at * 65_536, 65_536) for at in range(40)]
    lines = [f"{time_us} {bystander} {way} {offset} {size}" for time_us, way, offset, size in ios]
    rig.write("t.iolog", "\n".join(["fio version 3 iolog", *lines, f"600000 {bystander} sync 0 0"]))
    sequence = rig.write("s.yaml", {"steps": [{"replay": {"file": "t.iolog", "queue_depth": 1}}]})
    api = rig.serve("--bench", rig.write("b.yaml", simulator.bench_file()))
    run = rig.json("run", sequence, "--url", api.url)
    truth, (segment,), figures = simulator.truth(), run["segments"], run["results"][0]["figures"]
    served = [(it["write"], it["offset"], it["bytes"]) for it in truth.events["io"]]
    assert served == [(way == "write", offset, size) for _, way, offset, size in ios]
    assert bystander.read_text() == "untouched"
    assert (
        (truth.done_s - truth.arrived_s).sum()
        < figures["busy_s"]
        < segment["end_s"] - segment["start_s"]
    )
    assert truth.arrived_s[30] - truth.arrived_s[0] > 0.5
    assert figures["data_rate_mb_per_s"] == pytest.approx(40 * 65_536 / 1e6 / figures["busy_s"])
    assert figures["energy_j"] == segment["power"]["energy_j"]
    by_path = api.post(
        "/runs", json={"suite": "client", "parameters": {"trace": "t.iolog", "only": "replay"}}
    )
    assert (by_path.status_code, "opens no path" in by_path.text) == (422, True)


def test_a_job_file_gives_a_segment_for_each_group_with_the_true_io(rig, simulate, fio):
    simulator = simulate()
    together = "[a]\nrw=randread\nsize=4m\nbssplit=4k/50:64k/50\n[b]\nrw=write\nbs=1m\nsize=2m\n"
    jobs = rig.write("j.fio", together + "[c]\nstonewall\nrw=randrw\nsize=1m\noffset=50%\n")
    bench = rig.write("b.yaml", simulator.bench_file())
    first, second = rig.json("run", jobs, "--bench", bench)["segments"]
    sizes, offsets = (simulator.truth().column("io", key) for key in ("bytes", "offset"))
    for segment, is_its in ((first, offsets < 2**27), (second, offsets >= 2**27)):
        io = segment["io"]
        assert io["ios"] == is_its.sum()
        assert io["mb_per_s"] / io["iops"] * 1e6 == pytest.approx(sizes[is_its].mean(), rel=1e-3)
    assert "beyond the target" in rig.refusal(
        "run", rig.write("big.fio", "[a]\nsize=1g"), "--bench", bench
    )


def test_sizes_under_the_sector_are_left_out_and_job_files_meet_the_guard(rig, loop, fio):
    target = loop("--sector-size", "4096")
    bench = rig.write("b.yaml", {"simulator": {}, "targets": {"drive": target}})
    sweep = {"workload": {"pattern": "random", "read": "100%", "duration": "100ms"}}
    sequence = rig.write("s.yaml", {"steps": [sweep | {"matrix": {"block_size": [512, "4k"]}}]})
    run = rig.json("run", sequence, "--bench", bench)
    assert [it["name"] for it in run["segments"]] == ["4k random read QD1"]
    assert run["unsupported"][0]["reason"] == "The drive's sectors are 4096 bytes."
    assert "destructible" in rig.refusal(
        "run", rig.write("w.fio", "[w]\nrw=write"), "--bench", bench
    )

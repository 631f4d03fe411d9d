"""Caps, heat, erasing and power-up on the simulated drives."""

import re
import signal

import pytest

from drivers.engines.ports import NbdPort
from drivers.sim.profile import load_profile
from rig.errors import BadInput, Refused
from rig.models.power import PowerChange
from tests.support.command import wait_for
from tests.support.runs import beyond_edges, changed_profile, ended, idle_step, io_step, start

pytestmark = pytest.mark.drives

ERASE = {"erase": {"unfreeze": True}}


def first_block(simulator, write=None):
    block = memoryview(bytearray(write or bytes(512)))
    NbdPort(str(simulator.nbd_socket)).transfer(bool(write), 4096, block)
    return bytes(block)


def drive_commands(simulator):
    return list(simulator.truth().column("drive_command", "command"))


def test_a_cap_lowers_speed_and_power_and_is_lifted_afterwards(bench, rig):
    slow = load_profile("enterprise-nvme").write.model_dump(mode="json") | {"service": "40ms"}
    service, _ = bench(profile=changed_profile(rig, "enterprise-nvme", write=slow))
    load = {"read": "0%", "queue_depth": 3}  # few and small I/Os, so the host is no limit
    with pytest.raises(BadInput, match=r"It has 0 \(25 W\), 1 \(8 W\), 2 \(7 W\)"):
        start(service, io_step(power_cap="6.9W"))
    capped, free = ended(
        service, start(service, io_step(power_cap="7.5W", **load), io_step(**load))
    ).segments
    assert (capped.cap.state, capped.cap.held, free.cap) == (2, True, None)
    assert capped.power.mean_w < 7 < 8 < free.power.mean_w
    assert capped.io.iops < 0.7 * free.io.iops


def test_a_cap_that_is_broken_or_not_taken_is_told(bench, rig):
    states = [{"max_w": 25}, {"max_w": 6, "speed": 0.9}, {"max_w": 5}]
    profile = changed_profile(rig, "enterprise-nvme", power_states=states)
    service, _ = bench(profile=profile, ignored_commands="nvme set-feature.*--value=2")
    run = ended(service, start(service, io_step(power_state=1), io_step(power_state=2)))
    assert run.segments[0].cap.held is False
    assert any("over the 6 W" in warning for warning in run.segments[0].warnings)
    assert (len(run.segments), "but is in 0" in run.error) == (1, True)


def test_smart_brackets_a_step_and_throttling_is_flagged(bench, rig):
    heat = {"c_per_w": 7, "time": "500ms", "throttle_c": 75}
    service, simulator = bench(profile=changed_profile(rig, "enterprise-nvme", heat=heat))
    step = io_step(read="0%", block_size="128k", queue_depth=8, duration="2s")
    (segment,) = ended(service, start(service, step, temperature_every="400ms")).segments
    health = segment.health
    written_bytes = simulator.truth().column("io", "bytes").sum()
    assert health.after.written_bytes - health.before.written_bytes == pytest.approx(
        written_bytes, abs=512_000
    )
    assert health.before.temperature_c < 70 < max(it.celsius for it in health.temperatures)
    assert health.throttled and any("throttling" in warning for warning in segment.warnings)


def test_a_missing_tool_costs_a_warning_and_smart_can_be_left_out(bench):
    service, simulator = bench(missing_tools=["smartctl"])
    run = ended(service, start(service, io_step(), io_step()))
    assert [segment.health for segment in run.segments] == [None, None]
    assert ["Install smartmontools" in warning for warning in run.warnings] == [True]
    assert ended(service, start(service, io_step(), smart=False)).warnings == []
    assert simulator.truth().written("scheduler") == ["none", "mq-deadline"] * 3


def test_a_frozen_drive_is_found_before_the_run_and_cycled_only_with_consent(bench):
    service, simulator = bench()
    first_block(simulator, b"x" * 512)
    with pytest.raises(Refused, match="unfreeze: true") as refusal:
        start(service, io_step(), {"erase": {}})
    assert (refusal.value.field, service.runs.newest(1)) == ("steps[1].erase.unfreeze", [])
    run = ended(service, start(service, ERASE, io_step()))
    assert (run.state, first_block(simulator)) == ("finished", bytes(512))
    cycled, erasing, _ = (entry.text for entry in run.log)
    password = re.search(r"password (\w+)", erasing)[1]
    assert "Cycling the power" in cycled
    assert sum(password in command for command in drive_commands(simulator)) == 2
    truth = simulator.truth()
    removed_s = next(it["at_s"] for it in truth.events["setting"] if it["name"] == "delete")
    assert removed_s < next(it["at_s"] for it in truth.events["state"] if it["state"] == "off")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"refused_commands": "hdparm .*--security-erase.*"}, "did not erase itself"),
        ({"refused_commands": "hdparm .*--security-set-pass.*"}, "refused the erase password"),
        (
            {"profile": "client-nvme", "ignored_commands": ".*nvme_job [^ ]+ 0x80 .*"},
            "16 test blocks survived",
        ),
    ],
)
def test_an_erase_that_did_not_happen_fails_and_leaves_no_password(bench, options, expected):
    service, simulator = bench(**options)
    service.change_power(PowerChange(cycle="100ms"))
    run = ended(service, start(service, ERASE))
    assert (run.state, run.segments, expected in run.error) == ("failed", [], True)
    assert not any("blkdiscard" in command for command in drive_commands(simulator))
    sata = service.targets()[0].drive.sata
    assert sata is None or not sata.has_password


def test_a_password_that_a_crash_left_is_in_the_log_and_is_removed(rig, simulate):
    simulator = simulate(ignored_commands="hdparm .*--security-erase.*", tool_delay_s=0.3)
    bench = rig.write("bench.yaml", simulator.bench_file())
    rig("power", "cycle", "--off-time", "100ms", "--bench", bench)
    process = rig.start("run", rig.write("erase.yaml", {"steps": [ERASE]}), "--bench", bench)
    (command,) = wait_for(lambda: [c for c in drive_commands(simulator) if "set-pass" in c])
    process.send_signal(signal.SIGKILL)
    process.wait()
    run = rig.json("show", rig.json("runs")[0]["id"])
    assert f"password {command.split()[-2]}" in run["log"][0]["text"]
    result = rig("drive", "--bench", bench)
    assert "no password" in result.stderr and "password: no" in result.stdout


def test_power_up_gives_inrush_time_and_energy(bench):
    service, simulator = bench(profile="enterprise-nvme")
    run = ended(service, start(service, {"power_up": {"off": "300ms"}}, io_step(power_state=1)))
    segment, truth = run.segments[0], simulator.truth()
    (ready,), figures = truth.events["ready"], segment.power_up
    assert (run.state, beyond_edges(segment)) == ("finished", [])
    assert truth.host_s(segment.start_s) == pytest.approx(ready["on_s"], abs=0.01)
    assert figures.inrush_w == pytest.approx(5.5 + 1.5 + 12, rel=0.01)
    assert figures.inrush_a["12V"] == pytest.approx(19 * 0.98 / 12, rel=0.02)
    assert 0.39 < figures.ready_s < 0.4 + figures.ready_uncertainty_s
    end_s = truth.host_s(segment.end_s)
    true_j = truth.mean_w(ready["on_s"], end_s) * (end_s - ready["on_s"])
    assert figures.energy_j == pytest.approx(true_j, rel=0.01)


def test_a_power_cut_that_the_bench_forbids_is_refused_before_the_run(bench):
    service, _ = bench({"rails": []})
    with pytest.raises(Refused, match=r"steps\[1\].power_up .* which rails"):
        start(service, io_step(), {"power_up": {}})


@pytest.mark.parametrize("fixed_delay_s", [0, 0.004])
def test_calibration_bounds_a_fixed_delay_that_a_slow_start_hides(bench, fixed_delay_s):
    service, _ = bench(start_delay_s=0.05, fixed_delay_s=fixed_delay_s)
    run = ended(service, start(service, io_step(), calibrate_sync=True))
    calibration = run.capture.calibration
    assert fixed_delay_s < calibration.delay_bound_s < 0.04 < calibration.uncalibrated_s
    assert fixed_delay_s < run.segments[0].sync.uncertainty_s < calibration.uncalibrated_s


def test_calibration_that_sees_no_read_says_so(bench, loop):
    service, _ = bench({"targets": {"t": loop()}})
    run = ended(service, start(service, io_step(), calibrate_sync=True))
    assert run.capture.calibration is None
    assert any("not calibrated" in warning for warning in run.warnings)


def test_a_sata_drive_is_polled_under_load_only_on_request(bench, monkeypatch):
    monkeypatch.setattr("sequences.runner.smart_log._USUAL_EVERY_S", 0.2)
    service, simulator = bench()
    (plain,) = ended(service, start(service, io_step())).segments
    assert plain.health.polled_every_s is None
    assert sum("smartctl" in command for command in drive_commands(simulator)) == 2
    limited = io_step() | {"limits": {"temperature": {"max": "70C"}}}
    (polled,) = ended(service, start(service, limited)).segments
    assert polled.health.temperatures and polled.health.polled_every_s == 0.2
    assert any("tail latency" in warning for warning in polled.harmless)


def test_a_pcie_link_saves_power_again_after_a_power_cycle(bench):
    service, _ = bench(profile="client-nvme")
    idle = idle_step(settle="2.5s")
    run = ended(service, start(service, idle, {"power_up": {"off": "500ms"}}, idle))
    before, _, after = run.segments
    assert (before.settings["l1_aspm"], before.settings["l1_2_aspm"]) == ("1", "0")
    assert after.settings | {"aspm_policy": "default"} == before.settings
    assert after.idle.floor_w == pytest.approx(before.idle.floor_w, rel=0.1)


def test_a_controller_with_devsleep_may_have_a_port_without(bench):
    service, _ = bench(profile="client-m2-sata", host="desktop")
    run = ended(service, start(service, idle_step(condition="devsleep")))
    assert (run.segments, [it.reason[:29] for it in run.unsupported]) == (
        [],
        ["The SATA port has no DevSleep"],
    )

"""Idle steps on the simulated drives, against the truth log."""

import re
import signal

import pytest

from drivers.sim.profile import load_profile
from rig.errors import Refused
from rig.models.requests import ZeroRequest
from tests.support.command import wait_for
from tests.support.language import sequence_of
from tests.support.runs import (
    at_step,
    beyond_edges,
    changed_profile,
    ended,
    idle_step,
    io_step,
    start,
)

pytestmark = pytest.mark.drives


def asleep(condition, **fields):
    return idle_step(condition=condition, **{"settle": "300ms", "settle_limit": "20s"} | fields)


def window_s(truth, segment):
    return truth.host_s(segment.start_s), truth.host_s(segment.end_s)


@pytest.mark.parametrize(
    ("profile", "watts"),
    [
        ("client-m2-sata", {"partial": 0.16, "slumber": 0.032, "devsleep": 0.004}),
        ("client-nvme", {"apst": 0.38, "apst-l1": 0.075, "apst-l1.2": 0.005}),
    ],
)
def test_each_condition_is_reached_and_every_setting_put_back(bench, profile, watts):
    service, simulator = bench(profile=profile, zero_offset_a=0)
    look = idle_step(settle_limit="0s")
    steps = [asleep(condition, duration="1.5s") for condition in watts]
    run = ended(service, start(service, look, *steps, look))
    first, *segments, last = run.segments
    assert first.settings == last.settings != {}
    truth = simulator.truth()
    for segment, (condition, floor_w) in zip(segments, watts.items(), strict=True):
        idle, (start_s, end_s) = segment.idle, window_s(truth, segment)
        assert (idle.verdict, segment.test_key) == ("reached", f"idle/{condition}")
        assert idle.floor_w == pytest.approx(floor_w, rel=0.01)
        assert idle.levels[0].share == pytest.approx(
            truth.shares(start_s, end_s)[floor_w], abs=0.03
        )
        assert idle.foreign_commands == 0
        assert not [
            at_s for at_s in truth.column("drive_command", "at_s") if start_s < at_s < end_s
        ]
    exact = segments[1].settings
    assert exact.get("link_policy") == "med_power_with_dipm" or exact["l1_2_aspm"] == "0"


def test_wake_latency_and_energy_match_the_drives_own(bench):
    service, _ = bench()
    (segment,) = ended(service, start(service, asleep("slumber", wakes=7))).segments
    wake = segment.idle.wake
    assert wake.latency_s == pytest.approx(0.008, abs=0.002 + wake.latency_uncertainty_s)
    assert segment.idle.fall_asleep_s == pytest.approx(0.2, abs=0.03)
    # Awake for the exit and 20 ms more, in partial for 180 ms, and the read itself.
    assert wake.energy_j == pytest.approx(0.575 * 0.028 + 0.165 * 0.18 + 0.001, rel=0.15)
    assert wake.exit_energy_j == pytest.approx(0.575 * 0.008, rel=0.5)


@pytest.mark.parametrize(
    ("profile", "condition", "cause"),
    [("client-sata", "slumber", "desktop chipset"), ("client-nvme", "apst-l1.2", "CLKREQ#")],
)
def test_a_desktop_takes_the_setting_and_gives_no_figure(bench, profile, condition, cause):
    """It stops at the lighter state, and work left by writes makes that look like a fall."""
    service, _ = bench(profile=profile, host="desktop")
    steps = io_step(read="0%", queue_depth=4), asleep(condition, wakes=3, duration="1s")
    _, segment = ended(service, start(service, *steps)).segments
    idle = segment.idle
    assert (idle.verdict, idle.text) == ("not reached", "not reached")
    assert (idle.mean_w, idle.floor_w, idle.wake) == (None, None, None)
    assert segment.test_key == f"idle/{condition}/not-reached"
    assert segment.name.endswith("(not reached)")
    assert any(cause in warning for warning in segment.warnings)


def test_without_evidence_min_power_is_labelled_as_either(bench):
    service, _ = bench(profile="client-m2-sata", missing_tools=["hdparm"])
    (segment,) = ended(service, start(service, asleep("slumber"))).segments
    assert (segment.idle.label, segment.settings["link_policy"]) == (
        "slumber or DevSleep",
        "min_power",
    )
    assert segment.test_key == "idle/slumber/ambiguous"


def test_what_the_platform_lacks_is_reported_and_the_run_goes_on(bench):
    service, simulator = bench(profile="client-nvme", refused_commands="write .*/link/l1_aspm")
    steps = [asleep("slumber"), asleep("apst"), io_step()]
    plan = service.sequences.plan(sequence_of({"steps": steps}))
    assert [bool(step.unsupported) for step in plan.steps] == [True, False, False]
    run = ended(service, start(service, *steps))
    assert (run.state, [segment.step for segment in run.segments]) == ("finished", [2])
    assert [step.test_key for step in run.unsupported] == ["idle/slumber", "idle/apst"]
    assert "firmware keeps it from Linux" in run.unsupported[1].reason
    assert simulator.truth().written("pm_qos_latency_tolerance_us") == ["0", "100000"]


def test_a_flat_stretch_of_background_work_is_waited_out_or_flagged(bench, rig):
    work = {"watts": 0.9, "share": 100, "longest": "6s"}  # however few writes the host manages
    service, simulator = bench(profile=changed_profile(rig, "client-sata", background=work))
    writes = io_step(read="0%", block_size="1M", queue_depth=8, duration="3s")
    steps = writes, asleep("active", settle_limit="400ms"), asleep("active")
    _, hurried, patient = ended(service, start(service, *steps)).segments
    assert (hurried.idle.settled, patient.idle.settled) == (False, True)
    assert any("had not settled" in warning for warning in hurried.warnings)
    truth = simulator.truth()
    assert truth.column("background", "at_s")[-1] < window_s(truth, patient)[0]
    assert (patient.idle.mean_w, beyond_edges(patient)) == (pytest.approx(0.62, rel=0.01), [])


@pytest.mark.parametrize("profile", ["client-sata", "client-nvme"])
def test_a_monitoring_agent_is_flagged(bench, profile):
    service, _ = bench(profile=profile, polled_every_s=0.7)
    step = idle_step(duration="2s", settle_limit="0s")
    (segment,) = ended(service, start(service, step)).segments
    assert segment.idle.foreign_commands in (2, 3, 4)
    assert any("Something else sent" in warning for warning in segment.warnings)


def test_no_request_wakes_a_drive_that_is_being_measured(bench):
    service, simulator = bench()
    run = start(service, asleep("slumber", duration="3s"))
    wait_for(lambda: "min_power" in simulator.truth().link_policies)
    while simulator.truth().link_policies[-1] == "min_power":
        service.state()
        service.sequences.plan(sequence_of({"steps": [io_step(), asleep("slumber")]}))
        with pytest.raises(Refused, match="would wake"):
            service.targets()
    idle = ended(service, run).segments[0].idle
    assert (idle.foreign_commands, idle.wakeups_per_min, idle.levels[0].share) == (0, 0, 1)


def test_levels_outlast_thinning(bench):
    service, simulator = bench(profile="client-nvme", zero_offset_a=0)
    step = asleep("apst-l1.2", duration="3.2s")
    (segment,) = ended(service, start(service, step, keep="125ms")).segments
    truth = simulator.truth()
    start_s, end_s = window_s(truth, segment)
    assert [level.watts for level in segment.idle.levels[:3]] == pytest.approx(
        [0.005, 0.035, 1.1], rel=0.01
    )
    wakeups = sum(start_s < at_s < end_s for at_s in truth.column("housekeeping", "at_s"))
    assert segment.idle.wakeups_per_min == pytest.approx(wakeups * 60 / 3.2, rel=0.01)


def test_the_zero_gives_a_bound_that_covers_the_error(bench, rig):
    """0.3 mA on 3.3 V is as much as this drive draws in DevSleep, and both are in the low range."""
    sleep = load_profile("client-m2-sata").model_dump(mode="json")["sleep"]
    sleep[-1]["watts"] = 0.001
    meter = {"profile": changed_profile(rig, "client-m2-sata", sleep=sleep), "zero_offset_a": 3e-4}
    unplugged, _ = bench(no_drive=True, **meter)
    zero = ended(unplugged, unplugged.recordings.start_zero(ZeroRequest(duration="1s")))
    bounds_w = []
    for calibration in ({}, {"current_offset": "-0.3mA"}):
        service, _ = bench({"rails": {"3V3": {"calibration": calibration}}}, **meter)
        idle = ended(service, start(service, asleep("devsleep"))).segments[0].idle
        assert (abs(idle.mean_w - 0.001) <= idle.bound_w, idle.bound_from) == (True, zero.id)
        bounds_w.append(idle.bound_w)
    assert bounds_w[1] < bounds_w[0]


def test_a_figure_below_its_bound_is_printed_as_less_than_it(rig):
    profile = load_profile("client-sata").model_dump(mode="json")
    profile["sleep"][1]["watts"] = 0.004
    rig.write("tiny.yaml", profile)
    accuracy = {"voltage": "1%", "current": "2mA"}
    bench = rig.write("bench.yaml", {"simulator": {"profile": "tiny.yaml"}, "accuracy": accuracy})
    steps = [asleep("slumber"), asleep("devsleep")]
    shown = rig("run", rig.write("s.yaml", {"steps": steps}), "--bench", bench).stdout
    assert re.search(r"slumber[ !]+< 1\d mW", shown) and "4.07" not in shown
    assert "DevSleep: unsupported. The drive lacks DevSleep." in shown


def test_the_next_start_after_a_crash_puts_every_setting_back(rig, simulate):
    simulator = simulate(profile="client-nvme")
    bench = rig.write("bench.yaml", simulator.bench_file())
    look = rig.write("look.yaml", {"steps": [io_step(duration="100ms")]})
    before = rig.json("run", look, "--bench", bench)["segments"][0]["settings"]
    long = rig.write("long.yaml", {"steps": [asleep("apst-l1.2", duration="50s", power_state=2)]})
    process = rig.start("run", long, "--bench", bench)
    wait_for(lambda: simulator.truth().written("policy"))
    process.send_signal(signal.SIGKILL)
    process.wait()
    said = rig("drive", "--bench", bench).stderr
    assert "aspm_policy to default" in said and "power_state to 0" in said
    assert rig.json("run", look, "--bench", bench)["segments"][0]["settings"] == before


def test_a_cancel_while_it_waits_to_settle_is_prompt(bench):
    service, simulator = bench(profile="enterprise-nvme", host="desktop")
    run = start(service, idle_step(), idle_step(settle="100s", power_state=1))
    at_step(service, run, 1)
    wait_for(
        lambda: any("--value=1" in c for c in simulator.truth().column("drive_command", "command"))
    )
    service.cancel(run.id)
    assert ended(service, run).state == "cancelled"
    assert any("--value=0" in c for c in simulator.truth().column("drive_command", "command"))

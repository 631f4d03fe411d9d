"""Simulated drives against what they declare."""

from xml.etree import ElementTree

import pytest

from rig.errors import BadInput, Refused
from rig.junit import junit_xml
from rig.models.reports import ReportSpec
from rig.reports.content import compose
from rig.storage.store import Store
from tests.support.language import LIBRARY
from tests.support.runs import changed_profile, ended, io_step, start

pytestmark = [pytest.mark.suites, pytest.mark.timeout(300)]

BUSY_HOST = ["edges", "threads_apart", "few_ios", "host_cpu"]
METER = {"averaging": 64}
LIES = {  # as the comments in overclaiming-nvme.yaml give them
    (0, "active_power"),
    (1, "max_power"),
    (2, "idle_power"),
    (2, "rank"),
    (3, "exit_latency"),
    *((state, "self_reported") for state in range(3)),
}


def with_outcome(run, outcome):
    return {(it.power_state, it.claim) for it in run.checks if it.outcome == outcome}


def commands_during(segment, truth):
    start_s, end_s = truth.host_s(segment.start_s), truth.host_s(segment.end_s)
    return [it["command"] for it in truth.events["drive_command"] if start_s < it["at_s"] < end_s]


def test_each_false_claim_fails_and_no_true_one_does(bench, fio, tmp_path):
    service, simulator = bench(settings=METER, profile="overclaiming-nvme")
    thinned = {"scale": "quick", "span": "8MiB"}
    thinned |= dict.fromkeys(["latency_duration", "idle_duration"], "1100ms")
    sequence = LIBRARY.load("claims", thinned).model_copy(update={"accept_warnings": BUSY_HOST})
    run = ended(service, service.sequences.start(sequence), 280)
    assert (run.state, run.verdict, len(run.checks)) == ("finished", "fail", 3 * 5 + 2 * 3)
    assert with_outcome(run, "fail") == LIES
    assert with_outcome(run, "not declared") == {(2, "active_power"), (4, "idle_power")}
    assert with_outcome(run, "not resolved") == {(4, "max_power")}
    assert with_outcome(run, "unusable") == set()
    off_percent = [it.value for it in run.checks if it.claim == "self_reported"]
    assert off_percent == pytest.approx([-25] * 3, abs=10)

    truth, asleep = simulator.truth(), [it for it in run.segments if it.test.kind == "sleep-state"]
    assert [it.power.mean_w for it in asleep] == pytest.approx([0.035, 0.004], abs=0.001)
    assert [commands_during(it, truth) for it in run.segments if it.idle] == [[]] * 5
    last_load = [it for it in run.segments if it.io][-1]
    assert any("nvme_job" in it for it in commands_during(last_load, truth))

    cases = ElementTree.fromstring(junit_xml(run)).findall(".//testcase")[1:]
    assert [it.get("name") for it in cases] == [f"{it.name}: {it.claim}" for it in run.checks]
    failed = {it.get("name") for it in cases if it.find("failure") is not None}
    assert failed == {f"PS{state}: {claim}" for state, claim in LIES}
    assert sum(it.find("skipped") is not None for it in cases) == 3

    (sheet,) = compose(Store(tmp_path / "data"), ReportSpec(runs=[run.id])).sheets
    assert (len(sheet.table.rows), len(sheet.chart.series), sheet.is_simulated) == (21, 3, True)
    assert sheet.drive["firmware"] == run.drive.firmware


def test_an_honest_meter_passes_and_what_was_not_measured_does_not(bench, rig):
    states = [{"max_w": 6, "idle_w": 0.95, "active_w": 5, "active_load": 1}]
    profile = changed_profile(rig, "honest-nvme", power_states=states, sleep=[])
    service, _ = bench(settings=METER, profile=profile)
    idle = {"idle": {"duration": "1100ms", "condition": "active"}}
    steps = [{"each_power_state": True, "steps": [idle, io_step(duration="3500ms")]}]
    group = {"claims": {"idle_tolerance": "10%"}, "steps": steps}
    run = ended(
        service, start(service, group, temperature_every="400ms", accept_warnings=BUSY_HOST)
    )
    assert {it.claim: it.outcome for it in run.checks} == {
        "max_power": "pass",
        "idle_power": "pass",  # it draws 1 W, which is within the tolerance
        "active_power": "unusable",
        "rank": "not declared",
        "self_reported": "pass",
    }
    assert run.verdict == "unusable"


def test_a_power_limit_holds_for_its_step_only(bench):
    service, simulator = bench(settings=METER, profile="honest-nvme")
    load = {"read": "0%", "queue_depth": 4, "duration": "1200ms", "block_size": "128k"}
    with pytest.raises(BadInput, match="only one of"):
        start(service, io_step(power_limit="2W", power_state=1))
    run = ended(service, start(service, io_step(power_limit="2W", **load), io_step(**load)))
    limited, free = run.segments
    assert (limited.cap.max_w, limited.cap.held, free.cap) == (2, True, None)
    assert limited.power.mean_w < 2 < free.power.mean_w
    commands = simulator.truth().column("drive_command", "command")
    words = [it.rpartition("=")[2] for it in commands if "set-feature" in it and "id=35" in it]
    assert words == [str(0x200C8), "0"]


def test_a_drive_that_cannot_declare_or_limit_its_power_is_refused(bench):
    service, _ = bench(profile="client-sata")
    with pytest.raises(Refused, match="`datasheet` suite"):
        service.sequences.start(LIBRARY.load("claims", {"scale": "quick"}))
    service.close()
    service, _ = bench(profile="client-nvme")
    with pytest.raises(Refused, match="no power limit feature"):
        start(service, io_step(power_limit="2W"))

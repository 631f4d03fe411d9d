"""Cuts and dips under writes, on simulated drives that lose data in known ways."""

import os

import pytest

from api.wiring import open_service
from rig.errors import BadInput, Refused
from rig.models.reports import ReportSpec
from rig.reports.content import compose
from rig.storage.store import Store
from tests.support.command import command_line, descendants, wait_for
from tests.support.language import LIBRARY, sequence_of
from tests.support.meters import bench_from
from tests.support.runs import changed_profile, ended, idle_step, start
from tests.support.sshd import sshd

pytestmark = pytest.mark.drives

CACHE = {"cache": "256KiB"}
NEVER = 10**9


def loss_step(**fields):
    return {"power_loss": {"writing": "400ms", "off": "500ms", "span": "1MiB"} | fields}


def dip_step(depth="50%", length="50ms", **fields):
    return loss_step(dip=depth, dip_length=length, **fields)


@pytest.fixture
def drive(bench, rig):
    def start_bench(file=None, changes=None, **behaviour):
        profile = changed_profile(rig, "honest-nvme", power_loss=behaviour, **(changes or {}))
        return bench(file, {"averaging": 16}, profile=profile)

    return start_bench


def losses(run):
    return [it.power_loss for it in run.segments if it.power_loss]


def not_passed(run):
    return {it.figure: it.outcome for it in run.checks if it.outcome != "pass"}


def switched(simulator):
    return [it.split()[-1] for it in simulator.truth().commands if it.startswith("run power ")]


@pytest.mark.parametrize(
    ("fault", "fields", "expected"),
    [
        ("ignores_flush", {"flush_every": 10}, {"lost": "fail"}),
        ("hides_cache", {"flush_every": NEVER}, {"lost": "fail"}),
        ("tears", {"flush_every": NEVER}, {"torn": "fail"}),
        ("tears", {"flush_every": NEVER, "block_size": "16k"}, {"torn": "marginal"}),
        ("corrupts", {}, {"corrupt": "fail"}),
        ("misplaces", {}, {"misplaced": "fail"}),
    ],
)
def test_each_fault_is_caught_by_its_own_check_at_the_right_place(drive, fault, fields, expected):
    service, simulator = drive(fault=fault, **CACHE)
    run = ended(service, start(service, loss_step(**fields)))
    assert (run.state, not_passed(run), run.verdict) == ("finished", expected, *expected.values())
    (truth,), (loss,) = simulator.truth().events["power_loss"], losses(run)
    named = {it.offset_bytes for it in loss.read_back.examples if it.damage in expected}
    if "lost" not in expected:
        assert named == {truth["last"] ^ 4096 if fault == "misplaces" else truth["last"]}
        assert loss.count(*expected) == 1


def test_an_honest_drive_may_lose_what_is_in_its_cache(drive):
    service, simulator = drive(**CACHE)
    run = ended(service, start(service, loss_step(flush_every=NEVER), loss_step(flush_every=10)))
    assert (run.state, run.verdict, len(run.checks)) == ("finished", "pass", 4)
    (unflushed, flushed), truth = losses(run), simulator.truth()
    undone = len(set(truth.events["power_loss"][0]["undone"]))
    assert flushed.flushes and not unflushed.flushes
    if unflushed.acknowledged > 64:  # or a busy host left the whole cache to be judged by hand
        assert undone - unflushed.in_flight <= unflushed.count("lost_from_cache") <= undone
    assert [it.power_up.ready_s for it in run.segments if it.power_up] == pytest.approx(
        [0.25, 0.25], abs=1
    )
    assert switched(simulator) == ["down", "up"] * 2


def test_a_drive_with_a_capacitor_loses_nothing_even_unflushed(drive):
    service, _ = drive()
    run = ended(service, start(service, loss_step(flush_every=NEVER)))
    (loss,) = losses(run)
    assert (run.verdict, run.drive.volatile_cache) == ("pass", False)
    assert loss.acknowledged and not any(loss.read_back.blocks.values())


def test_the_suite_maps_where_a_drive_rides_through_and_charts_it(drive, tmp_path):
    """This drive resets after 2 ms under 75%."""
    service, simulator = drive({"rails": {"3V3": {"min": "3.2V", "max": "3.35V"}}}, **CACHE)
    thinned = {"scale": "quick", "cuts": 1, "writing": "300ms", "span": "1MiB"}
    run = ended(service, service.sequences.start(LIBRARY.load("power-loss", thinned)))
    assert (run.state, run.verdict) == ("finished", "pass")
    assert next(it.table for it in run.results if it.kind == "brown_out") == [
        ["dip", "500 µs", "50 ms"],
        ["10%", "rode through", "rode through"],
        ["50%", "rode through", "reset"],
    ]
    rails = [it.power.rails["3V3"] for it in run.segments if it.power_loss and it.power_loss.dip]
    assert [it.min_v for it in rails] == pytest.approx([2.97, 2.97, 1.65, 1.65], abs=0.1)
    assert max(it.max_v for it in rails) <= 3.35
    assert switched(simulator) == ["down", "up"]
    assert [it for it in simulator.truth().commands if " pat" in it][-1].endswith("clear")
    charts = compose(Store(tmp_path / "data"), ReportSpec(runs=[run.id])).charts
    (dips,) = (it for it in charts if it.title.startswith("brown-outs"))
    assert [row[:3] for row in dips.rows if row[0] == "reset"] == [["reset", 0.05, 50]]
    assert (
        sum(it.title.startswith("power cut") and it.section == dips.section for it in charts) == 1
    )


def test_no_other_step_goes_below_a_rails_min_and_none_starts_above_its_max(drive):
    service, simulator = drive({"rails": {"3V3": {"min": "3.2V", "max": "3.35V"}}})
    points = [{"at": "1ms", "offset": "-0.33V"}, {"at": "2ms", "offset": 0}]
    for change in ({"volts": {"3V3": "2.97V"}}, {"pattern": {"rails": {"3V3": points}}}):
        with pytest.raises(BadInput, match=r"2\.97 V"):
            start(service, dip_step(), {"supply": change})
    for depth in ("-10%", "101%"):
        with pytest.raises(BadInput, match="dip"):
            start(service, dip_step(depth))
    service.stations.home.bench.instrument.set_voltage("3V3", 3.4)
    with pytest.raises(Refused, match=r"3\.4 V"):
        start(service, dip_step())
    assert (service.runs.newest(1), switched(simulator)) == ([], [])


def test_a_drive_that_hangs_in_a_dip_is_cycled_and_checked(drive):
    service, simulator = drive(fault="hangs", **CACHE)
    run = ended(service, start(service, dip_step(return_limit="1500ms")))
    assert (run.state, [it.outcome for it in losses(run)]) == ("finished", ["hung"])
    assert losses(run)[0].read_back and switched(simulator) == ["down", "up"]


def test_a_drive_that_does_not_come_back_stops_the_run_and_keeps_the_evidence(drive, tmp_path):
    service, simulator = drive(fault="dies")
    run = ended(service, start(service, loss_step(return_limit="1s") | {"repeat": 3}))
    assert (run.state, "did not come back within 1 s" in run.error) == ("failed", True)
    (loss,) = losses(run)
    assert (loss.aftermath, loss.read_back, loss.acknowledged > 0) == ("dead", None, True)
    assert run.verdict not in ("pass", "marginal")
    assert run.segments[-1].power.rails["3V3"].min_v < 0.1
    assert next(it.table for it in run.results if it.kind == "power_loss")[1][-1] == "never"
    said = next(it.text for it in run.results if it.kind == "power_loss")
    assert said.endswith("After 1 of them, nothing could be read back")
    assert switched(simulator) == ["down", "up"]


def test_a_plan_says_what_it_risks_and_a_file_cannot_be_marked(bench, tmp_path):
    service, simulator = bench(profile="honest-nvme")
    plan = service.sequences.plan(sequence_of({"steps": [dip_step()]}))
    assert any("the drive itself" in it for it in plan.destroys)
    assert [("hang" in it, "`min`" in it) for it in plan.risks] == [(True, False), (False, True)]
    assert not simulator.truth().events["io"]
    file = {"file": tmp_path / "t.bin", "size": "4MiB"}
    with pytest.raises(BadInput, match="for a whole drive"):
        bench({"targets": {"t": file | {"power_loss": True}}})


@pytest.mark.parametrize("case", ["target t `power_loss", "target other `power_loss", "device"])
def test_only_a_bench_of_marked_drives_may_lose_power(simulate, tmp_path, case):
    simulator = simulate(profile="honest-nvme")
    marked = simulator.bench_file()["targets"]["drive"]
    file = {"file": tmp_path / "t.bin", "size": "4MiB"}
    targets = {
        "target t `power_loss": {"t": marked | {"power_loss": False}},
        "target other `power_loss": {"t": marked, "other": file},
        "device": {"t": file},
    }
    config = bench_from(simulator.bench_file() | {"targets": targets[case]})
    with open_service(tmp_path / "data", config) as service:
        with pytest.raises(Refused, match=case):
            start(service, loss_step(target="t"))
        assert (service.runs.newest(1), switched(simulator)) == ([], [])


def test_the_mark_does_not_get_past_the_guard(bench, loop):
    kept, held = loop() | {"power_loss": True}, loop() | {"power_loss": True, "destructible": True}
    service, simulator = bench({"targets": {"kept": kept, "held": held}})
    with pytest.raises(Refused, match="destructible: true"):
        start(service, loss_step(target="kept"))
    claim = os.open(held["device"], os.O_RDONLY | os.O_EXCL)  # as a mount does
    try:
        with pytest.raises(Refused, match="busy"):
            start(service, loss_step(target="held"))
    finally:
        os.close(claim)
    assert switched(simulator) == []


def test_a_drive_that_the_outputs_do_not_feed_proves_nothing(bench, loop, tmp_path):
    """Over ssh, so the job runs on the oldest Python."""
    target = loop() | {"power_loss": True, "destructible": True}
    with sshd(tmp_path / "sshd") as host:
        service, _ = bench({"host": host, "targets": {"t": target}}, {"averaging": 16})
        run = ended(service, start(service, loss_step()))
        service.close()
    (loss,) = losses(run)
    assert (run.state, run.verdict) == ("finished", "unusable")
    assert "still_powered" in [it.code for it in run.segments[-1].findings]
    assert loss.acknowledged and not any(loss.read_back.blocks.values())


def test_after_a_cancel_in_a_cut_the_supply_is_as_it_began(drive):
    service, simulator = drive(**CACHE)
    margin = {"supply": {"volts": {"3V3": "3.2V"}}}
    run = start(service, margin, loss_step(off="2s") | {"repeat": 5})
    wait_for(lambda: switched(simulator))
    service.cancel(run.id)
    assert (ended(service, run).state, switched(simulator)) == ("cancelled", ["down", "up"])
    assert service.stations.home.bench.instrument.outputs().set_v["3V3"] == 3.3
    assert ended(service, start(service, idle_step(condition="active"))).state == "finished"


@pytest.mark.parametrize(
    ("limit", "expected"),
    [("1.5W", ["down"]), ("12W", ["down", "up", "down"])],
    ids=["under the writes", "as it starts again"],
)
def test_after_a_trip_nothing_switches_on(drive, limit, expected):
    hungry = {"start": {"watts": 12, "ready": "1s"}}
    service, simulator = drive({"limits": {"power": limit}}, hungry)
    run = ended(
        service, start(service, loss_step(writing="1s") | {"repeat": 2}, check_wiring=False)
    )
    assert (run.state, "limit" in run.error) == ("failed", True)
    assert switched(simulator) == expected


def test_after_a_kill_in_a_cut_nothing_switches_on(rig, simulate):
    simulator = simulate(profile="honest-nvme")
    bench = rig.write("b.yaml", simulator.bench_file())
    sequence = rig.write("s.yaml", {"steps": [loss_step(off="50s")]})
    process = rig.start("run", sequence, "--bench", bench)
    wait_for(lambda: switched(simulator))
    children = descendants(process.pid)
    process.kill()
    process.wait()
    wait_for(lambda: not any(map(command_line, children)))
    assert rig.json("power", "--bench", bench)["on"] is False
    assert "outputs are off" in rig.refusal("run", sequence, "--bench", bench)
    assert switched(simulator) == ["down"]
    assert rig.json("power", "on", "--bench", bench)["on"] is True
    assert rig.json("drive", "--bench", bench)

"""rig setup, doctor, zero and power, as typed."""

import contextlib
import json
from pathlib import Path

import pytest

from tests.support.meters import connect, load_bench
from tests.support.transcripts import assert_replays

pytestmark = pytest.mark.instruments

SAVED_TRANSCRIPTS = sorted(Path(__file__).parents[1].glob("transcripts/*.jsonl"))


def qis_address(simulator):
    return simulator.url.split("/")[2]


def test_setup_asks_and_takes_a_3v3_drive_from_a_cold_module_to_a_reading(rig, simulate):
    simulator = simulate(meter="xlc", profile="enterprise-nvme")
    with connect(simulator.url) as module:  # as its last user left it
        module.set_output(False)
        module.set_mode("5V")
        module.set_voltage("12V", 14.4)
    result = rig("setup", "--qis", qis_address(simulator), "--json", answers="\n9\n3\ny\n")
    assert "1) USB::QTL1824-00-000" in result.stderr
    assert "Switch the outputs on at 12 V and 3.3 V?" in result.stderr
    power = json.loads(result.stdout)["segments"][0]["power"]
    assert power["mean_w"] == pytest.approx(5.5, rel=0.01)
    volts = [power["rails"][rail]["mean_v"] for rail in ("12V", "3V3")]
    assert volts == pytest.approx([12, 3.3], abs=0.02)
    bench = load_bench(rig.folder / "bench.yaml")
    assert (bench.meter.url, list(bench.rails)) == (simulator.url, ["12V", "3V3"])
    assert "exists" in rig.refusal("setup", "--qis", qis_address(simulator))


def test_setup_switches_nothing_on_unasked(rig, simulate):
    simulator = simulate(meter="scpi")
    with connect(simulator.url, {"5V": {"channel": 1}}) as supply:
        supply.set_output(False)
        options = "--meter", simulator.url, "--rails", "5V", "--target", "my disk #1/t.bin"
        assert "rig power on" in rig("setup", *options, answers="1\n\n").stderr
        assert supply.outputs().on is False
    bench = load_bench(rig.folder / "bench.yaml")
    assert bench.rails["5V"].channel == 1
    assert bench.targets["drive"].file == rig.folder / "my disk #1/t.bin"


def test_setup_puts_a_live_wrong_voltage_right_or_warns_of_it(rig, simulate):
    options = "--meter", simulate(meter="dp800", no_drive=True).url, "--rails", "3V3=1"
    said = rig("setup", *options, "--no-power-on").stderr
    assert "(3V3 at 5 V). Do not connect the drive" in said
    assert "rig power cycle --set 3V3=3.3" in said
    run = rig.json("setup", *options, "--power-on", "-o", "second.yaml")
    assert run["segments"][0]["power"]["rails"]["3V3"]["mean_v"] == pytest.approx(3.3, abs=0.01)


def test_setup_that_cannot_finish_writes_nothing(rig, simulate):
    simulator = simulate(meter="xlc")
    where = "--qis", qis_address(simulator)
    assert "--rails" in rig("setup", *where, status=2).stderr.splitlines()[-1]
    assert "it lists USB" in rig.refusal("setup", *where, "--module", "QTL9", "--rails", "5V")
    simulator.close()
    assert "QIS" in rig.refusal("setup", *where, "--no-start-qis")
    assert not (rig.folder / "bench.yaml").exists()


def test_doctor_names_each_fault_with_its_fix_and_changes_nothing(rig, simulate):
    simulator = simulate()
    healthy = rig.write("good.yaml", simulator.bench_file() | {"limits": {"power": "9W"}})
    diagnosis = rig.json("doctor", "--bench", healthy)
    assert (diagnosis["ok"], diagnosis["simulated"]) == (True, True)
    assert {c["verdict"] for c in diagnosis["checks"] if c["name"] in ("meter", "outputs")} == {
        "ok"
    }
    assert diagnosis["reading"]["samples"] == 250_000
    wrong = {"rails": ["3V3"], "targets": {"t": {"file": "gone/t.bin", "size": "1MiB"}}}
    printed = rig(
        "doctor", "--bench", rig.write("bad.yaml", simulator.bench_file() | wrong), status=1
    )
    faults = [line for line in printed.stdout.splitlines() if line.startswith("FAULT")]
    fixes = ["rig power --mode 3V3", "no power for 3V3", "Mount the drive"]
    assert [fix in fault for fix, fault in zip(fixes, faults, strict=True)] == [True] * 3
    orders = [command for command in simulator.truth().commands if not command.endswith("?")]
    assert not [order for order in orders if order.startswith(("run", "signal", "config output"))]
    assert rig.json("runs") == []
    simulator.close()
    assert "Cannot reach the meter" in rig("doctor", "--meter", simulator.url, status=1).stdout


@pytest.mark.parametrize(
    "simulator",
    [
        {"meter": "hd-plus", "averaging": 16},
        {"meter": "xlc", "averaging": 16},
        {"meter": "serial"},
        {"meter": "n6705"},
    ],
    ids=lambda simulator: simulator["meter"],
)
def test_a_transcript_replays(rig, simulator):
    rig(
        "doctor",
        "--bench",
        rig.write("b.yaml", {"simulator": simulator}),
        "--transcript",
        "t.jsonl",
    )
    assert_replays(rig.folder / "t.jsonl")


@pytest.mark.parametrize("path", SAVED_TRANSCRIPTS, ids=lambda path: path.stem)
def test_saved_transcripts_replay(path):
    assert_replays(path)


def test_a_replay_notices_other_numbers(tmp_path):
    text = SAVED_TRANSCRIPTS[0].read_text()
    (tmp_path / "t.jsonl").write_text(text.replace(" 12000 ", " 12001 ", 3))
    with pytest.raises(AssertionError, match="not the recorded sums"):
        assert_replays(tmp_path / "t.jsonl")


def test_zero_writes_its_offsets_and_keeps_the_rest_of_the_file(rig):
    text = "# my bench\nsimulator: {no_drive: true, zero_offset: 1mA}\nrails: [12V, 5v]  # both\n"
    bench = rig.write("b.yaml", text)
    for _ in range(2):  # the second replaces the first, and does not add to it
        rig("zero", "--bench", bench, "--seconds", "0.3", "--write")
    assert bench.read_text().startswith("# my bench\nsimulator: {no_drive: true")
    offsets_a = [rail.calibration.current_offset_a for rail in load_bench(bench).rails.values()]
    assert offsets_a == pytest.approx([-1e-3, -1e-3], abs=1e-5)
    run = rig.json("record", "--bench", bench, "--seconds", "0.3")
    assert run["segments"][0]["power"]["mean_w"] == pytest.approx(0, abs=2e-4)  # it was 17 mW
    loaded = rig.write("loaded.yaml", "simulator: {}\n")
    assert (
        "Unplug" in rig("zero", "--bench", loaded, "--seconds", "0.2", "--write", status=1).stdout
    )
    assert loaded.read_text() == "simulator: {}\n"


def test_cycles_patterns_checks_and_zeros_work_through_a_service(rig, simulate):
    simulator = simulate(no_drive=True)
    bench = rig.write("b.yaml", simulator.bench_file())
    with contextlib.closing(rig.serve("--bench", bench)) as http:
        where = "--url", http.url
        assert rig.json("power", "cycle", "--off-time", "50ms", *where)["on"] is True
        rig("power", "--pattern", "5V=1ms:-250mV:ramp,10ms:0", "--repeats", 2, *where)
        assert "5.6 V, outside" in rig.refusal("power", "--pattern", "5V=1ms:0.6V,2ms:0", *where)
        assert "End it at offset 0" in rig.refusal("power", "--pattern", "5V=1ms:0.1V", *where)
        assert rig.json("doctor", *where)["ok"]
        assert "5V" in rig.json("zero", "--seconds", "0.2", *where)["segments"][0]["zero"]
    commands = simulator.truth().commands
    assert "signal 5v pattern add 1000us -250 i" in commands
    assert "run pattern 2" in commands

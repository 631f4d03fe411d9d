"""The safety rules, judged by the commands that reach the module."""

import pytest

from rig.errors import BadInput, InstrumentError, Refused
from rig.models.power import Pattern, PowerChange
from rig.models.requests import MarkRequest, RecordingRequest
from tests.support.command import wait_for
from tests.support.meters import connect
from tests.support.runs import at_step, ended, idle_step, start

pytestmark = pytest.mark.instruments


def change(service, **fields):
    return service.change_power(PowerChange.model_validate(fields))


def orders(simulator, count=0):
    def sent():
        commands = simulator.truth().commands
        changes = [c for c in commands if c.startswith(("run", "sig", "config out"))]
        return [c for c in changes if not c.endswith(("?", "clear"))]

    wait_for(lambda: len(sent()) >= count)
    return sent()


def test_voltage_outside_the_range_is_refused_and_nothing_changes(bench):
    service, simulator = bench({"rails": {"5V": {"max": "5.25V"}}})
    for volts in ({"5V": "5.26V"}, {"5V": "4.4V"}, {"3V3": "3.3V"}, {"5V": "5V", "12V": "14V"}):
        with pytest.raises(BadInput) as raised:
            change(service, on=False, volts=volts)
        assert raised.value.field.startswith("volts.")
    assert change(service, volts={"5V": "5250mV"}).rails["5V"].set_v == 5.25
    assert orders(simulator, 1) == ["signal 5v voltage 5250"]


def test_a_3v3_drive_is_never_given_5v(bench):
    service, simulator = bench({"rails": ["3V3"]})
    with pytest.raises(Refused, match="outputs off"):
        change(service, mode="3V3")
    change(service, on=False)
    with pytest.raises(Refused, match="5V mode"):
        change(service, on=True)
    with pytest.raises(Refused, match="5V mode"):
        start(service, idle_step())
    assert change(service, mode="3V3", on=True).on
    with pytest.raises(BadInput, match="do not have 5V"):
        change(service, on=False, mode="5V")
    assert orders(simulator, 3) == ["run power down", "config output mode 3v3", "run power up"]


def test_a_voltage_that_another_program_left_keeps_the_outputs_off(bench):
    service, simulator = bench()
    with connect(simulator.url) as other:
        other.set_output(False)
        other.set_voltage("12V", 14.4)
    with pytest.raises(Refused, match=r"14\.4 V is outside"):
        change(service, on=True)
    assert change(service, on=True, volts={"12V": "12V"}).on


def test_a_voltage_that_cannot_be_read_is_set_before_power_up(bench):
    service, simulator = bench(refused_commands=r"voltage\?")
    change(service, on=False, volts={"5V": "4.8V"})
    change(service, on=True)
    expected = ["signal 12v voltage 12000", "signal 5v voltage 4800", "run power up"]
    assert orders(simulator, 5)[2:] == expected


def test_with_no_rails_named_nothing_is_switched_on(bench):
    service, _ = bench({"rails": []})
    assert change(service, on=False).on is False
    with pytest.raises(Refused, match="Add `rails`"):
        change(service, on=True)
    with pytest.raises(Refused, match="outputs are off"):
        start(service, idle_step())


def test_power_stays_on_while_a_sequence_runs(bench):
    service, simulator = bench()
    run = start(service, idle_step(duration="60s"))
    at_step(service, run, 0)
    for fields in ({"on": False}, {"volts": {"5V": "4.9V"}}):
        with pytest.raises(Refused, match=run.id):
            change(service, **fields)
    assert change(service).on
    service.close()
    assert service.runs.get(run.id).state == "interrupted"
    assert orders(simulator) == []


def test_power_stays_on_under_a_mounted_target(bench, tmp_path):
    (tmp_path / "t.bin").write_bytes(bytes(4096))
    service, _ = bench({"targets": {"t": {"file": tmp_path / "t.bin"}}})
    with pytest.raises(Refused, match="Unmount"):
        change(service, on=False)


def test_a_recording_shows_a_power_cut(bench):
    service, _ = bench()
    run = service.recordings.start(RecordingRequest(duration="2s"))
    service.recordings.mark(run.id, MarkRequest(name="on"))
    change(service, on=False)
    service.recordings.mark(run.id, MarkRequest(name="off"))
    off = ended(service, run).segments[-1]
    assert off.power.mean_w == pytest.approx(0, abs=0.02)
    assert any("outputs were on" in warning for warning in off.warnings)


def recorded_volts(service, rail, **fields):
    """A rail's figures while a change is made."""
    run = service.recordings.start(RecordingRequest())
    wait_for(lambda: service.runs.get(run.id).samples)
    change(service, **fields)
    service.recordings.mark(run.id, MarkRequest(name="after"))
    samples = service.runs.get(run.id).samples
    wait_for(lambda: service.runs.get(run.id).samples > samples + 50_000)
    return service.recordings.stop(run.id).segments[0].power.rails[rail]


def points(*pairs):
    return [{"at": at, "offset": offset} for at, offset in pairs]


def test_a_stale_pattern_is_cleared_before_power_up_could_start_it(bench):
    service, simulator = bench(profile="enterprise-nvme")
    with connect(simulator.url) as other:
        other.set_output(False)
        surge = {"rails": {"3V3": points(("1ms", "1.7V"), ("50ms", 0))}}
        other.start_pattern(Pattern.model_validate(surge))
    assert 3.29 < recorded_volts(service, "3V3", on=True).max_v < 3.33


def test_power_stays_off_if_patterns_cannot_be_cleared(bench):
    service, simulator = bench(refused_commands="pattern clear")
    with pytest.raises(InstrumentError, match="pat clear"):
        change(service, cycle="10ms")
    change(service, on=False)
    with pytest.raises(InstrumentError, match="pat clear"):
        change(service, on=True)
    assert orders(simulator, 1) == ["run power down"]


def test_a_pattern_moves_the_rail_and_is_gone_afterwards(bench):
    service, simulator = bench()
    pattern = {"rails": {"5V": points(("0s", "-400mV"), ("20ms", "250mV"), ("40ms", 0))}}
    rail = recorded_volts(service, "5V", pattern=pattern | {"repeats": 2})
    assert (rail.min_v, rail.max_v) == pytest.approx((4.6, 5.25), abs=0.03)
    assert [c for c in simulator.truth().commands if "5v pattern" in c][-1].endswith("clear")


def test_a_patterns_offsets_are_checked_against_the_level_that_will_be_set(bench):
    service, simulator = bench()
    pattern = {"rails": {"5V": points(("1ms", "300mV"), ("2ms", 0))}}
    with pytest.raises(BadInput, match=r"5V to 5\.6 V") as raised:
        change(service, volts={"5V": "5.3V"}, pattern=pattern)
    assert raised.value.field == "pattern.rails.5V[0].offset"
    with pytest.raises(BadInput, match="no 3V3 rail"):
        change(service, pattern={"rails": {"3V3": points(("1ms", 0))}})
    assert change(service).rails["5V"].set_v == 5
    assert orders(simulator) == []


def test_a_cycle_is_off_for_its_time_and_is_refused_whole_if_it_could_not_end_on(bench):
    service, simulator = bench()
    assert change(service, cycle="300ms").on
    wait_for(lambda: simulator.truth().states[-2:] == ["off", "awake"])
    off = next(event for event in simulator.truth().events["state"] if event["state"] == "off")
    assert simulator.truth().events["ready"][0]["on_s"] - off["at_s"] >= 0.3
    service.stations.home.bench.instrument.set_voltage("5V", 5.9)
    with pytest.raises(Refused, match=r"5\.9 V is outside"):
        change(service, cycle="300ms")
    assert change(service).on


def test_a_low_rail_that_the_file_does_not_name_never_comes_up_at_5v(bench):
    service, _ = bench({"rails": ["12V"]})
    change(service, on=False)
    with pytest.raises(Refused, match="5 V on its low rail"):
        change(service, on=True)
    assert change(service, on=True, mode="3V3").rails["3V3"].set_v == 3.3


def test_a_scpi_output_left_at_5v_never_reaches_a_3v3_drive(bench):
    service, _ = bench({"rails": {"3V3": {"channel": 1}}}, meter="dp800")
    change(service, on=False)
    with pytest.raises(Refused, match="5 V is outside the 3V3"):
        change(service, on=True)
    assert change(service, on=True, volts={"3V3": "3.3V"}).on
    with pytest.raises(Refused, match="no voltage patterns"):
        change(service, pattern={"rails": {"3V3": points(("1ms", 0))}})


def test_a_voltage_that_did_not_take_is_an_error(bench):
    service, _ = bench(meter="scpi", ignored_commands="^VOLT [0-9]")
    with pytest.raises(InstrumentError, match="reads back as 5 V"):
        change(service, volts={"5V": "4.75V"})


def test_a_wrong_voltage_that_is_already_on_is_never_accepted(bench):
    service, _ = bench({"rails": {"3V3": {"channel": 1}}}, meter="dp800")
    assert "3V3 is set to 5 V" in change(service).warnings[0]
    with pytest.raises(Refused, match="setpoint is unsafe"):
        change(service, on=True)
    for begin in (
        lambda: start(service, idle_step()),
        lambda: service.recordings.start(RecordingRequest()),
    ):
        with pytest.raises(Refused, match="may be live"):
            begin()
    assert change(service, volts={"3V3": "3.3V"}).warnings == []

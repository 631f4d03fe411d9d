"""The safety rules, judged by the commands that reach the module."""

import contextlib

import pytest

from drivers.quarch.module import QuarchModule
from rig.errors import BadInput, Refused
from rig.models.bench import PowerChange
from rig.models.requests import RecordingRequest
from tests.support.command import wait_for
from tests.support.runs import at_step, ended, idle_step, start


def change(service, **fields):
    return service.change_power(PowerChange.model_validate(fields))


def orders(simulator, count=0):
    def sent():
        commands = simulator.truth().commands
        return [c for c in commands if c.startswith(("run", "sig", "config out")) and c[-1] != "?"]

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
    with contextlib.closing(QuarchModule(simulator.url)) as other:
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
    assert service.run(run.id).state == "interrupted"
    assert orders(simulator) == []


def test_power_stays_on_under_a_mounted_target(bench, tmp_path):
    (tmp_path / "t.bin").write_bytes(bytes(4096))
    service, _ = bench({"targets": {"t": {"file": tmp_path / "t.bin"}}})
    with pytest.raises(Refused, match="Unmount"):
        change(service, on=False)


def test_a_recording_shows_a_power_cut(bench):
    service, _ = bench()
    run = service.start_recording(RecordingRequest(duration="2s"))
    service.mark(run.id, "on")
    change(service, on=False)
    service.mark(run.id, "off")
    off = ended(service, run).segments[-1]
    assert off.power.mean_w == pytest.approx(0, abs=0.02)
    assert any("outputs were on" in warning for warning in off.warnings)

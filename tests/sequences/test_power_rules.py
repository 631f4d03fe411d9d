"""The safety rules for the outputs, on a supply in memory. test_power.py has them on the wire."""

import pytest

from drivers.drive.file import FileDrive
from rig.errors import BadInput, InstrumentError, Refused
from rig.models.bench import BenchConfig
from rig.models.power import PowerChange
from rig.protocols import Outputs
from sequences.bench.power import PowerControl


class Supply:
    """It is also a drive, so that one list has the order of everything."""

    def __init__(self, on=True, mode="5V", abilities=("switch", "mode", "voltage", "pattern")):
        self.on, self.mode, self.abilities = on, mode, abilities
        self.set_v, self.orders = {"12V": 12.0, "5V": 5.0}, []

    def outputs(self):
        return Outputs(on=self.on, mode=self.mode, set_v=self.set_v, abilities=self.abilities)

    def set_output(self, on):
        self.on = on
        self.orders.append("on" if on else "off")

    def set_mode(self, mode):
        self.mode, self.set_v = mode, {"12V": 12.0, mode: {"5V": 5.0, "3V3": 3.3}[mode]}
        self.orders.append(f"mode {mode}")

    def set_voltage(self, rail, volts):
        self.set_v[rail] = volts
        self.orders.append(f"{rail} at {volts:g}")

    def clear_patterns(self):
        self.orders.append("clear")

    def start_pattern(self, pattern):
        self.orders.append("pattern")

    def in_use(self):
        return None

    def detach(self):
        self.orders.append("detach")

    def attach(self):
        self.orders.append("attach")


def control(supply, rails=("5V",), drives=()):
    config = BenchConfig.model_validate({"simulator": {}, "rails": list(rails)})
    return PowerControl(config, supply, drives)


def change(supply, rails=("5V",), drives=(), **fields):
    control(supply, rails, drives).change(PowerChange.model_validate(fields))


def pattern(offset):
    return {"rails": {"5V": [{"at": 0, "offset": offset}, {"at": "1ms", "offset": 0}]}}


@pytest.mark.parametrize(
    ("supply", "rails", "fields", "message"),
    [
        ({}, ["5V"], {"on": False, "volts": {"5V": "5.6V"}}, "outside the 5V rail's range"),
        ({}, ["5V"], {"volts": {"5V": "4.4V"}}, "outside the 5V rail's range"),
        ({}, ["5V"], {"volts": {"5V": "5V", "12V": "14V"}}, "outside the 12V rail's range"),
        ({}, ["5V"], {"volts": {"3V3": "3.3V"}}, "no 3V3 rail"),
        ({}, ["5V"], {"pattern": pattern("1V")}, "would take 5V to 6 V"),
        ({"on": False}, ["5V"], {"pattern": pattern("0.1V")}, "needs the outputs on"),
        ({"on": False}, ["3V3"], {"on": True}, "in 5V mode"),
        ({"on": False}, ["12V"], {"on": True}, "would put 5 V on its low rail"),
        ({"on": False}, [], {"on": True}, "Add `rails`"),
        ({"on": False, "mode": None}, ["5V"], {"on": True}, "will not say its output mode"),
        ({}, ["3V3"], {"mode": "3V3"}, "only with the outputs off"),
        ({"on": False, "mode": "3V3"}, ["3V3"], {"mode": "5V"}, "do not have 5V"),
        ({"abilities": []}, ["5V"], {"on": False}, "cannot switch"),
    ],
)
def test_an_unsafe_change_is_refused_whole(supply, rails, fields, message):
    supply = Supply(**supply)
    with pytest.raises((Refused, BadInput), match=message):
        change(supply, rails, [supply], **fields)
    assert supply.orders == []


def test_a_voltage_that_another_program_left_stops_a_run_and_a_power_up():
    (supply := Supply()).set_v["5V"] = 6.0
    with pytest.raises(Refused, match="may be live"):
        control(supply).check_ready(needs_power=True)
    supply.on = False
    with pytest.raises(Refused, match="6 V is outside"):
        change(supply, on=True)
    change(supply, on=True, volts={"5V": "5V"})
    assert supply.orders == ["clear", "5V at 5", "on"]


def test_a_voltage_that_cannot_be_read_is_set_before_power_up():
    (supply := Supply(on=False)).set_v["5V"] = None
    change(supply, on=True)
    assert supply.orders == ["clear", "5V at 5", "on"]


def test_a_cycle_detaches_the_drive_first_and_changes_the_mode_while_off():
    supply = Supply()
    change(supply, ["3V3"], [supply], cycle="10ms", mode="3V3")
    assert supply.orders == ["clear", "detach", "off", "mode 3V3", "clear", "on", "attach"]


def test_a_pattern_is_not_left_in_the_supply():
    change(supply := Supply(), pattern=pattern("0.1V"))
    assert supply.orders == ["clear", "pattern", "clear"]


@pytest.mark.parametrize("fields", [{"on": False}, {"cycle": "1s"}])
def test_power_stays_on_under_a_mounted_target(tmp_path, fields):
    (tmp_path / "t.bin").write_bytes(bytes(4096))
    with pytest.raises(Refused, match="Unmount"):
        change(supply := Supply(), drives=[FileDrive(tmp_path / "t.bin", None, False)], **fields)
    assert supply.orders == []


@pytest.mark.parametrize(
    ("ignored", "fields", "message"),
    [
        ("set_output", {"on": False}, "still on"),
        ("set_voltage", {"volts": {"5V": "4.8V"}}, "reads back as 5 V"),
    ],
)
def test_a_command_that_the_supply_ignores_is_noticed(ignored, fields, message):
    setattr(supply := Supply(), ignored, lambda *_: None)
    with pytest.raises(InstrumentError, match=message):
        change(supply, **fields)


def test_a_run_never_switches_the_outputs_on():
    with pytest.raises(Refused, match="outputs are off"):
        control(supply := Supply(on=False)).check_ready(needs_power=True)
    assert supply.orders == []

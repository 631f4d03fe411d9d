"""What nvme-cli, hdparm and smartctl print, in the layouts of their versions."""

import json

import pytest

from drivers.drive import ata, nvme
from rig.errors import InstrumentError

_RESTING = {
    "max_power": 45,
    "entry_lat": 1500,
    "exit_lat": 9000,
    "idle_power": 30,
    "active_power": 0,
}
_LAYOUTS = {
    "1.x": {"flags": 3, "idle_scale": 64, "active_work_scale": 0},
    "2.3": {"flags": 3, "idle_scale": 1, "active_scale": 0},
    "2.6": {"max_power_scale": 1, "non-operational_state": 1, "idle_scale": 1, "active_scale": 0},
}


def states(features):
    return [(state.max_w, state.operational) for state in features.power_states]


@pytest.mark.parametrize("version", _LAYOUTS)
def test_each_layout_gives_the_same_power_state(version):
    entries = [_RESTING | _LAYOUTS[version]] * 3
    content = {"mn": "A\tB", "npss": 1, "apsta": 1, "oacs": "0x17", "fna": 5, "psds": entries}
    features = nvme.parse_features(
        "warning: old kernel\n" + json.dumps(content).replace("\\t", "\t")
    )
    assert [list(state.model_dump().values()) for state in features.power_states] == [
        [number, False, 0.0045, 0.003, None, 0.0015, 0.009, None, {}] for number in (0, 1)
    ]
    assert (features.erase_methods, features.erases_all_namespaces) == (["data", "crypto"], True)


@pytest.mark.parametrize("output", ["", "NVMe status: Invalid Field", '{"npss": 0}', '{"psds": [{'])
def test_an_unknown_layout_is_an_error_and_no_guess(output):
    with pytest.raises(InstrumentError):
        nvme.parse_features(output)


@pytest.mark.parametrize(("text", "value"), [("00000000", 0), ("0x00000022", 34), (" 0x000001", 1)])
def test_a_features_value(text, value):
    assert nvme.parse_feature_value(f"get-feature:0x02 (Power), Current value:{text}") == value


def test_smart_as_numbers_strings_or_objects():
    content = {"critical_warning": {"value": 2}, "temperature": 351, "data_units_written": "1,000"}
    smart = nvme.parse_smart(json.dumps(content | {"note": "none"}), warning_c=None)
    assert (smart.healthy, smart.hot, smart.temperature_c) == (True, True, 78)
    assert (smart.written_bytes, smart.media_errors) == (512_000_000, None)


def test_tools_that_exit_well_with_nothing_to_say_are_errors():
    with pytest.raises(InstrumentError, match="no features"):
        ata.parse_features("\n/dev/nvme0n1:\n")
    with pytest.raises(InstrumentError, match="Unknown USB bridge"):
        ata.parse_smart('{"smartctl": {"messages": [{"string": "Unknown USB bridge"}]}}')


def test_real_nvme_drives(samples):
    hynix, samsung, solidigm = (
        nvme.parse_features((samples / f"storage/nvme-idctrl-{name}.json").read_text())
        for name in ("hynix-apst", "mz1lb960", "solidigm")
    )
    assert (states(hynix)[::4], hynix.apst) == ([(6, True), (0.007, False)], True)
    assert (states(samsung), samsung.warning_c) == ([(8, True)], 80)
    assert states(solidigm) == [(25, True), (15, True), (10, True)]
    assert (solidigm.power_states[2].idle_w, solidigm.power_states[2].active_w) == (5.06, 10)
    table = nvme.parse_apst_table((samples / "storage/nvme-getfeature-apst.txt").read_text())
    assert table == {0: (3, 0.1), 1: (3, 0.1), 2: (3, 0.1), 3: (4, 24.5)}


@pytest.mark.parametrize(
    ("name", "saving"),
    [
        ("sandisk-devslp", (True, True, True)),
        ("intel-545s", (True, True, True)),  # its hdparm prints DevSleep as `unknown 78[8]`
        ("no-lpm-frozen", (False, False, False)),
    ],
)
def test_real_sata_drives(samples, name, saving):
    found = ata.parse_features((samples / f"storage/hdparm-{name}.txt").read_text())
    assert (found.hipm, found.dipm, found.devsleep) == saving
    assert (found.frozen, found.has_password, found.locked) == (True, False, False)
    assert (found.erase_methods, found.erase_s) == (["data", "enhanced"], 120)

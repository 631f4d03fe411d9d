"""What an NVMe drive declares, from nvme-cli's layouts and from the bytes of its logs."""

import json

import pytest

from drivers.drive import nvme, nvme_admin, nvme_power
from rig.errors import InstrumentError

RANKS = {"read_tput": 1, "read_lat": 2, "write_tput": 3, "write_lat": 4}
WORKING = {"max_power": 1500, "entry_lat": 0, "exit_lat": 60, "idle_power": 506} | RANKS
LAYOUTS = {
    "1.x": {"flags": 0, "idle_scale": 0x80, "active_work_scale": 0x82},
    "2.3": {"flags": 0, "idle_scale": 2, "active_power_work": 2, "active_scale": 2},
    "2.6": {
        "max_power_scale": 0,
        "non-operational_state": 0,
        "idle_scale": 2,
        "active_power_work": 2,
        "active_scale": 2,
    },
}


def identified(layout="2.6", **fields):
    state = WORKING | {"active_power": 1420} | LAYOUTS[layout]
    content = {"npss": 0, "apsta": 0, "oacs": 0, "fna": 0, "psds": [state]}
    return nvme.parse_features(json.dumps(content | fields))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_claims(layout):
    (state,) = identified(layout).power_states
    assert (state.max_w, state.idle_w, state.active_w, state.active_workload) == (15, 5.06, 14.2, 2)
    assert state.ranks == {
        "read_throughput": 1,
        "read_latency_mean": 2,
        "write_throughput": 3,
        "write_latency_mean": 4,
    }


@pytest.mark.parametrize(
    ("ctratt", "has_limit", "has_meter"),
    [(0xFFFFF, False, False), (0x100000, True, False), ("0x200000", False, True)],
)
def test_the_bits_for_a_power_limit_and_a_meter(ctratt, has_limit, has_meter):
    found = identified(ctratt=ctratt)
    assert (found.has_power_limit, found.own_meter is not None) == (has_limit, has_meter)


def test_the_atomic_size_counts_from_zero():
    assert [identified(awupf=it).atomic_sectors for it in (0, 7)] == [1, 8]


@pytest.mark.parametrize(
    ("field", "watts"),
    [
        ("e2040200", 12.5),
        ("32000100", 0.005),
        ("e20402ff", 12.5),
        ("e2040000", None),
        ("00" * 4, None),
    ],
)
def test_the_last_seconds_power_in_the_smart_log(field, watts):
    page = b"\xff" * 240 + bytes.fromhex(field) + b"\xff" * 268
    assert nvme_power.parse_interval_power(page) == watts


@pytest.mark.parametrize(
    ("head", "percent", "expected"),
    [
        ("00010100400000", 5, (5, False)),
        ("00010500400000", 12, (12, True)),
        ("00010100400000", 255, (None, False)),
        ("00", 0, (None, False)),  # some drives answer any log with zeros
    ],
)
def test_the_error_that_the_power_log_declares(head, percent, expected):
    page = bytes.fromhex(head).ljust(56, b"\0") + bytes([percent]) + bytes(7)
    meter = nvme_power.parse_power_log(page)
    assert (meter.error_percent, meter.is_estimate) == expected


def test_a_power_limit_is_coded_in_hundredths_of_a_watt():
    assert [nvme_power.limit_word(it) for it in (9.5, 0.29, 655)] == [0x203B6, 0x2001D, 0x2FFDC]


class Controller:
    def __init__(self, status):
        self.status, self.commands = status, []

    def python_command(self, module):
        return []

    def start(self, command, folder, tethered):
        self.commands.append([int(word, 0) for word in command[1:4]])
        return json.dumps({"status": self.status, "data": "ab" * self.commands[-1][2]})

    def exit_status(self, program):
        return 0

    def finish(self, program):
        return program


def test_a_log_is_asked_for_by_its_words_and_leaves_events_pending():
    assert nvme_admin.log_page(drive := Controller(0), "node", 0x25, 64) == b"\xab" * 64
    assert drive.commands == [[0x02, 0x000F_8025, 64]]


def test_a_meter_whose_log_is_refused_declares_no_error():
    with pytest.raises(InstrumentError, match="status 0x109"):
        nvme_admin.log_page(Controller(0x4109), "node", 0x25, 64)
    assert nvme_power.own_meter(Controller(0x4109), "node").error_percent is None


def test_real_drives(samples):
    hynix, solidigm = (
        nvme.parse_features((samples / f"storage/nvme-idctrl-{name}.json").read_text())
        for name in ("hynix-apst", "solidigm")
    )
    assert [it.active_workload for it in solidigm.power_states] == [2, 2, 2]
    assert [set(it.ranks.values()) for it in hynix.power_states[:3]] == [{0}, {1}, {2}]
    assert not any(it.own_meter or it.has_power_limit for it in (hynix, solidigm))

"""The erase command, bit by bit against the NVMe specification's Format NVM."""

import json

import pytest

from drivers.drive import nvme_format
from drivers.drive.tools import last_line
from rig.errors import InstrumentError
from rig.tool_versions import shortcoming, version_in


class Controller:
    def __init__(self, flbas, dps, forgets=False):
        self.flbas, self.dps, self.forgets, self.formats = flbas, dps, forgets, []

    def python_command(self, module):
        return []

    def start(self, command, folder, tethered):
        opcode, cdw10, size, timeout_ms = (int(word, 0) for word in command[1:])
        data = bytearray(size)
        if opcode == 0x80:
            self.formats.append((cdw10, timeout_ms, tethered))
            self.dps *= not self.forgets
        else:
            data[26], data[29] = self.flbas, self.dps
        return json.dumps({"status": 0, "data": data.hex()})

    def exit_status(self, program):
        return 0

    def finish(self, program):
        return program


@pytest.mark.parametrize(
    ("flbas", "dps", "method", "cdw10"),
    [
        (0x00, 0x0, "data", 0b00_001_0_000_0_0000),
        (0x13, 0xA, "crypto", 0b00_010_1_010_1_0011),
        (0x45, 0x1, "data", 0b10_001_0_001_0_0101),
    ],
)
def test_it_asks_for_the_format_that_the_drive_has_and_allows_hours(flbas, dps, method, cdw10):
    nvme_format.erase(drive := Controller(flbas, dps), "node", method, lambda: None)
    assert drive.formats == [(cdw10, 4 * 3600 * 1000, False)]


def test_a_drive_that_changes_its_format_anyway_fails_the_step():
    with pytest.raises(InstrumentError, match=r"pi=1.* to .*pi=0"):
        nvme_format.erase(Controller(1, 1, forgets=True), "node", "data", lambda: None)


def test_a_tools_cause_is_quoted_and_not_its_usage():
    assert (
        last_line("/dev/x: bad path\nUsage: nvme id-ctrl <device>\n  [--raw]") == "/dev/x: bad path"
    )


@pytest.mark.parametrize(
    ("program", "printed", "will_do"),
    [
        ("blkdiscard", "blkdiscard from util-linux 2.34", False),
        ("blkdiscard", "blkdiscard from util-linux 2.36.1", True),
        ("smartctl", "smartctl 6.6 2017-11-05 r4594", False),
        ("fio", "3.9", False),
        ("nvme", "nvme version 1.16", True),
    ],
)
def test_a_tool_is_held_to_its_oldest_version(program, printed, will_do):
    assert (shortcoming(program, version_in(printed)) is None) == will_do

"""An NVMe drive on the simulated host: APST, ASPM and nvme-cli."""

import errno
import json

from drivers.sim import nvme_pages
from drivers.sim.drive import SimulatedDrive
from drivers.sim.kernel import Kernel, Outcome, among, bracketed
from drivers.sim.options import Options
from drivers.sim.truth import TruthLog

_PORT = "/sys/devices/pci0000:00/0000:00:1d.0"
_PCI = f"{_PORT}/0000:01:00.0"
_SUBSTATES = frozenset({"l1_1_aspm", "l1_1_pcipm", "l1_2_aspm", "l1_2_pcipm"})
_ASPM_POLICIES = {
    "default": frozenset({"l1_aspm"}),  # as this firmware left it
    "performance": frozenset(),
    "powersave": frozenset({"l1_aspm"}),
    "powersupersave": _SUBSTATES | {"l1_aspm"},
}
_KELVIN = 273
_GET_LOG, _FORMAT = 0x02, 0x80


class NvmeKernel(Kernel):
    device = f"{_PCI}/nvme/nvme0/nvme0n1"
    remove_file, rescan_file = f"{_PCI}/remove", f"{_PORT}/rescan"

    def __init__(self, drive: SimulatedDrive, options: Options, truth: TruthLog) -> None:
        super().__init__(drive, options, truth)
        savings = drive.profile.savings
        self._links = ["l1_aspm"] if "l1" in savings else []
        if "l1.2" in savings:
            self._links += sorted(_SUBSTATES)
        self._resting = nvme_pages.resting_states(drive.profile)
        self._limit_word = 0
        self._aspm_policy = "default"
        self._flbas, self._dps = 0, 0
        self.started()
        self._policies = _ASPM_POLICIES
        self._apply_link_states()

    def started(self) -> None:
        # Linux turned ASPM off as the drive left, and now takes that for the firmware's wish.
        self._policies = _ASPM_POLICIES | {"default": frozenset()}
        self._latency_us, self._disabled = "100000", frozenset[str]()
        self._apply_link_states()

    def own_files(self) -> dict[str, object]:
        files: dict[str, object] = {
            f"{self.block}/device/model": self.drive.profile.model,
            f"{self.block}/device/firmware_rev": "SIM1",
            f"{self.block}/device/serial": "SIMNVME0001",
            f"{self.block}/stat": " ".join(["0"] * 17),
            "/proc/interrupts": f" 24: {self.drive.requests} 0 PCI-MSI 524288-edge nvme0q0",
            "/sys/module/pcie_aspm/parameters/policy": bracketed(
                tuple(_ASPM_POLICIES), self._aspm_policy
            ),
        }
        for when in ("current", "max"):
            files |= {f"{_PCI}/{when}_link_speed": "16.0 GT/s PCIe", f"{_PCI}/{when}_link_width": 4}
        if self._resting:
            files[f"{_PCI}/nvme/nvme0/power/pm_qos_latency_tolerance_us"] = self._latency_us
        return files | {f"{_PCI}/link/{name}": int(self._is_on(name)) for name in self._links}

    def set(self, name: str, text: str) -> None:
        if name == "policy":
            self._aspm_policy = among(tuple(_ASPM_POLICIES), text)
        elif name.startswith("pm_qos"):
            self._latency_us = text
        elif name not in self._links:
            raise OSError(errno.EACCES, "")
        elif among(("0", "1"), text) == "1":
            self._disabled -= {name, "l1_aspm"}
        else:
            self._disabled |= _SUBSTATES | {name} if name == "l1_aspm" else {name}
        self._apply_link_states()

    def run_own(self, command: list[str]) -> Outcome:
        if command[0] == "drivers.host.nvme_job":
            return self._admin_command(*(int(word, 0) for word in command[2:]))
        options = dict(word[2:].partition("=")[::2] for word in command if word.startswith("--"))
        drive, verb = self.drive, (command[1], options.get("feature-id"))
        if command[1] == "id-ctrl":
            return 0, 0, json.dumps(nvme_pages.identity(drive.profile))
        if command[1] == "smart-log":
            return 0, 0, json.dumps(self._smart())
        working, value = len(drive.profile.power_states), int(options.get("value", 0))
        timers_s = [state.after_s for state in self._resting]
        if verb == ("get-feature", "2"):
            held_s = drive.held_timer_s
            state = drive.power_state if held_s is None else working + timers_s.index(held_s)
            return 0, 0, f"get-feature:0x02 (Power Management), Current value:{state:08x}"
        if verb == ("set-feature", "2") and value < working + len(timers_s):
            drive.power_state = value if value < working else drive.power_state
            drive.hold(None if value < working else timers_s[value - working])
            return 0, 0, ""
        if verb == ("get-feature", "35") and drive.profile.has_power_limit:
            word = self._limit_word if drive.limit_w else 0
            return 0, 0, f"get-feature:0x23 (Unknown), Current value:{word:#010x}"
        if verb == ("set-feature", "35") and drive.profile.has_power_limit:
            self._limit_word, drive.limit_w = value, (value & 0xFFFF) * (0, 1e-4, 0.01)[value >> 16]
            return 0, 0, ""
        if verb == ("get-feature", "12") and self._resting:
            return 0, 0, self._apst_table()
        return 0, 1, "NVMe status: Invalid Field in Command(0x4002)\n"

    def _admin_command(self, opcode: int, cdw10: int, data_bytes: int, timeout_ms: int) -> Outcome:
        data, duration_s = bytearray(data_bytes), 0.0
        if opcode == _GET_LOG:
            page = nvme_pages.log_page(self.drive.profile, cdw10 & 0xFF, self.drive.last_second_w)
            answer = {"status": 0 if page else 0x109, "data": (page or b"")[:data_bytes].hex()}
            return 0, 0, json.dumps(answer)
        if opcode == _FORMAT:
            self._flbas, self._dps = cdw10 & 0x1F | (cdw10 >> 12 & 3) << 5, cdw10 >> 5 & 0xF
            duration_s = self.clear()[0] if cdw10 >> 9 & 7 else 0
        else:
            data[26], data[29] = self._flbas, self._dps
            data[128:384] = bytes([0, 0, 9, 0, *[8, 0, 12, 0] * 63])  # 512 + 0 bytes, or 4096 + 8
        return duration_s, 0, json.dumps({"status": 0, "data": data.hex()})

    def _is_on(self, link: str) -> bool:
        return link in self._policies[self._aspm_policy] - self._disabled

    def _apply_link_states(self) -> None:
        is_allowed = {
            "apst": self._latency_us != "0",
            "l1": self._is_on("l1_aspm"),
            "l1.2": self._is_on("l1_2_aspm") and self.is_laptop,  # a desktop lacks CLKREQ#
        }
        self.drive.allow({saving for saving, is_so in is_allowed.items() if is_so})

    def _smart(self) -> dict[str, object]:
        drive = self.drive
        return {
            "critical_warning": 8 if drive.broken else 0,
            "temperature": round(drive.celsius) + _KELVIN,
            "percent_used": drive.used_percent,
            "data_units_written": str(-(-drive.written_bytes // 512_000)),
            "power_cycles": str(drive.power_ups + 1),
            "media_errors": "0",
            "thm_temp1_trans_count": drive.throttlings,
        }

    def _apst_table(self) -> str:
        working, data, before_s = len(self.drive.profile.power_states), b"", 0.0
        for number, state in enumerate(self._resting):
            entry = round((state.after_s - before_s) * 1000) << 8 | working + number << 3
            data += entry.to_bytes(8, "little") * (1 if number else working)
            before_s = state.after_s
        rows = (
            f"{at:04x}: {data.ljust(256, bytes(1))[at : at + 16].hex(' ')}"
            for at in range(0, 256, 16)
        )
        head = "get-feature:0x0c (Autonomous Power State Transition), Current value:"
        return "\n".join([f"{head}0x{self._latency_us != '0':08x}", *rows])

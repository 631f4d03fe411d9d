"""A SATA drive on the simulated host: its link policy, hdparm and smartctl."""

import json

from drivers.sim.kernel import Kernel, Outcome, among

_PORT = "/sys/class/scsi_host/host0"
_SAVINGS = {
    "max_performance": set(),
    "medium_power": {"partial"},
    "med_power_with_dipm": {"partial", "slumber"},
    "min_power_with_partial": {"partial", "slumber", "devsleep"},
    "min_power": {"partial", "slumber", "devsleep"},
}
_FEATURES = {
    "partial": "Host-initiated interface power management",
    "slumber": "Device-initiated interface power management",
    "devsleep": "Device Sleep (DEVSLP)",
}
_REFUSED: Outcome = 0, 0, "SG_IO: bad/missing sense data, sb[]:  70 00 05 00\n"


class SataKernel(Kernel):
    device = "/sys/devices/pci0000:00/0000:00:17.0/ata1/host0/target0:0:0/0:0:0:0/block/sda"
    remove_file, rescan_file = "/sys/block/sda/device/delete", f"{_PORT}/scan"
    _policy = "max_performance"
    _frozen, _locked = True, False  # firmware freezes a drive as the computer starts
    _password: str | None = None

    def own_files(self) -> dict[str, object]:
        return {
            f"{self.block}/device/model": self.drive.profile.model[:16],
            f"{self.block}/device/rev": "SIM1",
            f"{self.block}/device/vpd_pg89": self._ata_information(),
            f"{self.block}/device/vpd_pg80": "\0\x80\0\x14SIMSATA0001".ljust(23),
            f"{self.block}/device/iorequest_cnt": hex(self.drive.requests),
            "/sys/class/ata_link/link1/sata_spd": "6.0 Gbps",
            f"{_PORT}/link_power_management_policy": self._policy,
            f"{_PORT}/ahci_host_cap2": "3c",  # but only a laptop's port has the DevSleep signal
        }

    def set(self, name: str, text: str) -> None:
        self._policy = among(tuple(_SAVINGS), text)
        self.drive.allow(_SAVINGS[text] if self.is_laptop else _SAVINGS[text] & {"partial"})

    def started(self) -> None:
        self._frozen, self._locked = False, self._password is not None

    def run_own(self, command: list[str]) -> Outcome:
        if command[0] == "smartctl":
            return 0, 0, json.dumps(self._smart())
        if command[:2] == ["hdparm", "-I"]:
            return 0, 0, self._identity()
        action, password = command[-3].removeprefix("--security-"), command[-2]
        if self._frozen or self._password != (None if action == "set-pass" else password):
            return _REFUSED
        if action == "disable" and self._locked:
            return _REFUSED
        self._locked = False
        self._password = password if action in ("set-pass", "unlock") else None
        return self.clear() if action.startswith("erase") else (0, 0, "")

    def _ata_information(self) -> str:
        """IDENTIFY starts at byte 60, and each of its words holds two letters, the second first."""
        text = f"{'':46}{'SIM1':8}{self.drive.profile.model:40.40}".ljust(512)
        return "\0" * 60 + "".join(text[at ^ 1] for at in range(len(text)))

    def _identity(self) -> str:
        savings = self.drive.profile.savings
        sleeps = self.is_laptop and "devsleep" in _SAVINGS[self._policy]
        states = {
            "enabled": self._password is not None,
            "locked": self._locked,
            "frozen": self._frozen,
        }
        lines = [
            *(
                "ATA device, with non-removable media",
                f"\tModel Number:       {self.drive.profile.model:40}",
                "\tFirmware Revision:  SIM1    ",
                "Commands/features:",
                "\tEnabled\tSupported:",
            ),
            *(
                f"\t   {'*' if saving != 'devsleep' or sleeps else ' '}\t{line}"
                for saving, line in _FEATURES.items()
                if saving in savings
            ),
            *("Security: ", "\t\tsupported"),
            *(f"\t{'' if is_so else 'not'}\t{word}" for word, is_so in states.items()),
            "\t\tsupported: enhanced erase",
            "\t2min for SECURITY ERASE UNIT. 2min for ENHANCED SECURITY ERASE UNIT.",
        ]
        return "\n".join(lines) + "\n"

    def _smart(self) -> dict[str, object]:
        drive = self.drive
        rows = [
            (12, "Power_Cycle_Count", drive.power_ups + 1),
            (187, "Reported_Uncorrect", 0),
            (241, "Total_LBAs_Written", drive.written_bytes // 512),
        ]
        table = [{"id": number, "name": name, "raw": {"value": raw}} for number, name, raw in rows]
        return {
            "smart_status": {"passed": not drive.broken},
            "ata_smart_attributes": {"table": table},
            "temperature": {"current": round(drive.celsius)},
        }

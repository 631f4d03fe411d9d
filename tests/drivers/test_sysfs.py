"""Folders laid out like sysfs, for what the emulated drives lack."""

import errno

import pytest

from drivers.drive.control import LinuxControl
from drivers.drive.disk import Disk
from drivers.drive.notes import Notes
from drivers.host.machine import Machine
from rig.errors import Unsupported

PCI = "sys/devices/pci0000:00/0000:00:01.1/0000:01:00.0"
APST = f"{PCI}/nvme/nvme0/power/pm_qos_latency_tolerance_us"
PORT = "sys/class/scsi_host/host2"
POLICY = f"{PORT}/link_power_management_policy"
DISKS = {
    "nvme0n1": f"{PCI}/nvme/nvme0/nvme0n1",
    "sdb": "sys/devices/pci0000:00/0000:00:17.0/ata3/host2/target2:0:0/2:0:0:0/block/sdb",
}


class NoTools(Machine):
    """So that no command can reach a drive of this computer."""

    def find_program(self, name):
        return None


def lay_out(root, name, files):
    files = files | {f"{DISKS[name]}/size": "2000", f"{DISKS[name]}/serial": "S1"}
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text if isinstance(text, bytes) else f"{text}\n".encode())
    (root / "sys/block").mkdir()
    (root / "sys/block" / name).symlink_to(root / DISKS[name])
    host = NoTools(root)
    control = LinuxControl(lambda: Disk(host, name), Notes("S1", host), simulated=False)
    control.survey()
    return control


def config_space(link_control):
    space = bytearray(256)
    space[0x34], space[0x40:0x42], space[0x70:0x72] = 0x40, (0x01, 0x70), (0x10, 0)
    space[0x0A:0x0E], space[0x80] = b"\r\n\r\n", link_control
    return bytes(space)


@pytest.mark.parametrize(
    ("name", "files", "condition", "reason"),
    [
        ("sdb", {}, "active", "no link policy"),
        ("sdb", {POLICY: "keep_firmware_settings"}, "slumber", "cannot go back"),
        (
            "sdb",
            {POLICY: "x", f"{PORT}/link_power_management_supported": 0},
            "partial",
            "this port",
        ),
        ("sdb", {POLICY: "x", f"{PORT}/ahci_host_cap2": "c"}, "devsleep", "no DevSleep signal"),
        ("sdb", {POLICY: "x"}, "apst", "SATA drives have no such"),
        ("nvme0n1", {}, "apst", "no APST"),
        ("nvme0n1", {APST: 0}, "apst-l1", "no ASPM L1"),
        ("nvme0n1", {APST: 0, f"{PCI}/link/l1_aspm": 0}, "apst-l1.2", "no L1.2"),
        ("nvme0n1", {APST: 0, f"{PCI}/config": config_space(0x42)}, "active", "keeps ASPM on"),
    ],
)
def test_what_a_platform_lacks_is_unsupported(tmp_path, name, files, condition, reason):
    with (
        pytest.raises(Unsupported, match=reason),
        lay_out(tmp_path, name, files).applied(condition),
    ):
        pass


def test_active_idle_needs_no_control_of_a_link_that_saves_nothing(tmp_path):
    control = lay_out(tmp_path, "nvme0n1", {APST: 0, f"{PCI}/config": config_space(0x40)})
    with control.applied("active") as settings:
        assert settings.values == {"apst_latency_us": "0"}


@pytest.mark.parametrize(("capabilities", "allowed"), [("3c", True), ("4", False)])
def test_without_hdparm_only_the_controller_can_rule_devsleep_out(tmp_path, capabilities, allowed):
    control = lay_out(tmp_path, "sdb", {POLICY: "x", f"{PORT}/ahci_host_cap2": capabilities})
    assert "Install hdparm" in control.survey_problem
    assert control.check_condition("slumber").allows_devsleep == allowed


def test_a_multipath_nvme_drive_on_a_narrow_link(tmp_path):
    pci = tmp_path / "sys/devices/pci0000:00/0000:00:01.1/0000:01:00.0"
    subsystem = tmp_path / "sys/devices/virtual/nvme-subsystem/nvme-subsys0"
    files = {
        pci / "current_link_speed": "8.0 GT/s PCIe",
        pci / "max_link_speed": "16.0 GT/s PCIe",
        pci / "current_link_width": "2",
        pci / "max_link_width": "4",
        pci / "numa_node": "1",
        pci / "nvme/nvme0/state": "live",
        subsystem / "serial": "S4EV0001   ",
        subsystem / "nvme0n1/size": "2000",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    (subsystem / "nvme0").symlink_to(pci / "nvme/nvme0")
    (subsystem / "nvme0n1/device").symlink_to(subsystem)
    (tmp_path / "sys/block").mkdir()
    (tmp_path / "sys/block/nvme0n1").symlink_to(subsystem / "nvme0n1")
    disk = Disk(Machine(tmp_path), "nvme0n1")
    identity = disk.identity(simulated=False)
    assert (identity.serial, identity.capacity_bytes, identity.numa_node) == (
        "S4EV0001",
        1_024_000,
        1,
    )
    assert list(disk.link().model_dump().values()) == ["8.0 GT/s", "16.0 GT/s", 2, 4]


def test_a_link_policy_that_linux_does_not_support_is_not_blamed_on_the_firmware(
    tmp_path, monkeypatch
):
    def refuse(self, path, text):
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    control = lay_out(tmp_path, "sdb", {POLICY: "max_performance"})
    monkeypatch.setattr(NoTools, "write_text", refuse)
    with pytest.raises(Unsupported, match="Linux lists this drive"), control.applied("partial"):
        pass


def test_a_sata_identity_reads_the_ata_page_once(tmp_path, monkeypatch):
    page = bytes(106) + b"VR0TB4Q6" + b"aSsmnu gSS D68 0VE OT1 B".ljust(40)
    control = lay_out(tmp_path, "sdb", {f"{DISKS['sdb']}/device/vpd_pg89": page})
    paths = []

    def read_text(host, path, *limit):
        paths.append(path)
        return Machine.read_text(host, path, *limit)

    monkeypatch.setattr(NoTools, "read_text", read_text)
    identity = control.identity()
    assert (identity.model, identity.firmware) == ("Samsung SSD 860 EVO 1TB", "RVT04B6Q")
    assert paths.count("/sys/block/sdb/device/vpd_pg89") == 1

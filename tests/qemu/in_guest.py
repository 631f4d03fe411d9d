"""Checks that destroy drives. test_real_kernel.py runs them, only in its virtual machine."""

import hashlib
import json
import os
import struct
import subprocess
import time
from pathlib import Path

import pytest

from drivers.drive import nvme_admin, nvme_power
from drivers.drive.block import BlockDrive
from drivers.engines.fio import FioEngine
from drivers.engines.integrity import TaggedWriter
from drivers.engines.probe import DirectProber
from drivers.host.computer import Computer
from drivers.host.machine import Machine
from rig.errors import InstrumentError, Refused, Unsupported
from rig.models.actions import Workload
from rig.protocols import TaggedWrites
from rig.tool_versions import shortcoming

_NVME_SERIAL = Path("/sys/class/nvme/nvme0/serial")
if not (os.environ.get("RIG_TEST_GUEST") and _NVME_SERIAL.read_text().strip() == "TESTNVME"):
    pytest.skip("runs only in the virtual machine", allow_module_level=True)

NVME = "/dev/nvme0n1"


def sh(command):
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout


def sata(number=1):
    """Its name of the moment, found without the code under test."""
    pages = Path("/sys/block").glob("sd*/device/vpd_pg80")
    return next(f"/dev/{p.parts[3]}" for p in pages if b"TESTSATA%d" % number in p.read_bytes())


def drive(path, serial, destructible=True, power_cycle=False):
    return BlockDrive(Machine(), Path(path), serial, destructible, power_cycle)


def surveyed(path, serial):
    (disk := drive(path, serial)).control.survey()
    return disk


def go_on():
    """A checkpoint that never stops anything."""


def digest(path):
    with Path(path).open("rb") as device:
        return hashlib.sha256(device.read(1 << 20)).digest()


def partition(path):
    """One partition of 64 MiB."""
    with Path(path).open("r+b") as device:
        entry = struct.pack("<B3xB3xII", 0, 0x83, 2048, 131_072)
        device.write(bytes(446) + entry + bytes(48) + b"\x55\xaa")
    sh(f"blockdev --rereadpt {path}")


def test_identities_come_from_the_kernel():
    nvme, second = (surveyed(path, "TESTNVME").identity() for path in (NVME, "/dev/nvme0n2"))
    assert (nvme.kind, nvme.model, nvme.capacity_bytes) == ("nvme", "QEMU NVMe Ctrl", 256 << 20)
    assert (nvme.sector_bytes, second.sector_bytes, second.capacity_bytes) == (512, 4096, 256 << 20)
    assert (nvme.link.speed, nvme.link.width) == ("2.5 GT/s", 1)
    disk = surveyed(sata(), "TESTSATA1")
    assert (disk.identity().kind, disk.identity().model) == ("sata", "QEMU HARDDISK")
    for named in (drive(sata(2), "TESTSATA2"), surveyed(sata(2), "TESTSATA2")):
        found, folder = named.identity(), Path(f"/sys/block/{sata(2)[5:]}/device")
        assert (found.model, found.firmware) == ("Samsung SSD 860 EVO 1TB", "RVT04B6Q")
        short = [(folder / name).read_text().strip() for name in ("model", "rev")]
        assert [found.cut_short().model, found.cut_short().firmware] == short
    assert "runs at 1.5 Gbps, below 6.0 Gbps" in disk.findings(Path("/run"))[0].text


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/dev/nvme0", "not a block device"),
        ("/dev/ng0n1", "not a block device"),
        (None, "TESTSATA1"),
    ],
)
def test_a_controller_node_or_another_drive_is_refused(path, expected):
    with pytest.raises(Refused, match=expected):
        drive(path or sata(), "TESTNVME").io_target(writes=True)


@pytest.mark.parametrize(
    ("use", "release", "expected"),
    [
        ("mkfs.ext4 -qF {0} && mount {0} /mnt", "umount /mnt", "nvme0n1p1 is mounted at /mnt"),
        ("mkswap {0} && swapon {0}", "swapoff {0}", "as swap"),
        (
            "echo 0 2048 linear {0} 0 | dmsetup --noudevsync create lv",
            "dmsetup --noudevsync remove lv",
            "held by dm-0",
        ),
        ("mdadm --build /dev/md0 -l1 -n2 {0} missing", "mdadm --stop /dev/md0", "held by md0"),
        ("losetup /dev/loop0 {0}", "losetup -d /dev/loop0", "behind /dev/loop0"),
    ],
    ids=["mounted", "swap", "device-mapper", "md", "loop"],
)
def test_a_drive_with_a_partition_in_use_is_refused_by_any_name(tmp_path, use, release, expected):
    partition(NVME)
    (tmp_path / "link").symlink_to(NVME)
    os.mknod(tmp_path / "node", 0o60600, Path(NVME).stat().st_rdev)
    sh(use.format(f"{NVME}p1"))
    try:
        for name in (NVME, tmp_path / "link", tmp_path / "node"):
            with pytest.raises(Refused, match=expected), drive(name, "TESTNVME").claimed(True):
                pass
        # The other namespace is free to write, but shares the drive's power.
        sibling = drive("/dev/nvme0n2", "TESTNVME", power_cycle=True)
        assert sibling.io_target(writes=True).sector_bytes == 4096
        assert expected in sibling.in_use()
    finally:
        sh(release.format(f"{NVME}p1"))
    assert drive(tmp_path / "link", "TESTNVME").io_target(writes=True).kind == "block"
    with pytest.raises(Refused, match="a partition of /dev/nvme0n1"):
        drive(f"{NVME}p1", "TESTNVME").io_target(writes=True)


def test_a_mount_that_only_another_namespace_sees_is_refused():
    sh(f"mkfs.ext4 -qF {sata(2)}")
    command = f"mount {sata(2)} /mnt && echo mounted && read _"
    with subprocess.Popen(
        ["unshare", "--mount", "--propagation", "unchanged", "sh", "-c", command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as other:
        assert other.stdout.readline() == b"mounted\n"
        with pytest.raises(Refused, match="busy"):
            drive(sata(2), "TESTSATA2").io_target(writes=True)


def test_fio_writes_only_the_claimed_drive_which_nothing_can_mount_meanwhile(tmp_path):
    sh(f"mkfs.ext4 -qF {sata()}")
    (link := tmp_path / "link").symlink_to(sata())
    scheduler = Path(f"/sys/block/{Path(sata()).name}/queue/scheduler")
    before = digest(sata()), digest(sata(2)), scheduler.read_text()
    job = {"pattern": "sequential", "block_size": "128k", "read": "0%", "duration": "1s"}
    with drive(link, "TESTSATA1").claimed(writes=True) as target:
        assert "[none]" in scheduler.read_text() != before[2]
        with pytest.raises(subprocess.CalledProcessError):
            sh(f"mount {sata()} /mnt")
        link.unlink()
        link.symlink_to(sata(2))  # the name moves
        assert FioEngine().run(Workload.model_validate(job), target, lambda: None).io.ios
    assert digest(sata()) != before[0]
    assert digest(sata(2)) == before[1]
    assert scheduler.read_text() == before[2]


def test_a_link_policy_is_put_back_even_after_a_crash():
    disk = drive(sata(), "TESTSATA1")
    port = next(part for part in Path(f"/sys/block/{sata()[5:]}").resolve().parts if "host" in part)
    policy = Path(f"/sys/class/scsi_host/{port}/link_power_management_policy")
    policy.write_text("medium_power")
    with disk.control.applied("slumber"):
        assert policy.read_text() == "min_power\n"
    assert policy.read_text() == "medium_power\n"
    if not (child := os.fork()):
        with disk.control.applied("slumber"):
            os._exit(0)
    os.waitpid(child, 0)
    assert policy.read_text() == "min_power\n"
    assert drive(sata(), "TESTSATA1").control.restore_settings() == [
        "its link_policy to medium_power"
    ]
    assert policy.read_text() == "medium_power\n"


def test_the_real_tools_give_features_and_smart():
    nvme, disk = surveyed(NVME, "TESTNVME"), surveyed(sata(), "TESTSATA1")
    features = nvme.identity().nvme
    assert [(s.max_w, s.operational) for s in features.power_states] == [(25, True)]
    assert (features.apst, features.erase_methods, features.warning_c) == (False, ["data"], 70)
    smart = nvme.control.smart()
    assert (smart.healthy, smart.temperature_c, smart.hot) == (True, 50, False)
    assert not any(disk.identity().sata.model_dump().values())
    assert disk.control.smart().healthy
    versions = nvme.control.tool_versions() | disk.control.tool_versions()
    assert [shortcoming(*tool) for tool in versions.items()] == [None] * 4
    assert "12 Power_Cycle_Count" in disk.control.smart().counters


def test_descriptors_and_logs_agree_with_the_drives_own_bytes():
    raw = nvme_admin.send(Machine(), NVME, "Identify", [0x06, 1, 4096])
    centiwatts, entry_us, exit_us, *ranks = struct.unpack_from("<H2xII4B", raw, 2048)
    found = surveyed(NVME, "TESTNVME").identity()
    (state,) = found.nvme.power_states
    assert (centiwatts, entry_us, exit_us) == (2500, 16, 4)
    assert (state.max_w, state.entry_s, state.exit_s) == (25, 16e-6, 4e-6)
    assert (list(state.ranks.values()), state.idle_w, state.active_w) == (ranks, None, None)
    assert (found.nvme.own_meter, found.nvme.has_power_limit) == (None, False)
    assert found.volatile_cache is bool(raw[525] & 1) is True
    smart = nvme_admin.log_page(Machine(), "/dev/nvme0", 0x02, 512)
    assert (len(smart), int.from_bytes(smart[1:3], "little")) == (512, 273 + 50)
    assert nvme_power.parse_interval_power(smart) is None
    with pytest.raises(InstrumentError, match="refused with NVMe status"):
        nvme_admin.log_page(Machine(), "/dev/nvme0", 0x25, 64)


def test_what_the_emulated_drives_lack_is_refused_with_the_reason():
    nvme, disk = surveyed(NVME, "TESTNVME").control, surveyed(sata(), "TESTSATA1").control
    for control, condition, reason in [(nvme, "apst", "no APST"), (disk, "slumber", "lacks HIPM")]:
        with pytest.raises(Unsupported, match=reason):
            control.check_condition(condition)
    with pytest.raises(Refused, match="If TRIM will do"):
        disk.check_erase("data")
    with pytest.raises(InstrumentError, match="Not Changeable"), nvme.applied(None, 1):
        pass
    with nvme.applied("active", 0) as settings:
        assert settings.values["power_state"] == "0"
    assert nvme.restore_settings() == []


def test_aspm_is_turned_off_for_active_idle_and_put_back():
    link = Path("/sys/class/nvme/nvme0/device/link/l0s_aspm")
    policy = Path("/sys/module/pcie_aspm/parameters/policy")
    policy.write_text("powersave")
    link.write_text("1")
    assert link.read_text() == "1\n"
    with surveyed(NVME, "TESTNVME").control.applied("active") as settings:
        assert (link.read_text(), settings.values["l0s_aspm"]) == ("0\n", "0")
    assert (link.read_text(), "[powersave]" in policy.read_text()) == ("1\n", True)


@pytest.mark.parametrize("kind", ["nvme", "sata"])
def test_foreign_commands_are_counted_and_our_own_looks_send_none(kind):
    path, serial, command = {
        "nvme": (NVME, "TESTNVME", "nvme smart-log"),
        "sata": (sata(), "TESTSATA1", "hdparm -C"),
    }[kind]
    disk = surveyed(path, serial)
    before = disk.control.commands_seen()
    disk.identity(), disk.io_target(writes=True), disk.control.check_condition("active")
    assert disk.control.commands_seen() == before
    sh(f"{command} {path}")
    assert disk.control.commands_seen() > before


@pytest.mark.parametrize("action", ["erase", "trim"])
def test_an_erase_or_a_trim_clears_only_the_claimed_namespace(action):
    prober, log = DirectProber(Computer()), []
    disk, other = surveyed("/dev/nvme0n2", "TESTNVME"), drive(NVME, "TESTNVME")
    with disk.claimed(writes=True) as target, other.claimed(writes=True) as kept:
        assert [prober.marks(it, 1, True, go_on) for it in (target, kept)] == [16, 16]
        if action == "erase":
            disk.control.check_erase("data")
            disk.control.erase(target, "data", log.append, go_on)
        else:
            disk.control.check_trim()
            disk.control.trim(target, go_on)
        assert [prober.marks(it, 1, False, go_on) for it in (target, kept)] == [0, 16]
    assert disk.identity().sector_bytes == 4096


def test_an_erase_keeps_the_sector_size_and_the_protection_information():
    def stated():
        found = json.loads(sh("nvme id-ns /dev/nvme0n3 --output-format=json"))
        return found["flbas"], found["dps"]

    prober, disk, before = DirectProber(Computer()), surveyed("/dev/nvme0n3", "TESTNVME"), stated()
    assert before[0] != 0 and before[1] == 9
    with disk.claimed(writes=True) as target:
        assert prober.marks(target, 1, True, go_on) == 16
        with pytest.raises(InstrumentError, match="refused with NVMe status"):
            nvme_admin.send(Machine(), str(target.path), "It", [0x80, 0x20F, 0], 9, go_on)
        disk.control.erase(target, "data", print, go_on)
        assert prober.marks(target, 1, False, go_on) == 0
    assert stated() == before


def test_an_erase_that_hdparm_calls_done_is_seen_to_have_failed():
    disk, log = surveyed(sata(), "TESTSATA1"), []
    with disk.claimed(writes=True) as target, pytest.raises(InstrumentError, match="not erased"):
        disk.control.erase(target, "data", log.append, go_on)
    assert "temporary password" in log[0]


def test_drives_that_come_back_under_each_others_names_are_told_apart():
    names = sata(1), sata(2)
    first, second = drive(names[0], "TESTSATA1"), drive(names[1], "TESTSATA2")
    for disk in (first, second):
        assert disk.in_use() is None
        disk.detach()
    assert not list(Path("/sys/block").glob("sd*"))
    time.sleep(1)  # for the names to be free again
    for disk in (second, first) if names[0] < names[1] else (first, second):
        disk.attach()
    assert (sata(2), sata(1)) == names
    assert first.io_target(writes=True).path == Path(names[1])
    with pytest.raises(Refused, match=f"'TESTSATA1' is at {names[1]}"):
        drive(names[0], "TESTSATA1").io_target(writes=True)


def test_a_pcie_drive_needs_consent_and_is_found_again_by_a_later_process():
    assert "power_cycle: true" in drive(NVME, "TESTNVME").in_use()
    disk = drive("/dev/nvme0n2", "TESTNVME", power_cycle=True)
    assert disk.in_use() is None
    disk.detach()
    assert not list(Path("/sys/class/nvme").iterdir())
    later = drive("/dev/nvme0n2", "TESTNVME", power_cycle=True)
    later.attach()
    assert later.io_target(writes=True).sector_bytes == 4096


def test_aspm_comes_back_after_a_rescan_and_other_links_stay_as_they_are():
    def ours():
        return next(Path("/sys/class/nvme").glob("*/device/link/l0s_aspm"))

    policy = Path("/sys/module/pcie_aspm/parameters/policy")
    links = Path("/sys/bus/pci/devices").glob("*/link/l0s_aspm")
    (other,) = (link for link in links if link.resolve() != ours().resolve())
    policy.write_text("powersave")
    ours().write_text("1")
    disk = drive(next(Path("/dev").glob("nvme*n1")), "TESTNVME", power_cycle=True)
    disk.detach()
    policy.write_text("default")  # this firmware's is off, as Linux takes any to be after a rescan
    assert other.read_text() == "0\n"
    disk.attach()
    assert (ours().read_text(), other.read_text()) == ("1\n", "0\n")
    assert not any(finding.code == "link_awake" for finding in disk.findings(Path("/run")))


def switch_slot(port, on):
    """Sets Power Controller Control behind the kernel's back, so the drive vanishes unannounced."""
    with (port / "config").open("r+b", buffering=0) as config:
        space = config.read(256)
        at = space[0x34]
        while space[at] != 0x10:  # the PCI Express capability
            at = space[at + 1]
        (control,) = struct.unpack_from("<H", space, at + 0x18)
        config.seek(at + 0x18)
        config.write(struct.pack("<H", control & ~0x400 if on else control | 0x400))


def test_a_drive_with_a_mounted_namespace_is_never_exposed_to_a_power_loss():
    node, sibling = (next(Path("/dev").glob(f"nvme*n{number}")) for number in (1, 2))
    sh(f"mkfs.ext4 -qF {sibling} && mount {sibling} /mnt")
    try:
        for path in (node, sibling):
            with pytest.raises(Refused, match="mounted"), drive(path, "TESTNVME").exposed():
                pass
    finally:
        sh("umount /mnt")


def test_a_drive_that_vanishes_under_writes_is_found_again_and_read_back():
    disk = drive(next(Path("/dev").glob("nvme*n1")), "TESTNVME", power_cycle=True)
    port = next(Path("/sys/class/nvme").glob("*/device")).resolve().parent
    writes = TaggedWrites(
        key=7,
        seed=1,
        span_bytes=1 << 20,
        block_bytes=4096,
        queue_depth=4,
        flush_every=10,
        volatile_cache=True,
        patience_s=0,
    )
    writer = TaggedWriter(Computer())
    with disk.exposed() as target, writer.writing(writes, target, go_on) as writing:
        time.sleep(1)
        switch_slot(port, on=False)
        time.sleep(1)
        record = writing.stop()
        disk.drop()
    assert not list(Path("/dev").glob("nvme*n1"))
    assert record.flushes and record.in_flight and record.was_upset and record.quiet_s > 0.05
    switch_slot(port, on=True)
    disk.attach()
    with disk.claimed(writes=True) as target:
        assert not any(writer.read_back(writes, record, target, go_on).blocks.values())
        sh(f"dd if={target.path} of={target.path} bs=4k count=1 seek=3 oflag=direct")
        (found,) = writer.read_back(writes, record, target, go_on).examples
    assert (found.damage, found.offset_bytes) == ("misplaced", 3 * 4096)

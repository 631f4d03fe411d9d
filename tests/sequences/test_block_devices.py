"""Runs on loop devices that the tests make. tests/qemu has NVMe and SATA on a real kernel."""

import os
import subprocess
from pathlib import Path

import pytest

from drivers.drive.disk import Disk
from drivers.drive.host import LocalHost
from rig.errors import BadInput, Refused
from rig.models.power import PowerChange
from tests.conftest import missing
from tests.support.command import wait_for
from tests.support.runs import at_step, ended, idle_step, io_step, start

SIZE = 8 * 1024**2


@pytest.fixture
def loop(tmp_path):
    """Attaches a new file of zeros, or a given path. Returns a bench target."""
    devices = []

    def attach(*options, backing=None):
        if backing is None:
            (backing := tmp_path / f"disk{len(devices)}.img").write_bytes(bytes(SIZE))
        try:
            command = ["losetup", "--find", "--show", *options, backing]
            devices.append(subprocess.check_output(command, text=True).strip())
        except (OSError, subprocess.CalledProcessError):
            missing("needs loop devices, and so root")
        return {"device": devices[-1], "serial": str(backing)}

    yield attach
    for device in reversed(devices):
        subprocess.run(["losetup", "--detach", device], check=True)


def is_untouched(target):
    return Path(target["serial"]).read_bytes() == bytes(SIZE)


@pytest.mark.parametrize("engine", ["fio", "builtin"])
def test_a_destructible_device_is_written_and_claimed_meanwhile(bench, loop, fio, engine):
    target = loop()
    service, _ = bench({"targets": {"t": target | {"destructible": True}}})
    run = start(service, io_step(read="0%", engine=engine, duration="2s"))
    wait_for(lambda: not is_untouched(target))
    with pytest.raises(OSError, match="busy"):
        os.open(target["device"], os.O_RDONLY | os.O_EXCL)
    queued = start(service, io_step(engine=engine))  # our own claim is no reason to refuse it
    run = ended(service, run)
    assert ended(service, queued).state == "finished"
    assert (run.state, run.drive.serial, run.drive.capacity_bytes) == (
        "finished",
        target["serial"],
        SIZE,
    )
    os.close(os.open(target["device"], os.O_RDONLY | os.O_EXCL))


def test_without_consent_a_device_is_only_read(bench, loop):
    target = loop("--sector-size", "4096")
    service, _ = bench({"targets": {"t": target}})
    with pytest.raises(Refused, match="destructible: true"):
        start(service, io_step(), io_step(read="99%"))
    with pytest.raises(BadInput, match="sectors are 4096 bytes"):
        start(service, io_step(block_size="512"))
    assert ended(service, start(service, io_step())).state == "finished"
    assert is_untouched(target)


def test_the_wrong_serial_is_refused_and_the_right_drive_pointed_out(bench, loop):
    meant, other = loop(), loop()
    target = {"device": other["device"], "serial": meant["serial"], "destructible": True}
    service, _ = bench({"targets": {"t": target}})
    with pytest.raises(Refused, match=f"is at {meant['device']}"):
        start(service, io_step(read="0%"))
    assert is_untouched(other)


@pytest.mark.parametrize("user", ["loop device", "writer", "claim"])
def test_a_device_that_is_taken_after_the_plan_is_not_written(bench, loop, user):
    target = loop()
    service, _ = bench({"targets": {"t": target | {"destructible": True}}})
    run = start(service, idle_step(duration="1.5s"), io_step(read="0%"))
    at_step(service, run, 0)
    flags = {"writer": os.O_WRONLY, "claim": os.O_EXCL}.get(user, os.O_RDONLY)
    descriptor = os.open(target["device"], flags)
    try:
        if user == "loop device":
            loop(backing=target["device"])
        run = ended(service, run)
        with pytest.raises(Refused, match="Power stays on"):
            service.change_power(PowerChange(on=False))
    finally:
        os.close(descriptor)
    expected = {"loop device": "is behind", "writer": "open for writing", "claim": "busy"}
    assert (run.state, expected[user] in run.error) == ("failed", True)
    assert is_untouched(target)


def test_a_loop_device_is_found_whatever_it_was_attached_through(bench, loop, tmp_path):
    stacked, twin, locked = loop(), loop(), loop("--read-only")
    os.mknod(tmp_path / "node", 0o60600, Path(stacked["device"]).stat().st_rdev)
    loop(backing=tmp_path / "node")
    (tmp_path / "node").unlink()
    loop("--offset", "1048576", backing=twin["serial"])
    targets = {"is behind": stacked, "shares its file": twin, "read-only": locked}
    service, _ = bench({"targets": {k: v | {"destructible": True} for k, v in targets.items()}})
    for name in targets:
        with pytest.raises(Refused, match=f"loop\\d+ (is )?{name}"):
            start(service, io_step(read="0%", target=name))


def test_a_drive_that_is_taken_during_a_step_gives_no_figure(bench, loop):
    service, _ = bench({"targets": {"t": (target := loop()) | {"destructible": True}}})
    run = start(service, io_step(read="0%", duration="2s"))
    wait_for(lambda: not is_untouched(target))
    loop(backing=target["device"])
    run = ended(service, run)
    assert (run.segments, "took the drive during the step" in run.error) == ([], True)


def test_one_drive_cannot_be_both_kept_and_destructible(bench, loop, tmp_path):
    (tmp_path / "link").symlink_to((keep := loop())["device"])
    scratch = keep | {"device": tmp_path / "link", "destructible": True}
    with pytest.raises(BadInput, match="keep and scratch are both"):
        bench({"targets": {"keep": keep, "scratch": scratch}})


def test_a_long_run_stops_if_reads_do_not_move_the_meter(bench, loop):
    service, _ = bench({"targets": {"t": (target := loop()) | {"destructible": True}}})
    run = ended(service, start(service, io_step(read="0%"), check_wiring=True))
    assert (run.state, "did not move the meter" in run.error) == ("failed", True)
    assert is_untouched(target)


def test_a_long_run_on_the_right_drive_passes_its_wiring_check(bench):
    service, simulator = bench()
    run = start(service, idle_step(), io_step(duration="60s"))
    at_step(service, run, 1)
    assert set(simulator.truth().column("io", "bytes")[:100]) == {128 * 1024}
    assert not service.run(run.id).ended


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
    identity = Disk(LocalHost(tmp_path), "nvme0n1").identity(simulated=False)
    assert (identity.serial, identity.capacity_bytes, identity.numa_node) == (
        "S4EV0001",
        1_024_000,
        1,
    )
    assert list(identity.link.model_dump().values()) == ["8.0 GT/s", "16.0 GT/s", 2, 4]

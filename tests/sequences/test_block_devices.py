"""Runs on loop devices that the tests make. tests/qemu has NVMe and SATA on a real kernel."""

import os
from pathlib import Path

import pytest

from rig.errors import BadInput, Refused
from rig.models.power import PowerChange
from tests.conftest import LOOP_BYTES
from tests.support.command import wait_for
from tests.support.runs import at_step, ended, idle_step, io_step, start

pytestmark = pytest.mark.drives


def is_untouched(target):
    return Path(target["serial"]).read_bytes() == bytes(LOOP_BYTES)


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
        LOOP_BYTES,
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
    assert not service.runs.get(run.id).ended


@pytest.mark.parametrize("ramp", ["0s", "300ms"])
def test_the_kernels_counters_sharpen_a_window(bench, loop, fio, ramp):
    service, _ = bench({"targets": {"t": loop()}})
    steps = [io_step(ramp=ramp, duration="300ms")] * 6
    *single, many = ended(service, start(service, *steps, io_step(threads=2))).segments
    # A poll that is late on a busy host leaves fio's own edges standing.
    sharpened = [s for s in single if s.sync.method.startswith("the kernel's counters")]
    assert sharpened
    assert all(s.end_s - s.start_s == pytest.approx(0.3, abs=0.05) for s in sharpened)
    assert many.sync.method.startswith("fio")


def test_trim_needs_consent_and_never_stands_in_for_an_erase(bench, loop):
    kept, scratch = loop(), loop()
    service, _ = bench({"targets": {"kept": kept, "t": scratch | {"destructible": True}}})
    with pytest.raises(Refused, match="destructible: true"):
        start(service, {"trim": {"target": "kept"}})
    with pytest.raises(Refused, match="Only an NVMe or SATA drive"):
        start(service, {"erase": {"target": "t"}})
    run = ended(service, start(service, io_step(read="0%", target="t"), {"trim": {"target": "t"}}))
    assert [segment.test_key for segment in run.segments][1:] == ["trim"]
    assert is_untouched(scratch)

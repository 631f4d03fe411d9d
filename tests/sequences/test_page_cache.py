"""Writes that wait in the page cache, on a filesystem of the test's own."""

import subprocess
from pathlib import Path

import pytest

import rig as powerrig
from tests.support.runs import ended, start

pytestmark = pytest.mark.drives

WRITTEN = b"powerrig" * 100_000


@pytest.fixture(params=["file", "device"])
def mounted(request, loop, tmp_path):
    """A bench target, a folder on it, and the image behind it."""
    device, folder = loop(), tmp_path / "my drive"
    folder.mkdir()
    subprocess.run(["mkfs.ext4", "-q", "-b", "4096", device["device"]], check=True)
    subprocess.run(["mount", device["device"], folder], check=True)
    file = {"file": str(folder / "test.bin"), "size": "1MiB"}
    yield file if request.param == "file" else device, folder, Path(device["serial"])
    subprocess.run(["umount", folder], check=True)


def test_a_command_is_measured_until_its_writes_are_on_the_drive(rig, simulate, mounted):
    target, folder, image = mounted
    bench = rig.write("b.yaml", simulate().bench_file() | {"targets": {"t": target}})
    (source := rig.folder / "source").write_bytes(WRITTEN)
    rig("run", "--bench", bench, "--", "cp", source, folder)
    assert image.read_bytes().count(WRITTEN[:4096]) >= len(WRITTEN) // 4096


def test_so_is_a_block_of_a_script(rig, simulate, mounted):
    target, folder, image = mounted
    bench = rig.write("b.yaml", simulate().bench_file() | {"targets": {"t": target}})
    with powerrig.connect(bench=rig.folder / bench) as bench, bench.record() as recording:
        with recording.segment("copy"):
            (folder / "copy").write_bytes(WRITTEN)
            assert WRITTEN[:4096] not in image.read_bytes()
        assert image.read_bytes().count(WRITTEN[:4096]) >= len(WRITTEN) // 4096


def test_a_job_without_direct_io_has_no_work_per_watt(bench, loop, fio):
    service, _ = bench({"targets": {"t": loop()}})
    options = {"rw": "randread", "runtime": "300ms", "time_based": 1, "verify": 0}
    ways = [{}, {"direct": 1, "buffered": 1}, {"direct": 1}]
    steps = [{"fio": {"jobs": [{"options": options | way}]}} for way in ways]
    run = ended(service, start(service, *steps))
    assert [it.efficiency is None for it in run.segments] == [True, True, False]

"""A data directory whose disk fills, loses power or is remote, and runs that are being read."""

import contextlib
import os
import signal
import subprocess
import time

import pytest

from rig.errors import Refused
from rig.models.exports import ExportRequest
from rig.storage import data_disk
from rig.storage.store import Store
from rig.storage.upkeep.backup import back_up
from sequences.runs import LocalRuns
from tests.support.command import wait_for


@contextlib.contextmanager
def mounted(loop, image):
    (folder := image.with_suffix("")).mkdir()
    subprocess.run(["mount", loop(backing=image)["device"], folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def disk(loop, tmp_path):
    """A filesystem of the test's own, in disk.img."""
    with (image := tmp_path / "disk.img").open("wb") as file:
        file.truncate(2 << 30)
    loop()  # skips where nothing can be mounted
    subprocess.run(["mkfs.ext4", "-q", "-m0", "-b4096", "-Jsize=16", "-N1024", image], check=True)
    with mounted(loop, image) as folder:
        yield folder


def fill(folder):
    with (folder / "filler").open("ab") as file:
        for size_bytes in (1 << 28, 1 << 24, 1 << 20, 1 << 16, 1 << 12):
            with contextlib.suppress(OSError):
                while True:
                    os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, size_bytes)


def recording(rig, data):
    process = rig.start("record", "--seconds", 60, "--data", data)
    wait_for(lambda: any(it.stat().st_size > 1e6 for it in data.glob("runs/*/*/samples/*.journal")))
    return process


@pytest.mark.faults
def test_on_a_disk_that_is_suddenly_full_runs_end_and_can_be_removed(rig, disk):
    data = "--data", disk / "data"
    pruned, deleted = (rig.json("record", "--seconds", 1, *data)["id"] for _ in range(2))
    process = recording(rig, data[1])
    fill(disk)
    assert process.wait(60) == 1
    fill(disk)
    run = rig.json("runs", *data)[0]
    assert (run["state"], run["samples"] > 0) == ("failed", True)
    assert "full" in run["error"]
    fill(disk)
    assert rig.json("prune", pruned, "--yes", *data)[0]["freed_bytes"] > 0
    fill(disk)
    rig("delete", deleted, "--yes", *data)
    (disk / "filler").unlink()
    assert rig.json("prune", run["id"], "--yes", *data)[0]["freed_bytes"] > 0
    assert (
        rig.json("verify", *data)["runs"],
        rig.json("stats", run["id"], *data)["mean_w"] > 0,
    ) == (2, True)


@pytest.mark.faults
def test_a_power_cut_loses_only_the_last_moments(rig, loop, disk, tmp_path):
    process = recording(rig, disk / "data")
    time.sleep(5)
    (journal,) = disk.glob("data/runs/*/*/samples/*.journal")
    taken_s = journal.stat().st_size / 12 / 250_000
    process.send_signal(signal.SIGSTOP)
    # The image has only what the kernel had sent to the disk.
    subprocess.run(
        ["cp", "--sparse=always", tmp_path / "disk.img", tmp_path / "cut.img"], check=True
    )
    process.kill()
    with mounted(loop, tmp_path / "cut.img") as after:
        (run,) = rig.json("runs", "--data", after / "data")
    assert run["state"] == "interrupted"
    assert run["samples"] / 250_000 > taken_s - 2


def test_a_network_filesystem_is_refused_untouched(tmp_path, monkeypatch):
    device = tmp_path.stat().st_dev
    line = f"61 25 {os.major(device)}:{os.minor(device)} / /home rw shared:1 - nfs4 nas:/home rw\n"
    (mounts := tmp_path / "mountinfo").write_text(line)
    monkeypatch.setattr(data_disk, "MOUNTS", mounts)
    with pytest.raises(Refused, match=r"network filesystem \(nfs4\).*--data"):
        Store(tmp_path / "home/data")
    assert not (tmp_path / "home").exists()


def test_whatever_reads_a_run_holds_it(rig, tmp_path, monkeypatch):
    monkeypatch.setattr("rig.storage.store._BUSY_WAIT_S", 0)
    rig.write("a.csv", "Time (us),Power (W)\n" + "".join(f"{4 * at},1\n" for at in range(999)))
    read, other = (rig.json("import", "a.csv")["id"] for _ in range(2))
    results = LocalRuns(store := Store(tmp_path / "data"))

    def try_to_remove(share=None):
        for remove in (results.delete, lambda it: results.prune(it, False)):
            with pytest.raises(Refused, match="being read"):
                remove(read)

    (abandoned := tmp_path / "backup.7.partial").mkdir()
    back_up(store, tmp_path / "backup", None, try_to_remove)
    assert not abandoned.exists()
    assert rig.json("verify", "--data", tmp_path / "backup")["runs"] == 2
    _, chunks = results.export(read, ExportRequest(format="csv"))
    try_to_remove()
    results.delete(other)
    assert b"".join(chunks).count(b"\n") == 1000
    results.export(read, ExportRequest(format="csv"))  # and dropped unread
    results.delete(read)


@pytest.mark.faults
@pytest.mark.parametrize("route", ["export?raw=true", "samples"])
def test_a_download_that_is_broken_off_lets_go_of_its_run(rig, route):
    run_id, api = rig.json("record", "--seconds", 3)["id"], rig.serve()
    with api.stream("GET", f"/runs/{run_id}/{route}") as download:
        next(download.iter_bytes())
    assert api.delete(f"/runs/{run_id}").is_success

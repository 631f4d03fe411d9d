"""The bench file's commands as steps, with byte counts that are known."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from rig.errors import BadInput
from rig.exports.redaction import Redactor
from tests.support.command import command_line, wait_for
from tests.support.language import sequence_of
from tests.support.runs import ended, start
from tests.support.sshd import sshd

pytestmark = pytest.mark.drives
MIB = 1024**2


def command(name, **fields):
    return {"command": {"name": name}} | fields


def moved_bytes(segment, transfer):
    return transfer.mb_per_s * 1e6 * segment.io.series.interval_s * len(segment.io.series.read_iops)


@pytest.fixture
def mounted(loop, tmp_path):
    device, folder = loop(), tmp_path / "drive"
    folder.mkdir()
    subprocess.run(["mkfs.ext2", "-q", "-b", "4096", device["device"]], check=True)
    subprocess.run(["mount", "-o", "noatime", device["device"], folder], check=True)
    yield device, folder
    subprocess.run(["umount", folder], check=True)


@pytest.mark.parametrize("how", ["file", "device", "ssh"])
def test_its_io_is_counted_until_it_is_on_the_drive(bench, mounted, tmp_path, request, how):
    device, folder = mounted
    target = device if how == "device" else {"file": str(folder / "t.bin"), "size": "1MiB"}
    reading = f"dd if=a of=/dev/null bs=64k count=32 iflag=direct && echo $PWD > {tmp_path}/pwd"
    file = {
        "targets": {"t": target},
        "commands": {
            "write": f"sleep 0.5 && head -c {4 * MIB} /dev/urandom > {folder}/a",
            "read": {"run": reading, "folder": str(folder), "writes": False},
            "nap": ["sleep", "0.2"],
        },
    }
    if how == "ssh":
        file["host"] = (server := sshd(tmp_path / "sshd")).__enter__()
        request.addfinalizer(lambda: server.__exit__(None, None, None))
    service, _ = bench(file)
    assert (
        "'write'" in service.sequences.plan(sequence_of({"steps": [command("write")]})).destroys[0]
    )
    assert service.sequences.plan(sequence_of({"steps": [command("read")]})).destroys == []
    (folder / "older").write_bytes(os.urandom(2 * MIB))  # still in the cache, and not its work
    limits = {"write_throughput": {"min": "0.1MB/s"}, "latency_p99": {"max": "1s"}}
    run = ended(service, start(service, command("write", limits=limits, headline={})))
    # Else the filesystem may write a block of its own at any moment, and that is counted too.
    subprocess.run(["mount", "-o", "remount,ro", folder], check=True)
    later = ended(service, start(service, command("read", repeat=2), command("nap")))
    assert (run.state, later.state) == ("finished", "finished"), run.error or later.error
    write, _, read, nap = run.segments + later.segments  # the first read also fetches metadata
    assert 4 * MIB <= moved_bytes(write, write.io.write) < 4.2 * MIB  # with the filesystem's own
    assert not any(write.io.series.write_iops[:3])
    assert write.end_s - write.start_s > 0.5
    assert write.efficiency.mb_per_s_per_w == pytest.approx(write.io.mb_per_s / write.power.mean_w)
    assert 32 <= read.io.read.ios <= 40  # a read is split where the file is not contiguous
    assert read.io.write is None
    assert moved_bytes(read, read.io.read) == pytest.approx(2 * MIB)
    assert (tmp_path / "pwd").read_text().strip() == str(folder)
    assert nap.io is None and nap.power.mean_w > 0
    assert any("no data went" in warning for warning in nap.harmless)
    checks = {check.figure: check for check in run.checks}
    assert checks["write_throughput"].value == write.io.write.mb_per_s
    assert checks["latency_p99"].outcome == "unusable"
    assert [result.kind for result in run.results + later.results] == ["headline", "spread"]


def test_a_sequence_can_only_choose_a_name(bench):
    service, _ = bench({"commands": {"copy": "true", "scan": "true"}})
    with pytest.raises(BadInput, match=r"no command 'true'\. It has copy, scan"):
        start(service, command("true"))
    for key in ("run", "folder", "timeout"):
        with pytest.raises(BadInput, match="unknown key"):
            start(service, {"command": {"name": "copy", key: "x"}})


def test_a_failure_gives_the_end_of_the_output_and_can_be_resumed(bench, tmp_path):
    script = f"test -e {tmp_path}/mended || {{ seq 9999; echo no room >&2; exit 3; }}"
    service, _ = bench({"commands": {"serial": script, "lost": ["no-such-program"]}})
    assert "no-such-program: No such file" in ended(service, start(service, command("lost"))).error
    run = ended(service, start(service, command("serial")))
    assert run.state == "failed"
    assert run.error.endswith("status 3. It last printed: 9996 / 9997 / 9998 / 9999 / no room")
    (tmp_path / "mended").touch()
    run = ended(service, service.sequences.resume(run.id))
    assert run.state == "finished"
    assert any("no block counters" in warning for warning in run.segments[0].warnings)
    assert "mended" not in Redactor([run]).run(run).model_dump_json()


@pytest.mark.parametrize("ending", ["timeout", "cancel", "kill"])
def test_its_children_never_outlive_it(rig, simulate, tmp_path, ending):
    pid_file = tmp_path / "pid"
    script = f"setsid sh -c 'trap \"\" TERM; echo $$ > {pid_file}; exec sleep 100' & sleep 100"
    commands = {"hang": {"run": script, "timeout": "2s" if ending == "timeout" else "1h"}}
    bench = rig.write("b.yaml", simulate().bench_file() | {"commands": commands})
    process = rig.start("run", rig.write("s.yaml", {"steps": [command("hang")]}), "--bench", bench)
    pid = int(wait_for(lambda: pid_file.exists() and Path(pid_file).read_text()))
    if ending != "timeout":
        process.send_signal(signal.SIGINT if ending == "cancel" else signal.SIGKILL)
    printed = "".join(process.communicate(timeout=60))
    wait_for(lambda: not command_line(pid), 20)
    assert ("Raise its `timeout`" in printed) == (ending == "timeout")

"""A drive on another computer, through a real sshd whose clock is a day ahead."""

import os
import signal
from pathlib import Path

import pytest

from rig.errors import InstrumentError, Refused
from tests.conftest import missing
from tests.support.command import command_line, descendants, wait_for
from tests.support.runs import ended, idle_step, io_step, start
from tests.support.sshd import SHIFT_S, processes_of, sshd

pytestmark = pytest.mark.drives


@pytest.fixture
def host(tmp_path):
    with sshd(tmp_path / "sshd") as config:
        yield config


@pytest.fixture
def scheduled(loop):
    """A loop device with a scheduler that a workload turns off, and that setting's file."""
    target = loop() | {"destructible": True}
    file = Path(f"/sys/block/{Path(target['device']).name}/queue/scheduler")
    before = file.read_text().partition("[")[2].partition("]")[0]
    if "mq-deadline" not in file.read_text():
        missing("needs the mq-deadline scheduler")
    file.write_text("mq-deadline")
    yield target, file
    file.write_text(before)


def runs_fio(host):
    return any("job.fio" in line for line in processes_of(host))


def test_windows_from_a_shifted_clock_match_the_truth(bench, host, fio):
    service, simulator = bench({"host": host})
    steps = io_step(engine="fio"), io_step(engine="builtin")
    asleep = idle_step(condition="slumber", settle="300ms", wakes=3)
    run = ended(service, start(service, *steps, asleep))
    assert (run.state, run.error) == ("finished", None)
    assert run.system.clock.offset_s == pytest.approx(SHIFT_S, abs=run.system.clock.uncertainty_s)
    truth = simulator.truth()
    for segment in run.segments[:2]:
        edges_s = truth.host_s(segment.start_s), truth.host_s(segment.end_s)
        assert edges_s == pytest.approx(truth.job_edges_s(*edges_s), abs=0.08)
        assert "ssh host's clock" in segment.sync.method
    assert run.segments[2].idle.wake.count == 3


def test_the_guard_and_a_test_file_work_there(bench, host, loop, fio, tmp_path):
    kept, file = loop(), tmp_path / "t é.bin"
    targets = {"kept": kept, "file": {"file": file, "size": "4MiB"}}
    service, _ = bench({"host": host, "targets": targets})
    with pytest.raises(Refused, match="destructible: true"):
        start(service, io_step(read="0%", target="kept"))
    with Path(kept["device"]).open("r+b"), pytest.raises(Refused, match="open for writing"):
        start(service, io_step(target="kept"))
    for step in (io_step(target="kept"), io_step(read="0%", target="file"), io_step(target="file")):
        assert ended(service, start(service, step)).state == "finished"
    assert file.stat().st_size == 4 * 1024**2


@pytest.mark.parametrize("loss", [signal.SIGKILL, signal.SIGSTOP], ids=["closed", "silent"])
def test_a_dropped_connection_stops_fio_and_restores_the_settings(rig, host, scheduled, fio, loss):
    target, scheduler = scheduled
    bench = rig.write("bench.yaml", {"simulator": {}, "host": host, "targets": {"t": target}})
    sequence = rig.write("long.yaml", {"steps": [io_step(duration="100s", rate="100 IOPS")]})
    process = rig.start("run", sequence, "--bench", bench)
    wait_for(lambda: runs_fio(host))
    assert "[none]" in scheduler.read_text()
    (ssh,) = [pid for pid in descendants(process.pid) if command_line(pid).startswith("ssh ")]
    process.send_signal(signal.SIGSTOP)  # so that only the far end can put things right
    try:
        os.kill(ssh, loss)
        wait_for(lambda: not processes_of(host))
        assert "[mq-deadline]" in scheduler.read_text()
        os.close(os.open(target["device"], os.O_RDONLY | os.O_EXCL))
    finally:
        if loss == signal.SIGSTOP:
            os.kill(ssh, signal.SIGCONT)
        process.send_signal(signal.SIGCONT)
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, "connection to" in errors) == (1, True)


def test_a_run_after_a_loss_connects_again(bench, host, fio):
    service, _ = bench({"host": host})
    run = start(service, io_step(duration="30s"))
    wait_for(lambda: runs_fio(host))
    (ssh,) = [pid for pid in descendants(os.getpid()) if command_line(pid).startswith("ssh ")]
    os.kill(ssh, signal.SIGKILL)
    assert (ended(service, run).state, service.runs.get(run.id).segments) == ("failed", [])
    assert ended(service, start(service, io_step())).state == "finished"


def test_a_host_that_cannot_be_used_says_why(bench, host):
    service, _ = bench({"host": host | {"python": "no-such-python"}})
    with pytest.raises(InstrumentError, match="no-such-python: not found"):
        start(service, io_step())
    assert service.runs.newest(1) == []

"""Real fio and the built-in engine, against the simulator's truth log and on real files."""

import os
import signal
import time

import numpy as np
import pytest

from drivers.drive.file import FileDrive
from drivers.engines import fio_report
from drivers.engines.builtin import BuiltinEngine
from drivers.engines.fio import FioEngine
from drivers.engines.ports import NbdPort
from rig.errors import Cancelled, Refused, WorkloadError
from rig.fio_output import split_output
from rig.models.actions import Workload
from rig.protocols import IoTarget
from tests.support.command import command_line, descendants
from tests.support.meters import connect

MIB = 1024**2
LOOSE_S = 0.08  # process start and exit are 200 ms out; benchmarks/ has the real accuracy


@pytest.fixture
def builtin():
    return BuiltinEngine()


@pytest.fixture(params=["fio", "builtin"])
def engine(request):
    return request.getfixturevalue(request.param)


def workload(**fields):
    base = {"pattern": "random", "block_size": "4k", "read": "100%", "duration": "600ms"}
    return Workload.model_validate(base | fields)


def drive_of(simulator):
    return IoTarget("nbd", simulator.nbd_socket, 256 * MIB)


def measure(engine, simulator, **fields):
    result = engine.run(workload(**fields), drive_of(simulator), lambda: None)
    simulator.close()
    return result, simulator.truth(), result.start_ns / 1e9, result.end_ns / 1e9


def engine_pids():
    lines = {pid: command_line(pid) for pid in descendants(os.getpid())}
    return [pid for pid, line in lines.items() if "job.fio" in line or "builtin_job" in line]


def test_one_thread_is_counted_exactly(engine, simulate):
    result, truth, start_s, end_s = measure(engine, simulate(), read="70%", span="1MiB")
    io, writes = result.io, truth.column("io", "write")
    assert (io.read.ios, io.write.ios) == ((~writes).sum(), writes.sum())
    assert writes.mean() == pytest.approx(0.3, abs=0.12)
    assert (start_s, end_s) == pytest.approx(truth.job_edges_s(start_s, end_s), abs=LOOSE_S)
    assert io.mb_per_s == pytest.approx(len(writes) * 4096 / (end_s - start_s) / 1e6)
    series_ios = (sum(io.series.read_iops) + sum(io.series.write_iops)) * io.series.interval_s
    assert series_ios == pytest.approx(io.ios, rel=0.01)
    served_us = np.median(truth.done_s - truth.arrived_s) * 1e6
    assert served_us * 0.98 < io.latency_us["p50"] <= io.latency_us["p99"] <= io.latency_us["max"]
    assert truth.column("io", "offset").max() < MIB


def test_many_built_in_threads_state_the_time_that_miscounted_ios_may_take(builtin, simulate):
    result, truth, start_s, end_s = measure(builtin, simulate(), threads=128)
    assert result.uncertainty_s > np.mean(truth.done_s - truth.arrived_s) / 2
    assert abs(result.io.ios - truth.ios(start_s, end_s)) <= 128


def test_the_ramp_is_outside_the_window(engine, simulate):
    result, truth, start_s, end_s = measure(engine, simulate(), ramp="400ms", queue_depth=4)
    assert start_s - truth.arrived_s.min() == pytest.approx(0.4, abs=LOOSE_S)
    assert result.io.ios == pytest.approx(truth.ios(start_s, end_s), rel=0.05)


def test_many_threads_are_counted_over_the_window_alone(engine, simulate):
    result, truth, start_s, end_s = measure(engine, simulate(), threads=96, duration="2s")
    connections = truth.column("io", "connection")
    assert len(set(connections)) == 96
    last_to_start_s = max(truth.arrived_s[connections == c].min() for c in set(connections))
    assert start_s == pytest.approx(last_to_start_s, abs=2 * LOOSE_S)
    assert result.io.ios == pytest.approx(truth.ios(start_s, end_s), rel=0.03)


def test_sequential_threads_have_a_region_each(engine, simulate):
    fields = {"pattern": "sequential", "block_size": "128k", "threads": 2, "span": "4MiB"}
    _, truth, *_ = measure(engine, simulate(), **fields)
    connections, offsets = truth.column("io", "connection"), truth.column("io", "offset")
    firsts = sorted(offsets[connections == c][:3].tolist() for c in set(connections))
    assert firsts == [[0, 131_072, 262_144], [2 * MIB, 2 * MIB + 131_072, 2 * MIB + 262_144]]
    assert offsets.max() < 4 * MIB


def test_the_rate_is_for_all_threads_and_both_directions(engine, simulate):
    fields = {"rate": "200 IOPS", "threads": 2, "read": "70%", "duration": "1s"}
    result, truth, start_s, end_s = measure(engine, simulate(), **fields)
    assert result.io.iops == pytest.approx(200, rel=0.15)
    assert result.io.ios == pytest.approx(truth.ios(start_s, end_s), abs=6)


def test_the_drive_keeps_what_is_written(simulate):
    port, data, back = NbdPort(str(simulate().nbd_socket)), os.urandom(MIB), bytearray(MIB)
    port.transfer(True, 512, memoryview(data))
    port.transfer(False, 512, memoryview(back))
    assert back == data


@pytest.mark.parametrize("name", ["fio", "new_fio", "builtin"])
@pytest.mark.parametrize("queue_depth", [1, 4])
def test_on_a_file_whose_name_means_something_to_fio(request, tmp_path, name, queue_depth):
    engine, path = request.getfixturevalue(name), tmp_path / "a:b ${HOME};#\n.bin"
    drive = FileDrive(path, 4 * MIB, destructible=False)
    drive.prepare(lambda: None)
    before = path.read_bytes()
    job = workload(read="50%", span="2MiB", queue_depth=queue_depth, duration="300ms")
    began_ns = time.monotonic_ns()
    engine.check(job, drive.io_target(True))
    result = engine.run(job, drive.io_target(True), lambda: None)
    assert began_ns < result.start_ns < result.end_ns < time.monotonic_ns()
    assert result.io.engine.name == name.removeprefix("new_")
    assert name != "new_fio" or result.method == "fio job_start"
    assert min(result.io.read.ios, result.io.write.ios) > 0
    after = path.read_bytes()
    assert after[: 2 * MIB] != before[: 2 * MIB]
    assert after[2 * MIB :] == before[2 * MIB :]


def test_failed_io_is_no_result(engine, simulate):
    simulator = simulate()

    def cut_power():
        if len(simulator.truth().done_s):
            with connect(simulator.url) as module:
                module.set_output(False)

    with pytest.raises(WorkloadError, match="Input/output error"):
        engine.run(workload(duration="20s", threads=4), drive_of(simulator), cut_power)


def test_a_thread_that_did_nothing_is_no_result(engine, simulate):
    target = IoTarget("nbd", simulate().nbd_socket, 1024 * MIB)  # past the drive's end
    with pytest.raises(WorkloadError):
        engine.run(workload(pattern="sequential", threads=4), target, lambda: None)


def test_a_missing_drive_is_no_result(engine, tmp_path):
    with pytest.raises(WorkloadError, match="failed"):
        engine.run(workload(), IoTarget("nbd", tmp_path / "none", MIB), lambda: None)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_engine_is_no_result(engine, simulate, number):
    simulator = simulate()

    def interrupt():
        if len(simulator.truth().done_s):
            for pid in engine_pids():
                os.kill(pid, number)

    with pytest.raises(WorkloadError):
        engine.run(workload(duration="20s"), drive_of(simulator), interrupt)


def test_cancelling_ends_the_engine(engine, simulate):
    simulator = simulate()

    def cancel():
        if len(simulator.truth().done_s):
            assert engine_pids()
            raise Cancelled("")

    with pytest.raises(Cancelled):
        engine.run(workload(duration="60s"), drive_of(simulator), cancel)
    assert engine_pids() == []


def test_no_fio_is_said_plainly(tmp_path):
    with pytest.raises(Refused, match="fio was not found"):
        FioEngine(str(tmp_path / "none")).check(workload(), IoTarget("file", tmp_path, MIB))


def test_the_last_report_is_found_among_other_text():
    report, lines = split_output('fio: hm\n{\n"a": "\t"}\n{broken\n{\n"a": 2\n}\nbye')
    assert (report, lines) == ({"a": 2}, ["fio: hm", "{broken", "bye"])


def test_a_real_interrupted_report_is_no_result(samples):
    output = (samples / "storage" / "own-fio-3.33-sigint.txt").read_text()
    with pytest.raises(WorkloadError, match="signal"):
        fio_report.finished_jobs(0, output, threads=1, duration_s=0.2)


def test_a_paced_ramp_may_be_longer_than_the_job(fio, simulate):
    fields = {"rate": "100 IOPS", "ramp": "2s", "duration": "1s"}
    result, truth, start_s, end_s = measure(fio, simulate(), **fields)
    assert result.io.ios == pytest.approx(truth.ios(start_s, end_s), abs=3)
    assert result.io.iops == pytest.approx(100, rel=0.1)
    assert result.io.latency_us["mean"] > 0
    assert truth.ios(0, start_s) == pytest.approx(200, rel=0.15)

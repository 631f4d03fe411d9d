"""Window edges, mean power and I/O counts of whole runs, against the simulator's truth log."""

import argparse
import contextlib
import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np

from api.wiring import open_service
from drivers.sim.options import Options
from drivers.sim.process import Simulator
from rig.models.run import Run, Segment
from sequences.bench.service import Service
from tests.support.language import sequence_of
from tests.support.meters import bench_from
from tests.support.truth import Truth

_SLOW_IOPS = 13
_ONE_THREAD_JOBS: list[dict[str, object]] = [
    {"pattern": "random", "block_size": "4k", "read": "100%"},
    {"pattern": "random", "block_size": "4k", "read": "0%"},
    {"pattern": "sequential", "block_size": "128k", "read": "100%"},
    {"pattern": "sequential", "block_size": "128k", "read": "0%"},
    {"pattern": "random", "block_size": "4k", "read": "70%", "ramp": "200ms"},
]


def finished(service: Service, run: Run) -> Run:
    while not service.runs.get(run.id, first_segment=None).ended:
        time.sleep(0.5)
    if (run := service.runs.get(run.id)).error:
        raise SystemExit(run.error)
    return run


def measure(sequence: dict, bench_file: dict | None = None, **options: object) -> tuple[Run, Truth]:
    with tempfile.TemporaryDirectory() as name:
        log = Path(name) / "truth.jsonl"
        with Simulator(Options(truth_log=log, drift_ppm=100, jitter_s=0.002, **options)) as sim:
            bench = bench_from(sim.bench_file() | (bench_file or {}))
            with open_service(Path(name) / "data", bench) as service:
                run = finished(service, service.sequences.start(sequence_of(sequence)))
        return run, Truth(log)


def measure_jobs(workloads: list[dict[str, object]], **options: object) -> tuple[Run, Truth]:
    steps = [{"workload": job} for job in workloads]
    return measure({"steps": steps, "check_wiring": False}, **options)


def short_jobs(count: int, **changes: object) -> list[dict[str, object]]:
    kinds = itertools.islice(itertools.cycle(_ONE_THREAD_JOBS), count)
    return [kind | {"duration": "500ms"} | changes for kind in kinds]


def true_edges_s(segment: Segment, truth: Truth) -> tuple[float, float]:
    """From the first I/O's arrival, or the ramp's last completion, to the last completion.

    With several threads, it is the last one's first I/O, and the first one's last.
    """
    assert segment.io
    start_s, end_s = truth.host_s(segment.start_s), truth.host_s(segment.end_s)
    if segment.parameters["threads"] > 1:
        return truth.common_edges_s(start_s, end_s)
    first_s, last_s = truth.job_edges_s(start_s, end_s)
    if segment.parameters["ramp_s"]:
        first_s = truth.done_s[np.searchsorted(truth.done_s, last_s) - segment.io.ios]
    return first_s, last_s


def edge_errors_ms(segments: list[Segment], truth: Truth) -> tuple[list[float], ...]:
    """Each edge's error and stated uncertainty, and each mean power's error as a share."""
    errors_ms, stated_ms, power_errors = [], [], []
    for segment in segments:
        first_s, last_s = true_edges_s(segment, truth)
        for ours_s, true_s in ((segment.start_s, first_s), (segment.end_s, last_s)):
            errors_ms.append(abs(truth.host_s(ours_s) - true_s) * 1000)
            stated_ms.append(segment.sync.uncertainty_s * 1000)
        power_errors.append(abs(segment.power.mean_w / truth.mean_w(first_s, last_s) - 1))
    return errors_ms, stated_ms, power_errors


def report_edges(name: str, errors_ms: list[float], stated_ms: list[float]) -> None:
    median, p95, worst = np.percentile(errors_ms, [50, 95, 100])
    print(
        f"{name}: edge error median {median:.2f}, p95 {p95:.2f}, worst {worst:.2f} ms; stated "
        f"median {np.median(stated_ms):.2f}, most {max(stated_ms):.2f} ms, covering "
        f"{np.less_equal(errors_ms, stated_ms).sum()} of {len(errors_ms)} edges"
    )


def report_jobs(name: str, run: Run, truth: Truth) -> None:
    errors_ms, stated_ms, power_errors = edge_errors_ms(run.segments, truth)
    used = run.segments[0].io.engine
    report_edges(f"{used.name} {used.version}, {name}", errors_ms, stated_ms)
    counted = [it.io.ios / truth.ios(*true_edges_s(it, truth)) - 1 for it in run.segments]
    print(
        f"  at {np.median([it.io.iops for it in run.segments]):,.0f} IOPS, mean power is off by at "
        f"most {max(power_errors):.2%} and the I/O count by {max(counted, key=abs):+.2%}"
    )


def report_one_thread(engine: str, jobs: int) -> None:
    report_jobs("one thread", *measure_jobs(short_jobs(jobs, engine=engine)))


def report_many_threads(engine: str, jobs: int) -> None:
    job = {"pattern": "random", "block_size": "4k", "read": "70%", "duration": "3s"}
    run, truth = measure_jobs([job | {"engine": engine, "threads": 512}] * jobs)
    if engine == "fio":
        report_jobs("512 threads", run, truth)
        return
    # This window is a timer's, and no I/O's. Its error is the time that the miscounted I/Os took.
    errors_ms = [
        abs(it.io.ios - truth.ios(truth.host_s(it.start_s), truth.host_s(it.end_s)))
        / it.io.iops
        * 1e3
        for it in run.segments
    ]
    stated_ms = [it.sync.uncertainty_s * 1e3 for it in run.segments]
    report_edges(f"{engine}, 512 threads, by count", errors_ms, stated_ms)


def report_slow_drive(engine: str, jobs: int) -> None:
    client = files("drivers.sim").joinpath("profiles/client-sata.yaml").read_text()
    job = {"pattern": "random", "block_size": "4k", "read": "100%", "duration": "2s"}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(re.sub(r"service: \w+", f"service: {1 / _SLOW_IOPS}", client))
        file.flush()
        report_jobs(
            "a slow drive", *measure_jobs([job | {"engine": engine}] * jobs, profile=file.name)
        )


def report_busy_host(jobs: int) -> None:
    """Every core also runs a process that never rests."""
    with contextlib.ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            spinning = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: 0"]))
            stack.callback(spinning.kill)
        report_jobs("on a busy host", *measure_jobs(short_jobs(jobs, engine="fio")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=50, help="a tenth as many of the slow kinds")
    parser.add_argument("--engines", nargs="+", default=["fio", "builtin"])
    asked = parser.parse_args()
    print("Simulated bench, 100 ppm drift, 0-2 ms delivery jitter")
    for engine in asked.engines:
        report_one_thread(engine, asked.jobs)
        report_many_threads(engine, asked.jobs // 10)
        report_slow_drive(engine, asked.jobs // 10)
    report_busy_host(3 * asked.jobs)


if __name__ == "__main__":
    main()

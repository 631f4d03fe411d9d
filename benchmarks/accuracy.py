"""Window edges, mean power and I/O counts of whole runs, against the simulator's truth log."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from api.wiring import open_service
from drivers.sim.options import Options
from drivers.sim.process import Simulator
from rig.models.bench import BenchConfig
from rig.models.run import Run, Segment
from rig.models.sequence import Sequence
from sequences.service import Service
from tests.support.truth import Truth

ONE_THREAD_JOBS: list[dict[str, object]] = [
    {"pattern": "random", "block_size": "4k", "read": "100%"},
    {"pattern": "random", "block_size": "4k", "read": "0%"},
    {"pattern": "sequential", "block_size": "128k", "read": "100%"},
    {"pattern": "sequential", "block_size": "128k", "read": "0%"},
    {"pattern": "random", "block_size": "4k", "read": "70%", "ramp": "200ms"},
]


def finished(service: Service, run: Run) -> Run:
    while not service.run(run.id, first_segment=None).ended:
        time.sleep(0.5)
    if (run := service.run(run.id)).error:
        raise SystemExit(run.error)
    return run


def measure(sequence: dict, bench_file: dict | None = None, **options: object) -> tuple[Run, Truth]:
    with tempfile.TemporaryDirectory() as name:
        log = Path(name) / "truth.jsonl"
        with Simulator(Options(truth_log=log, drift_ppm=100, jitter_s=0.002, **options)) as sim:
            bench = BenchConfig.model_validate(sim.bench_file() | (bench_file or {}))
            with open_service(Path(name) / "data", bench) as service:
                run = finished(service, service.start_sequence(Sequence.model_validate(sequence)))
        return run, Truth(log)


def measure_jobs(workloads: list[dict[str, object]]) -> tuple[Run, Truth]:
    return measure({"steps": [{"workload": job} for job in workloads], "check_wiring": False})


def true_edges_s(segment: Segment, truth: Truth) -> tuple[float, float]:
    """From the first I/O's arrival, or the ramp's last completion, to the last completion."""
    assert segment.io
    first_s, last_s = truth.job_edges_s(truth.host_s(segment.start_s), truth.host_s(segment.end_s))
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


def report_one_thread(engine: str, jobs: int) -> None:
    kinds = [ONE_THREAD_JOBS[number % len(ONE_THREAD_JOBS)] for number in range(jobs)]
    run, truth = measure_jobs([kind | {"duration": "1s", "engine": engine} for kind in kinds])
    errors_ms, stated_ms, power_errors = edge_errors_ms(run.segments, truth)
    used = run.segments[0].io.engine
    covered = np.less_equal(errors_ms, stated_ms).sum()
    print(
        f"{used.name} {used.version}, {jobs} one-thread jobs: edge error median "
        f"{np.median(errors_ms):.2f} ms, p95 {np.percentile(errors_ms, 95):.2f} ms, worst "
        f"{max(errors_ms):.2f} ms; stated median {np.median(stated_ms):.2f} ms, covering {covered} "
        f"of {len(errors_ms)} edges; mean power off by at most {max(power_errors):.3%}"
    )


def report_many_threads(engine: str) -> None:
    mixed = {"pattern": "random", "block_size": "4k", "read": "70%", "engine": engine}
    run, truth = measure_jobs([mixed | {"duration": "15s", "threads": n} for n in (16, 128, 512)])
    for segment in run.segments:
        true_ios = truth.ios(truth.host_s(segment.start_s), truth.host_s(segment.end_s))
        print(
            f"  {segment.parameters['threads']} threads: {segment.end_s - segment.start_s:.2f} s "
            f"window, I/O count off by {segment.io.ios / true_ios - 1:+.2%}, stated uncertainty "
            f"{segment.sync.uncertainty_s * 1000:.1f} ms"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=50)
    parser.add_argument("--engines", nargs="+", default=["fio", "builtin"])
    arguments = parser.parse_args()
    print("Simulated bench, 100 ppm drift, 0-2 ms delivery jitter")
    for engine in arguments.engines:
        report_one_thread(engine, arguments.jobs)
        report_many_threads(engine)


if __name__ == "__main__":
    main()

"""fio as an `Engine`."""

import functools
import os
import re
import shutil
from typing import Any

import numpy as np

from drivers.host.computer import Computer, run_program
from drivers.workload import fio_job, fio_report
from drivers.workload.counter_window import CounterWatch, Edges
from drivers.workload.figures import Direction, Latencies, io_figures, series_points
from drivers.workload.fio_window import DIRECTIONS, ThreadTimeline, read_timeline
from drivers.workload.host_time import on_our_clock
from rig.errors import BadInput, Refused, WorkloadError
from rig.models.actions import Workload
from rig.models.run import EngineInfo
from rig.protocols import Checkpoint, IoResult, IoTarget

_OLDEST = (3, 30)  # the first that logs on CLOCK_MONOTONIC
_OVERDUE_S = 60


class FioEngine:
    def __init__(self, program: str | None = None, computer: Computer | None = None) -> None:
        named = None if computer and computer.clock else os.environ.get("RIG_FIO")
        if named and not (program or shutil.which(named)):
            raise BadInput(f"RIG_FIO names {named}, which is no program. Fix it, or unset it.")
        self._program = program or named or "fio"
        self._computer = computer or Computer()

    @functools.cached_property
    def version(self) -> str | None:
        """None if there is no working fio."""
        match = re.search(r"^fio-(\d+\.\d+\S*)", self._ask("--version"), re.MULTILINE)
        return match[1] if match else None

    def check(self, workload: Workload, target: IoTarget) -> None:
        fix = "or set `engine: builtin`"
        if self.version is None:
            raise Refused(f"fio was not found. Install it, set RIG_FIO to its path, {fix}.")
        if self._version_numbers < _OLDEST:
            raise Refused(f"fio {self.version} cannot time its I/O for us. Install 3.33+, {fix}.")
        if workload.io_engine and target.kind == "nbd":
            raise Refused(
                "`io_engine` applies to files and devices, and this target is NBD. Remove it."
            )
        if (needed := fio_job.io_engine(workload, target)) not in self._io_engines:
            raise Refused(f"This fio was built without `{needed}`. Install one that has it, {fix}.")

    def run(self, workload: Workload, target: IoTarget, checkpoint: Checkpoint) -> IoResult:
        assert self.version
        machine = self._computer.machine
        job_text = fio_job.job_text(workload, target, self._version_numbers)
        deadline_s = workload.ramp_s + workload.duration_s + _OVERDUE_S
        command = [self._program, "--output-format=json+", "--output=report.json", "job.fio"]
        if not workload.writes:
            command.insert(1, "--readonly")
        links = {fio_job.TARGET_LINK: str(target.path)}
        counters = CounterWatch(self._computer, workload, target)
        with self._computer.job_folder({"job.fio": job_text}, links) as folder:
            with counters.watching(checkpoint):
                status, output = run_program(machine, command, deadline_s, checkpoint, folder)
            if status is None:
                raise WorkloadError(
                    f"fio ran {_OVERDUE_S} s over and was stopped. Check the drive."
                )
            output = "\n".join([output, *machine.read_folder(folder, "report.json").values()])
            jobs = fio_report.finished_jobs(status, output, workload.threads, workload.duration_s)
            logs = machine.read_folder(folder, f"{fio_job.LOG_PREFIX}_[lb][aw]*.log")
        threads = [read_timeline(logs, n, job, workload) for n, job in enumerate(jobs, 1)]
        sharper = counters.edges(threads[0], sum(jobs[0][name]["io_bytes"] for name in DIRECTIONS))
        engine = EngineInfo(
            name="fio",
            version=self.version,
            io_engine=fio_job.io_engine(workload, target),
            job=job_text,
        )
        result = _common_stretch(workload, jobs, threads, engine, sharper)
        return on_our_clock(result, self._computer)

    @property
    def _version_numbers(self) -> tuple[int, int]:
        major, minor, *_ = re.findall(r"\d+", self.version or "0.0")
        return int(major), int(minor)

    @functools.cached_property
    def _io_engines(self) -> list[str]:
        return self._ask("--enghelp").split()

    def _ask(self, option: str) -> str:
        try:
            return run_program(self._computer.machine, [self._program, option], 20)[1]
        except OSError:
            return ""


def _common_stretch(
    workload: Workload,
    jobs: list[dict[str, Any]],
    threads: list[ThreadTimeline],
    engine: EngineInfo,
    sharper: Edges | None,
) -> IoResult:
    """Threads start up to a second apart, so fio's own totals fit no one stretch of time."""
    start_ms = max(thread.start_ms for thread in threads)
    end_ms = min(thread.end_ms for thread in threads)
    window_s = (end_ms - start_ms) / 1000
    if window_s < workload.duration_s / 10:
        raise WorkloadError(
            f"fio's {len(threads)} threads started so far apart that they hardly ran together. "
            "Lengthen `duration`."
        )
    edges_ms = np.linspace(start_ms, end_ms, series_points(window_s) + 1)
    directions = []
    for name in DIRECTIONS:
        latencies = Latencies()
        for job in jobs:
            latencies += fio_report.latencies(job, name)
        ios = np.sum([thread.ios_between(name, edges_ms) for thread in threads], axis=0)
        directions.append(Direction(ios.tolist(), latencies))
    method = "fio job_start" if "job_start" in jobs[0] else "fio latency log"
    uncertainty_ms = max(thread.uncertainty_ms for thread in threads)
    if sharper:  # the same I/Os, between truer edges
        start_ms, end_ms, uncertainty_ms = sharper
        method, window_s = "the kernel's counters", (end_ms - start_ms) / 1000
    warnings = []
    if len(threads) > 1:
        method += f", the stretch when all {len(threads)} threads ran"
        if window_s < 0.9 * workload.duration_s:
            warnings.append(
                f"All threads ran together for only {window_s:.2f} s of {workload.duration_s:g} s. "
                "Power and IOPS are from that stretch, but latencies are from the whole job. "
                "Lengthen `duration`."
            )
    return IoResult(
        start_ns=round(start_ms * 1e6),
        end_ns=round(end_ms * 1e6),
        uncertainty_s=uncertainty_ms / 1000,
        method=method,
        io=io_figures(directions[0], directions[1], window_s, workload.block_bytes, engine),
        warnings=warnings,
    )

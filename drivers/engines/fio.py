"""fio as an `Engine`."""

import functools
import os
import re
import shutil

from drivers.engines import fio_job, fio_report
from drivers.engines.counter_window import CounterWatch
from drivers.engines.deadlines import OVERDUE_S, pass_deadline_s, workload_deadline_s
from drivers.engines.fio_stretch import Finished, common_stretch, group_stretch
from drivers.engines.fio_window import DIRECTIONS, read_timeline
from drivers.engines.host_time import on_our_clock
from drivers.host.computer import Computer, run_program
from rig.errors import BadInput, Refused, WorkloadError
from rig.models.actions import Workload
from rig.models.finding import Finding
from rig.models.fio_group import FioGroup
from rig.models.run import EngineInfo
from rig.protocols import Checkpoint, IoResult, IoTarget
from rig.tool_versions import shortcoming, version_in


class FioEngine:
    def __init__(self, program: str | None = None, computer: Computer | None = None) -> None:
        named = None if computer and computer.clock else os.environ.get("RIG_FIO")
        if named and not (program or shutil.which(named)):
            raise BadInput(f"RIG_FIO names {named}, which is no program. Fix it, or unset it.")
        self._program = program or named or "fio"
        self._computer = computer or Computer()

    @functools.cached_property
    def version(self) -> str | None:
        """Returns fio's version, or None if there is no working fio."""
        match = re.search(r"^fio-(\d+\.\d+\S*)", self._ask("--version"), re.MULTILINE)
        return match[1] if match else None

    def check(self, workload: Workload, target: IoTarget) -> None:
        self._check_io_engine(fio_job.io_engine(workload, target), ", or set `engine: builtin`")
        if workload.io_engine not in (None, "psync") and target.kind == "nbd":
            raise Refused(
                "`io_engine` applies to files and devices, and this target is NBD. Remove it."
            )

    def check_group(self, group: FioGroup, target: IoTarget) -> None:
        for job in group.jobs:
            self._check_io_engine(fio_job.job_io_engine(job, target), "")
            fio_job.extent(job, target)

    def run(self, workload: Workload, target: IoTarget, checkpoint: Checkpoint) -> IoResult:
        duration_s = 0 if workload.is_one_pass else workload.duration_s
        text = fio_job.workload_text(workload, target, self._version_numbers)
        shapes = [fio_job.workload_shape(workload, target)] * workload.threads
        times_s = duration_s, workload_deadline_s(workload, target)
        counters = CounterWatch(self._computer, workload, target)
        with counters.watching(checkpoint):
            finished = self._run(text, shapes, times_s, workload.writes, target, checkpoint)
        moved_bytes = sum(finished.jobs[0][name]["io_bytes"] for name in DIRECTIONS)
        sharper = counters.edges(finished.threads[0], moved_bytes)
        result = common_stretch(finished, duration_s, sharper)
        return self.completed(result, finished, shapes[0].is_paced)

    def run_group(self, group: FioGroup, target: IoTarget, checkpoint: Checkpoint) -> IoResult:
        finished, shapes = self.finish_group(group, target, checkpoint), fio_job.group_shapes(group)
        result = group_stretch(finished, group.has_one_timing, any(shape.ramps for shape in shapes))
        if target.kind != "nbd" and not all(job.is_direct for job in group.jobs):
            result.io.cached = True
            result.findings.append(
                Finding(
                    "page_cache",
                    "A job lacks `direct=1`, so its speed is partly the page cache's, and it has "
                    "no work per watt. Add that option.",
                )
            )
        return self.completed(result, finished, all(shape.is_paced for shape in shapes))

    def finish_group(self, group: FioGroup, target: IoTarget, checkpoint: Checkpoint) -> Finished:
        text = fio_job.group_text(group, target, self._version_numbers)
        deadline_s = group.planned_s + OVERDUE_S
        for job in group.jobs:
            if not job.seconds("runtime"):
                deadline_s += pass_deadline_s(job.moved_bytes(target.capacity_bytes), 4096)
        shapes = fio_job.group_shapes(group)
        return self._run(text, shapes, (0, deadline_s), group.writes, target, checkpoint)

    def completed(self, result: IoResult, finished: Finished, is_paced: bool) -> IoResult:
        """Adds any CPU finding and converts to our clock. Paced threads spin, so they get none."""
        finding = None if is_paced else finished.cpu_finding
        result.io.cpu_limited = finding is not None
        result.findings.extend(filter(None, [finding]))
        return on_our_clock(result, self._computer)

    def _check_io_engine(self, io_engine: str, other_fix: str) -> None:
        if self.version is None:
            problem = "fio was not found. Install it, or set RIG_FIO to its path"
        elif too_old := shortcoming("fio", self._version_numbers):
            problem = too_old.rstrip(".")
        elif io_engine not in self._io_engines:
            problem = f"This fio was built without `{io_engine}`. Install one that has it"
        else:
            return
        raise Refused(f"{problem}{other_fix}.")

    def _run(
        self,
        text: str,
        shapes: list[fio_job.ThreadShape],
        times_s: tuple[float, float],
        writes: bool,
        target: IoTarget,
        checkpoint: Checkpoint,
    ) -> Finished:
        """Runs fio. `times_s` are each thread's least run time and the deadline for fio."""
        assert self.version
        machine = self._computer.machine
        command = [self._program, "--output-format=json+", "--output=report.json", "job.fio"]
        if not writes:
            command.insert(1, "--readonly")
        links = {fio_job.TARGET_LINK: str(target.path)}
        with self._computer.job_folder({"job.fio": text}, links) as folder:
            status, output = run_program(machine, command, times_s[1], checkpoint, folder)
            if status is None:
                raise WorkloadError("fio ran far over its time and was stopped. Check the drive.")
            output = "\n".join([output, *machine.read_folder(folder, "report.json").values()])
            jobs = fio_report.finished_jobs(status, output, len(shapes), times_s[0])
            logs = machine.read_folder(folder, f"{fio_job.LOG_PREFIX}_[lb][aw]*.log")
        threads = [read_timeline(logs, at + 1, job, shapes[at]) for at, job in enumerate(jobs)]
        io_engines = ", ".join(dict.fromkeys(re.findall(r"^ioengine=(.+)", text, re.MULTILINE)))
        engine = EngineInfo(name="fio", version=self.version, io_engine=io_engines, job=text)
        return Finished(jobs, threads, engine, machine.facts()["cpu_count"])

    @property
    def _version_numbers(self) -> tuple[int, int]:
        return version_in(self.version or "") or (0, 0)

    @functools.cached_property
    def _io_engines(self) -> list[str]:
        return self._ask("--enghelp").split()

    def _ask(self, option: str) -> str:
        try:
            return run_program(self._computer.machine, [self._program, option], 20)[1]
        except OSError:
            return ""

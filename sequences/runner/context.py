"""The `StepContext` that a step is run with."""

import contextlib
import logging
import time
from collections.abc import Generator, Iterator
from typing import Any

from rig.analysis.health import judged_cap
from rig.analysis.segments import build_segment
from rig.errors import InstrumentError, Refused, RigError
from rig.kinds.step import HOST_TIMER, IoWork, LiveTrace, RunSupply, Window
from rig.models.actions import UnderSettings, Workload
from rig.models.condition import DriveCondition
from rig.models.drive import DriveIdentity
from rig.models.requests import PlannedStep
from rig.models.run import IoFigures, Segment, Sync
from rig.models.sequence import Sequence, Step
from rig.protocols import AppliedSettings, Drive, Engines, IoTarget, TimedRead
from rig.storage.trace.reader import Trace
from sequences.bench.drive_setup import applied, wanted_cap
from sequences.runner.execution import Execution
from sequences.runner.planner import NO_TARGET
from sequences.runner.smart_log import SmartLog
from sequences.steps import workload as workload_step

log = logging.getLogger(__name__)


class RunContext:
    def __init__(
        self,
        execution: Execution,
        sequence: Sequence,
        step: Step,
        planned: PlannedStep,
        may_write: bool,
        drive: Drive | None,
        condition: DriveCondition,
        supply: RunSupply,
        memory: dict[Any, Any],
    ) -> None:
        self.step, self.condition, self.supply, self.memory = step, condition, supply, memory
        self.planned = planned
        self.control = drive.control if drive else None
        self.engines: Engines = execution.bench
        self.meter: LiveTrace = execution.captures
        self.replays_folder = execution.store.replays_folder
        self.checkpoint, self.wait, self.log = execution.checkpoint, execution.wait, execution.log
        self.set_phase = execution.progress.set_phase
        self._execution, self._sequence, self._drive = execution, sequence, drive
        self._may_write = may_write
        self._claim: IoTarget | None = None
        self._held: AppliedSettings | None = None  # settings that last for the whole step

    @property
    def identity(self) -> DriveIdentity | None:
        return self._drive.identity() if self._drive else None

    def segments(self) -> Generator[Segment, None, None]:
        """Runs the step, with the SMART readings and settings that its kind leaves to us."""
        kind, action = self.step.kind, self.step.action
        under = action if isinstance(action, UnderSettings) and not action.is_as_found else None
        smart = self._smart_log(None if kind.reads_smart or action.is_passive else self._drive)
        with contextlib.ExitStack() as stack:
            if under and not kind.applies_settings:
                self._held = stack.enter_context(self._applied(under))
            for segment in stack.enter_context(contextlib.closing(self._run_kind())):
                if segment.health is None:
                    smart.read()
                    smart.add_to(segment)
                smart.restart()
                if self._held:
                    segment.settings = self._held.values
                self._note_cap(segment, under)
                yield segment

    def _run_kind(self) -> Generator[Segment, None, None]:
        """An unexpected error names the kind's module, as that may be a plug-in's."""
        run = self.step.kind.run
        try:
            if isinstance(segments := run(self.step.action, self), Segment):
                raise TypeError("`run` must `yield` each segment, and not return one")
            yield from segments
        except (RigError, OSError):
            raise
        except Exception as error:
            log.exception("The step %r met an unexpected error", self.step.title)
            raise RigError(
                f"The step {self.step.title!r} failed in {run.__module__}, with "
                f"{type(error).__name__}: {error}. Report this to that module's authors."
            ) from None

    def target(self, writes: bool) -> IoTarget:
        self._check_declared(writes)
        return self._own_drive().io_target(writes)

    @contextlib.contextmanager
    def claimed(self) -> Iterator[IoTarget]:
        if self._claim:
            yield self._claim
            return
        self._own_drive().prepare(self.checkpoint)
        try:
            with self._own_drive().claimed(self._may_write) as self._claim:
                yield self._claim
        finally:
            self._claim = None

    def timed_reads(self, count: int, gap_s: float, block_bytes: int = 4096) -> list[TimedRead]:
        with self.claimed() as target:
            prober = self.engines.prober
            return prober.timed_ios(target, count, gap_s, block_bytes, self.checkpoint)

    def run_workload(self, workload: Workload) -> Segment:
        capacity_bytes = self.condition.capacity_bytes
        self._check_declared(workload.writes)
        if workload.used_bytes(capacity_bytes) > self.step.action.used_bytes(capacity_bytes):
            raise Refused(
                f"The {self.step.key} step's workload goes beyond its span or its target."
            )
        return workload_step.measure(workload, self)

    def run_io(self, work: IoWork, under: UnderSettings | None = None) -> Segment | None:
        self._own_drive().prepare(self.checkpoint)
        smart = self._smart_log(self._drive)
        with self.claimed() as target, self._applied(under or UnderSettings()) as settings:
            result = work(target, smart.checkpoint)
            smart.read()  # before the drive cools
        if result is None:
            return None
        sync = Sync(method=result.method, uncertainty_s=result.uncertainty_s)
        segment = self.measure((result.start_ns, result.end_ns), sync, result.io)
        segment.settings = settings.values
        segment.add_findings(result.findings)
        smart.add_to(segment)
        self._note_cap(segment, under)
        return segment

    @contextlib.contextmanager
    def measuring(self, sync: Sync = HOST_TIMER) -> Iterator[Window]:
        self.meter.expect_edge(0)
        window, start_ns = Window(), time.monotonic_ns()
        yield window
        window.segment = self.measure((start_ns, time.monotonic_ns()), sync)

    def measure(
        self, window_ns: tuple[int, int], sync: Sync = HOST_TIMER, io: IoFigures | None = None
    ) -> Segment:
        trace = self.meter.trace_until(window_ns[1] + round(min(sync.uncertainty_s, 1) * 1e9))
        (start_s, start_doubt_s), (end_s, end_doubt_s) = map(
            self.meter.clock(trace).locate, window_ns
        )
        if io:
            io.edge_uncertainty_s = sync.uncertainty_s
        sync = Sync(
            method=f"{sync.method}, through the clock map",
            uncertainty_s=sync.uncertainty_s + max(start_doubt_s, end_doubt_s),
        )
        return self.measure_samples(
            trace, (trace.index_at(start_s), trace.index_at(end_s)), sync, io
        )

    def measure_samples(
        self, trace: Trace, indices: tuple[int, int], sync: Sync, io: IoFigures | None = None
    ) -> Segment:
        step, start, stop = self.step, indices[0], max(indices[1], indices[0] + 1)
        if stop > trace.end_index + 1:
            self.meter.check()
            raise InstrumentError("The trace ends before the step does. Check the meter's link.")
        return build_segment(
            self._execution.run,
            trace,
            (start, stop),
            sync,
            io,
            self._execution.captures.logic_trace(),
            name=step.title,
            kind="workload" if io else "idle" if "idle" in step.action.measures else "window",
            test=step.test_id,
            role=step.segment_role,
            parameters=step.action.parameters,
            is_one_job=step.action.is_one_job,
            drive_condition=self.condition.label if io else None,
        )

    def _own_drive(self) -> Drive:
        if not (self._drive and self.step.action.needs_drive):
            raise Refused(NO_TARGET)
        return self._drive

    def _check_declared(self, writes: bool) -> None:
        if writes and not self._may_write:
            raise Refused(
                f"The {self.step.key} step tried to write, which the plan did not list. Its "
                "plug-in must declare `writes` in its settings."
            )

    def _applied(self, under: UnderSettings) -> contextlib.AbstractContextManager[AppliedSettings]:
        if self._held is None:
            return applied(self.control, under.condition, wanted_cap(self.identity, under))
        if not (under.is_as_found or under is self.step.action):
            raise Refused("The step has a `condition` or a cap, so its workload can have none.")
        return contextlib.nullcontext(self._held)

    def _note_cap(self, segment: Segment, under: UnderSettings | None) -> None:
        if under and (cap := wanted_cap(self.identity, under)):
            segment.cap = judged_cap(cap, segment.power)

    def _smart_log(self, drive: Drive | None) -> SmartLog:
        smart = SmartLog(self._execution, self._sequence, self.step, drive)
        smart.read()
        return smart

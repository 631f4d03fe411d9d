"""One run from queue to end: its capture, its progress, and its ways out."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator

from rig.analysis.checks import check_floor, check_rails
from rig.analysis.joined import shift_segment
from rig.capture.clock import ClockMap
from rig.errors import (
    BadInput,
    Cancelled,
    CaptureKilled,
    InstrumentError,
    LimitTripped,
    Refused,
    RigError,
    StorageError,
    describe,
)
from rig.models.fields import Keep
from rig.models.run import LogEntry, Mark, Progress, Run, RunState, Segment, now
from rig.storage import audit
from rig.storage.locks import Lock
from rig.storage.store import Store
from rig.storage.trace.manifest import PEAK_WINDOWS_S
from rig.storage.trace.reader import Trace
from sequences.bench.hardware import Hardware
from sequences.runner.captures import Captures
from sequences.runner.recovery import describe_captures, finish, mark_unsaved

_POLL_S = 0.05
_PROGRESS_EVERY_S = 0.25
_CALM_AFTER_S, _CALM_POLL_S = 3, 0.5  # a long step should cost the host little
_THIN_EVERY_S = 20
_SAMPLES_DEADLINE_S = 15
_CLOCK_POINTS_NS = 300_000_000  # by then the clock map has a point past an edge
_EDGE_S = max(PEAK_WINDOWS_S.values()) + 1  # samples so near an edge can decide a peak
_EDGE_DOUBT_S = 75  # an engine can start, or report its end, so much later than planned

log = logging.getLogger(__name__)


class StreamEnded(InstrumentError):
    """The stream is over, with no fault."""


class Execution:
    def __init__(
        self,
        store: Store,
        bench: Hardware,
        run: Run,
        body: Callable[["Execution"], None],
        ownership: Lock | None = None,
    ) -> None:
        self.run = run
        self.bench = bench
        self.stop_asked = threading.Event()
        self.store = store
        self._body, self._caller = body, audit.who()
        self._ownership = ownership or store.own(run.id)
        self.captures = Captures(run, bench, store.run_folder(run.id))
        self.finish_recording: Callable[[Segment, Trace], None] | None = None
        self._lock = threading.RLock()  # marks and windows come from other threads
        self._capturing = threading.Event()
        self._abort: tuple[RunState, str] | None = None
        self._in_teardown = self._skips_teardown = False
        self._step = Progress(step=0, steps=1, name=run.name, elapsed_s=0, remaining_s=None)
        self._step_name = run.name
        self._started_s = self._step_started_s = time.monotonic()
        self._step_planned_s = self._later_planned_s = math.inf
        self._next_progress_s = self._next_thinning_s = 0.0
        self._opening_edge_s = 0.0, 0.0
        store.catalog.save(run)

    def abort(self, state: RunState, reason: str, teardown: bool = True) -> None:
        self._abort = self._abort or (state, reason)
        self._skips_teardown |= not teardown

    def begin_teardown(self) -> None:
        """From here on neither a cancel nor a lost meter stops a step."""
        self._in_teardown = True

    def execute(self) -> None:
        run = self.run
        audit.caller.set(self._caller)
        with self.store.audit.taking_notes(run.id):
            self._end(self._run_body())
        log.info("Run %s (%s) is %s. %s", run.id, run.name, run.state, run.error or "")

    def renew_captures(self) -> None:
        """Closes them for another attempt. Run time goes on after a gap."""
        self.captures.stop()
        describe_captures(self.store, self.run)
        self.captures.thin([])
        self.run.attempt += 1
        self._capturing.clear()
        self.captures = Captures(self.run, self.bench, self.store.run_folder(self.run.id))
        self.save()

    def start_capture(self, keep: Keep, duration_s: float | None = None) -> None:
        self.captures.start(keep, duration_s)
        self.save()
        self.trace_until(time.monotonic_ns() - _CLOCK_POINTS_NS // 2)
        self._capturing.set()

    def begin_step(
        self, number: int, steps: int, name: str, planned_s: float, later_s: float
    ) -> None:
        self._step = Progress(step=number, steps=steps, name=name, elapsed_s=0, remaining_s=None)
        self._step_name, self._step_started_s = name, time.monotonic()
        self._step_planned_s, self._later_planned_s = planned_s, later_s
        self._next_progress_s = 0

    def set_phase(self, phase: str | None, planned_s: float = 0) -> None:
        """What the step is busy with, and how long that will take at least."""
        so_far_s = time.monotonic() - self._step_started_s
        self._step_planned_s = max(self._step_planned_s, so_far_s + planned_s)
        self._step.name = f"{self._step_name}: {phase}" if phase else self._step_name

    def log(self, text: str) -> None:
        """On disk when this returns."""
        self.run.log.append(LogEntry(text=text))
        self.save()
        log.warning("%s", text)

    def clock(self, trace: Trace) -> ClockMap:
        calibration = self.run.capture and self.run.capture.calibration
        return trace.clock(calibration.delay_bound_s if calibration else math.inf)

    def expect_edge(self, in_s: float) -> None:
        """A window is about to open, so the samples around then must outlast thinning."""
        edge_s = self.captures.captured_s + in_s
        self._opening_edge_s = edge_s - _EDGE_S, edge_s + _EDGE_DOUBT_S + _EDGE_S

    def checkpoint(self) -> None:
        """Called often by whatever takes time. Raises when the run must stop."""
        self.raise_if_aborted()
        now_s = time.monotonic()
        is_calm = now_s > self._step_started_s + _CALM_AFTER_S
        if is_calm and now_s < self._next_progress_s:
            return
        with contextlib.suppress(*[RigError] * self._in_teardown):
            self.check_meter()
        if now_s >= self._next_progress_s:
            self._next_progress_s = now_s + (_CALM_POLL_S if is_calm else _PROGRESS_EVERY_S)
            self._save_progress(now_s)
        if now_s >= self._next_thinning_s:
            self._next_thinning_s = now_s + _THIN_EVERY_S
            recent_s = self.captures.captured_s - _EDGE_DOUBT_S - _EDGE_S, math.inf
            marks_s = [(mark.time_s - _EDGE_S, mark.time_s + _EDGE_S) for mark in self.run.marks]
            self.captures.thin([self._opening_edge_s, recent_s, *marks_s])

    def wait(self, duration_s: float) -> None:
        """Ends early only if a recording is asked to stop."""
        end_s = time.monotonic() + duration_s
        while (left_s := end_s - time.monotonic()) > 0 and not self.stop_asked.is_set():
            self.checkpoint()
            self.stop_asked.wait(min(left_s, _POLL_S))
        self.raise_if_aborted()

    def trace_until(self, monotonic_ns: int) -> Trace:
        """The trace, once it has had time to reach a host time. It may end sooner."""
        deadline_s = time.monotonic() + _SAMPLES_DEADLINE_S
        while not (status := self.captures.status()).ended:
            if status.heard_until_ns >= monotonic_ns + _CLOCK_POINTS_NS:
                trace = self.captures.trace()
                if len(trace.arrivals()):
                    meter_s, _ = trace.clock().locate(monotonic_ns)
                    if trace.index_at(meter_s) <= trace.end_index:
                        return trace
            if not self._capturing.is_set():
                self.raise_if_aborted()
            if time.monotonic() > deadline_s:
                raise InstrumentError(
                    f"The meter's samples are over {_SAMPLES_DEADLINE_S} s late. Check its trigger "
                    "mode and its link."
                )
            time.sleep(_POLL_S)
        return self.captures.trace()

    @contextlib.contextmanager
    def while_capturing(self) -> Iterator[None]:
        """For another thread. The run does not end meanwhile."""
        self._capturing.wait(_SAMPLES_DEADLINE_S)
        with self._lock:
            if not self._capturing.is_set() or self.run.ended_at:
                raise Refused("The recording is not running. This works only while it is.")
            yield

    def mark(self, name: str) -> Mark:
        asked_ns = time.monotonic_ns()
        with self.while_capturing():
            if any(mark.name == name for mark in self.run.marks):
                raise BadInput(f"A mark is already called {name!r}. Choose another name.", "name")
            time_s, uncertainty_s = self.captures.trace().clock().locate(asked_ns)
            mark = Mark(name=name, time_s=max(time_s, 0), uncertainty_s=uncertainty_s)
            self.run.marks = sorted([*self.run.marks, mark], key=lambda mark: mark.time_s)
            self.store.catalog.save(self.run)
        return mark

    def supersede(self, step: int) -> None:
        """The step is taken again, so what an earlier attempt found no longer counts."""
        run = self.run
        if run.attempt == 1:
            return
        run.steps_done = [number for number in run.steps_done if number != step]
        run.unsupported = [it for it in run.unsupported if it.step != step]
        earlier = [segment for segment in run.current_segments if segment.step == step]
        with self._lock:
            self.store.catalog.save(run, superseded=[segment.id for segment in earlier])
        for segment in earlier:
            segment.superseded = True

    def add_segment(self, segment: Segment) -> None:
        assert self.run.capture
        if suspension := self.captures.suspension():
            raise InstrumentError(suspension)
        self._check(segment)
        segment.attempt = self.run.attempt
        shift_segment(segment, self.run.capture.start_s)
        self.run.segments.append(segment)
        self.save()

    def save(self) -> None:
        with self._lock:
            self.store.catalog.save(self.run)

    def _run_body(self) -> RunState:
        run = self.run
        try:
            self.raise_if_aborted()
            run.state, run.started_at = "running", run.started_at or now()
            self._started_s = time.monotonic()
            self.save()
            log.info("Run %s (%s) is running.", run.id, run.name)
            self._body(self)
        except Cancelled:
            assert self._abort
            state, run.error = self._abort
            return state
        except Exception as error:
            run.error = _reported(error)
            return _state_after(error)
        return "finished"

    def _check(self, segment: Segment) -> None:
        assert self.run.capture
        segment.add_findings(check_rails(segment, self.bench.config))
        if segment.zero is None:
            segment.add_findings(check_floor(segment, self.run.capture.channels))

    def raise_if_aborted(self) -> None:
        if self._abort and (self._skips_teardown or not self._in_teardown):
            raise Cancelled(self._abort[1])

    def check_meter(self) -> None:
        """Raises with the meter's own reason if its stream is over."""
        status = self.captures.status()
        if status.error:
            raise (CaptureKilled if status.killed else InstrumentError)(status.error)
        if status.ended:
            raise StreamEnded(
                f"The meter ended the stream by itself after {self.captures.captured_s:.3f} s. "
                "Check whether it was stopped from its front panel."
            )

    def _save_progress(self, now_s: float) -> None:
        step_left_s = max(self._step_planned_s - (now_s - self._step_started_s), 0)
        remaining_s = step_left_s + self._later_planned_s
        self.run.progress = self._step.model_copy(
            update={
                "elapsed_s": round(now_s - self._started_s, 2),
                "remaining_s": round(remaining_s, 2) if math.isfinite(remaining_s) else None,
            }
        )
        with contextlib.suppress(StorageError):  # on a full disk, the capture gives the cause
            self.store.catalog.save_progress(self.run)

    def _end(self, state: RunState) -> None:
        run = self.run
        with self._lock:
            run.ended_at = now()
        self._capturing.set()  # nobody need wait for it any longer
        try:
            self._end_captures()
        except Exception as error:
            # A trip is the cause of whatever else went wrong, such as I/O to an unpowered drive.
            if state == "finished" or isinstance(error, LimitTripped):
                state, run.error = _state_after(error), _reported(error)
            elif describe(error) != run.error:
                run.add_finding("teardown", _reported(error))
        try:
            finish(run, state)
            self.save()
        except StorageError:
            mark_unsaved(self.store, run.id)
            raise
        finally:
            if self._ownership:
                self._ownership.release()

    def _end_captures(self) -> None:
        run = self.run
        fault = self.captures.stop()
        known = len(run.segments)
        describe_captures(self.store, run)
        if self.finish_recording and run.segments[known:]:
            self.finish_recording(run.segments[known], self.captures.trace())
        for segment in run.segments[known:]:
            self._check(segment)
        self.save()
        self.captures.thin([])
        if fault:
            raise fault


def _state_after(error: Exception) -> RunState:
    return "interrupted" if isinstance(error, CaptureKilled) else "failed"


def _reported(error: Exception) -> str:
    if not isinstance(error, RigError | OSError):
        log.error("A run met an unexpected error", exc_info=error)
    return describe(error)

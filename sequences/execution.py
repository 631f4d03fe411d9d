"""One run from queue to end: its capture, its progress, and its ways out."""

import logging
import math
import threading
import time
from collections.abc import Callable

from rig.analysis.checks import check_rails
from rig.capture import CaptureOrder, CaptureStatus
from rig.errors import Cancelled, InstrumentError, Refused, RigError, describe
from rig.models.fields import Keep
from rig.models.run import Capture, Mark, Progress, Run, RunState, Segment, now
from rig.store import Store
from rig.trace.manifest import PEAK_WINDOWS_S
from rig.trace.reader import Trace
from rig.trace.writer import thin
from sequences.bench import Bench
from sequences.closing import clock_map, describe_capture

CAPTURE_FOLDER = "meter-0"

_POLL_S = 0.05
_PROGRESS_EVERY_S = 0.25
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
        self, store: Store, bench: Bench, run: Run, body: Callable[["Execution"], None]
    ) -> None:
        self.run = run
        self.bench = bench
        self.stop_asked = threading.Event()
        self._store = store
        self._body = body
        self._ownership = store.own(run.id)
        self._folder = store.run_folder(run.id) / CAPTURE_FOLDER
        self._lock = threading.Lock()  # marks come from other threads
        self._capturing = threading.Event()
        self._abort: tuple[RunState, str] | None = None
        self._step = Progress(step=0, steps=1, name=run.name, elapsed_s=0, remaining_s=None)
        self._started_s = self._step_started_s = time.monotonic()
        self._step_planned_s = self._later_planned_s = math.inf
        self._next_progress_s = self._next_thinning_s = 0.0
        self._opening_edge_s = 0.0, 0.0
        store.catalog.save(run)

    def abort(self, state: RunState, reason: str) -> None:
        self._abort = self._abort or (state, reason)

    def execute(self) -> None:
        run = self.run
        state: RunState = "finished"
        try:
            self._raise_if_aborted()
            run.state, run.started_at = "running", now()
            self._started_s = time.monotonic()
            self.save()
            self._body(self)
        except Cancelled:
            assert self._abort
            state, run.error = self._abort
        except Exception as error:
            state, run.error = "failed", _reported(error)
        self._end(state)

    def start_capture(self, keep: Keep, duration_s: float | None = None) -> None:
        rails = [str(rail) for rail in self.bench.config.rails]
        order = CaptureOrder(folder=self._folder, rails=rails, keep=keep, duration_s=duration_s)
        info = self.bench.instrument.start_capture(order)
        self.run.period_s = info.period_s
        self.run.warnings += info.warnings
        capture = Capture(
            folder=CAPTURE_FOLDER,
            period_s=info.period_s,
            keep=Trace(self._folder).manifest.keep,
            channels=info.channels,
            settings=info.settings,
        )
        self.run.sources[0].captures.append(capture)
        self.save()
        self.trace_until(time.monotonic_ns() - _CLOCK_POINTS_NS // 2)
        self._capturing.set()

    def begin_step(
        self, number: int, steps: int, name: str, planned_s: float, later_s: float
    ) -> None:
        self._step = Progress(step=number, steps=steps, name=name, elapsed_s=0, remaining_s=None)
        self._step_started_s = time.monotonic()
        self._step_planned_s, self._later_planned_s = planned_s, later_s
        self._next_progress_s = 0

    def expect_edge(self, in_s: float) -> None:
        """A window is about to open, so the samples around then must outlast thinning."""
        edge_s = self._captured_s + in_s
        self._opening_edge_s = edge_s - _EDGE_S, edge_s + _EDGE_DOUBT_S + _EDGE_S

    def checkpoint(self) -> None:
        """Called often by whatever takes time. Raises when the run must stop."""
        self._raise_if_aborted()
        status = self._capture_status()
        self._raise_if_ended(status)
        now_s = time.monotonic()
        if now_s >= self._next_progress_s:
            self._next_progress_s = now_s + _PROGRESS_EVERY_S
            self._save_progress(now_s)
        if now_s >= self._next_thinning_s:
            self._next_thinning_s = now_s + _THIN_EVERY_S
            recent_s = self._captured_s - _EDGE_DOUBT_S - _EDGE_S, math.inf
            marks_s = [(mark.time_s - _EDGE_S, mark.time_s + _EDGE_S) for mark in self.run.marks]
            thin(self._folder, [self._opening_edge_s, recent_s, *marks_s])

    def wait(self, duration_s: float) -> None:
        """Ends early only if a recording is asked to stop."""
        end_s = time.monotonic() + duration_s
        while (left_s := end_s - time.monotonic()) > 0 and not self.stop_asked.is_set():
            self.checkpoint()
            self.stop_asked.wait(min(left_s, _POLL_S))

    def trace_until(self, monotonic_ns: int) -> Trace:
        """The trace, once it has had time to reach a host time. It may end sooner."""
        deadline_s = time.monotonic() + _SAMPLES_DEADLINE_S
        while not (status := self._capture_status()).ended:
            if status.heard_until_ns >= monotonic_ns + _CLOCK_POINTS_NS:
                trace = Trace(self._folder)
                if len(trace.arrivals()):
                    meter_s, _ = clock_map(trace).locate(monotonic_ns)
                    if trace.index_at(meter_s) <= trace.end_index:
                        return trace
            if not self._capturing.is_set():
                self._raise_if_aborted()
            if time.monotonic() > deadline_s:
                raise InstrumentError(
                    f"The meter's samples are over {_SAMPLES_DEADLINE_S} s late. Check its trigger "
                    "mode and its link."
                )
            time.sleep(_POLL_S)
        return Trace(self._folder)

    def mark(self, name: str) -> Mark:
        asked_ns = time.monotonic_ns()
        self._capturing.wait(_SAMPLES_DEADLINE_S)
        with self._lock:
            if not self._capturing.is_set() or self.run.ended_at:
                raise Refused("The recording is not running. Marks go in while it is.")
            time_s, uncertainty_s = clock_map(Trace(self._folder)).locate(asked_ns)
            mark = Mark(name=name, time_s=max(time_s, 0), uncertainty_s=uncertainty_s)
            self.run.marks = sorted([*self.run.marks, mark], key=lambda mark: mark.time_s)
            self._store.catalog.save(self.run)
        return mark

    def add_segment(self, segment: Segment) -> None:
        segment.warnings += check_rails(segment, self.bench.config)
        self.run.segments.append(segment)
        self.save()

    def save(self) -> None:
        with self._lock:
            self._store.catalog.save(self.run)

    @property
    def _captured_s(self) -> float:
        return self.run.samples * (self.run.period_s or 0)

    def _capture_status(self) -> CaptureStatus:
        status = self.bench.instrument.capture_status()
        self.run.samples = max(self.run.samples, status.samples)
        return status

    def _raise_if_aborted(self) -> None:
        if self._abort:
            raise Cancelled(self._abort[1])

    def _raise_if_ended(self, status: CaptureStatus) -> None:
        if status.error:
            raise InstrumentError(status.error)
        if status.ended:
            raise StreamEnded(
                f"The meter ended the stream by itself after {self._captured_s:.3f} s. "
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
        self._store.catalog.save_progress(self.run)

    def _end(self, state: RunState) -> None:
        run = self.run
        with self._lock:
            run.ended_at = now()
        self._capturing.set()  # nobody need wait for it any longer
        try:
            if run.capture:
                self._end_capture()
        except Exception as error:
            if state == "finished":
                state, run.error = "failed", _reported(error)
            elif describe(error) != run.error:
                run.warnings.append(_reported(error))
        try:
            run.state, run.progress = state, None
            self.save()
        finally:
            if self._ownership:
                self._ownership.release()

    def _end_capture(self) -> None:
        run = self.run
        try:
            status = self.bench.instrument.stop_capture()
        finally:
            describe_capture(self._store, run)
        if run.kind == "recording":
            for segment in run.segments:
                segment.warnings += check_rails(segment, self.bench.config)
        self.save()
        thin(self._folder, [])
        if status.error:
            raise InstrumentError(status.error)


def _reported(error: Exception) -> str:
    if not isinstance(error, RigError | OSError):
        log.error("A run met an unexpected error", exc_info=error)
    return describe(error)

"""One run from queue to end: its segments and marks, and its ways out."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator

from rig.analysis.checks import check_floor, check_rails
from rig.analysis.joined import shift_segment
from rig.errors import (
    BadInput,
    Cancelled,
    InstrumentError,
    Refused,
    RigError,
)
from rig.meters.accuracy import knowledge_of
from rig.models.fields import Keep
from rig.models.run import LogEntry, Mark, Run, RunState, Segment, now
from rig.models.sequence import Sequence
from rig.storage import audit
from rig.storage.locks import Lock
from rig.storage.store import Store
from rig.storage.trace.reader import Trace
from sequences.bench.hardware import Hardware
from sequences.runner.captures import SAMPLES_DEADLINE_S, Captures
from sequences.runner.progress import ProgressLog
from sequences.runner.recovery import describe_captures, end_run, reported, state_after

Finish = Callable[[Segment, Trace], None]
"""Adds figures to the whole segment of a recording that measures the meter itself."""

_POLL_S, _RESTING_POLL_S = 0.05, 0.25
_RECENT_ZEROS = 20

log = logging.getLogger(__name__)


class Execution:
    def __init__(
        self,
        store: Store,
        bench: Hardware,
        run: Run,
        body: Callable[["Execution"], None],
        sequence: Sequence | None = None,
        ownership: Lock | None = None,
    ) -> None:
        self.run = run
        self.bench = bench
        self.stop_asked = threading.Event()
        self.store = store
        self._body, self._sequence, self._caller = body, sequence, audit.who()
        self._ownership = ownership or store.own(run.id)
        self.captures = Captures(run, bench, store.run_folder(run.id))
        self.finish_recording: Finish | None = None
        self._lock = threading.RLock()  # marks and windows come from other threads
        self._capturing = threading.Event()
        self._abort: tuple[RunState, str] | None = None
        self._in_teardown = self._skips_teardown = False
        self.progress = ProgressLog(store, run)
        store.catalog.save(run)

    def abort(self, state: RunState, reason: str, teardown: bool = True) -> None:
        self._abort = self._abort or (state, reason)
        if not teardown:
            self._skips_teardown = True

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
        """Closes the captures for another attempt. The run's time axis continues after a gap."""
        self.captures.stop()
        describe_captures(self.store, self.run)
        self.captures.thin([])
        self.run.attempt += 1
        self._capturing.clear()
        self.captures = Captures(self.run, self.bench, self.store.run_folder(self.run.id))
        self.save()

    def start_capture(self, keep: Keep, duration_s: float | None = None) -> None:
        meter = self.run.sources[0].meter
        assert meter
        zero_runs = self.store.catalog.zeros(_RECENT_ZEROS)
        known = knowledge_of(meter, self.bench.config, zero_runs)
        if self.finish_recording:  # a new calibration must not rest on an old one
            known.loads, known.findings = {}, []
        self.captures.start(keep, duration_s, known)
        self.save()
        self.captures.await_start(self.raise_if_aborted)
        self._capturing.set()

    def log(self, text: str) -> None:
        """Adds a line to the run's log, and saves the run before returning."""
        self.run.log.append(LogEntry(text=text))
        self.save()
        log.warning("%s", text)

    def checkpoint(self) -> None:
        """Raises if the run must stop. Anything that takes time calls this often."""
        self.raise_if_aborted()
        if self.progress.is_resting:
            return
        try:
            self.captures.check()
        except RigError:
            if not self._in_teardown:
                raise
        self.progress.save_if_due()
        self.captures.thin_if_due()

    def wait(self, duration_s: float) -> None:
        """Waits for the duration, or until a recording is asked to stop."""
        end_s = time.monotonic() + duration_s
        while (left_s := end_s - time.monotonic()) > 0 and not self.stop_asked.is_set():
            self.checkpoint()
            poll_s = _RESTING_POLL_S if self.progress.is_resting else _POLL_S
            self.stop_asked.wait(min(left_s, poll_s))
        self.raise_if_aborted()

    @contextlib.contextmanager
    def while_capturing(self) -> Iterator[None]:
        """Keeps the run from ending while another thread works on its capture."""
        self._capturing.wait(SAMPLES_DEADLINE_S)
        with self._lock:
            if not self._capturing.is_set() or self.run.ended_at:
                raise Refused("The recording is not running. This works only while it is.")
            yield

    def mark(self, name: str, meta: dict[str, str]) -> Mark:
        asked_ns = time.monotonic_ns()
        with self.while_capturing():
            if any(mark.name == name for mark in self.run.marks):
                raise BadInput(f"A mark is already called {name!r}. Choose another name.", "name")
            time_s, uncertainty_s = self.captures.trace().clock().locate(asked_ns)
            mark = Mark(name=name, time_s=max(time_s, 0), uncertainty_s=uncertainty_s, meta=meta)
            if self.run.marks and mark.time_s < self.run.marks[-1].time_s:
                self.run.marks = sorted([*self.run.marks, mark], key=lambda mark: mark.time_s)
                self.store.catalog.save(self.run)
            else:
                self.store.catalog.append_mark(self.run.id, mark)
                self.run.marks.append(mark)
        return mark

    def supersede(self, step: int) -> None:
        """Discards what an earlier attempt found for a step that is being run again."""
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
            self.progress.started_s = time.monotonic()
            self.save()
            log.info("Run %s (%s) is running.", run.id, run.name)
            self._body(self)
        except Cancelled:
            assert self._abort
            state, run.error = self._abort
            return state
        except Exception as error:
            run.error = reported(error)
            return state_after(error)
        return "finished"

    def raise_if_aborted(self) -> None:
        if self._abort and (self._skips_teardown or not self._in_teardown):
            raise Cancelled(self._abort[1])

    def _end(self, state: RunState) -> None:
        with self._lock:
            self.run.ended_at = now()
        self._capturing.set()  # nobody need wait for it any longer
        try:
            end_run(self.store, self.run, state, self._sequence, self._end_captures)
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

    def _check(self, segment: Segment) -> None:
        segment.add_findings(check_rails(segment, self.bench.config))
        if segment.role != "zero":
            segment.add_findings(check_floor(segment, self.captures.channels))

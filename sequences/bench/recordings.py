"""Starting a recording, and acting on it while it runs."""

import time
from functools import partial

from rig.analysis.resistor import add_load_figures
from rig.analysis.zero import add_zero_figures
from rig.errors import BadInput, Refused
from rig.models.requests import (
    CalibrationRequest,
    MarkRequest,
    RecordingRequest,
    SegmentRequest,
    WriteBack,
    ZeroRequest,
)
from rig.models.run import Mark, Run, Segment
from sequences.bench.scheduler import Scheduler, new_run
from sequences.bench.station import Station
from sequences.runner.execution import Execution, Finish
from sequences.runner.recordings import add_window, run_recording

_STOP_DEADLINE_S = 90
_CLOCK_SLACK_NS = 1_000_000_000


class LocalRecordings:
    def __init__(self, scheduler: Scheduler, station: Station) -> None:
        self._scheduler, self._store = scheduler, scheduler.store
        self._bench, self._power = station.bench, station.power

    def start(self, request: RecordingRequest) -> Run:
        self._bench.check_space(request.duration_s or 0, request.keep, self._store.folder)
        self._power.check_ready(needs_power=False)
        run = new_run(request.name, "recording", self._bench)
        run.meta = request.meta
        return self._scheduler.enqueue(run, partial(run_recording, request=request), self._bench)

    def start_zero(self, request: ZeroRequest) -> Run:
        return self._measure_the_meter(request, add_zero_figures, "A zero")

    def start_calibration(self, request: CalibrationRequest) -> Run:
        if rails := list(self._bench.config.rails):
            for rail in (it for it in request.loads if it not in rails):
                raise BadInput(f"The bench uses no rail {rail}. Name {' or '.join(rails)}.", "load")
        finish = partial(add_load_figures, request=request)
        return self._measure_the_meter(request, finish, "A calibration")

    def stop(self, run_id: str) -> Run:
        """Ends a recording as finished, and waits for its figures."""
        run = self._store.catalog.get(run_id, first_segment=None)
        if not (run.ended and run.kind == "recording"):
            execution = self._running(run.id)
            execution.stop_asked.set()
            self._scheduler.queue.await_end(execution, _STOP_DEADLINE_S)
        return self._store.catalog.get(run.id)

    def mark(self, run_id: str, request: MarkRequest) -> Mark:
        _check_name(request.name)
        return self._running(run_id).mark(request.name, request.meta)

    def add_segment(self, run_id: str, request: SegmentRequest) -> Segment:
        _check_name(request.name)
        if not request.start_ns <= request.end_ns <= time.monotonic_ns() + _CLOCK_SLACK_NS:
            raise BadInput("It must end after its start, and by now. See GET /clock.", "end_ns")
        return add_window(self._running(run_id), request)

    def write_back(self, run_id: str) -> WriteBack:
        self._running(run_id)
        return WriteBack(wrote=self._bench.write_back())

    def fail(self, run_id: str, reason: str) -> None:
        self._running(run_id).abort("failed", reason)

    def _measure_the_meter(
        self, request: ZeroRequest | CalibrationRequest, finish: Finish, what: str
    ) -> Run:
        if in_use := self._power.in_use():
            raise Refused(f"{what} is taken with the drive unplugged, but {in_use}.")
        self._bench.check_space(request.duration_s, "full", self._store.folder)
        self._power.check_ready(needs_power=True)
        timed = RecordingRequest(name=request.name, duration=request.duration_s)
        body = partial(run_recording, request=timed, finish=finish)
        run = new_run(request.name, "recording", self._bench)
        run.meta = request.meta
        return self._scheduler.enqueue(run, body, self._bench)

    def _running(self, run_id: str) -> Execution:
        run = self._store.catalog.summary(run_id)
        if run.kind != "recording":
            raise Refused(f"Run {run.id} is not a recording. To end a sequence, cancel it.")
        execution = self._scheduler.find(run)
        first = next((it for it in self._scheduler.queue.unended() if not it.run.ended), None)
        if execution is None or execution is not first:
            raise Refused(f"The recording is {run.state}. This works only while it is running.")
        return execution


def _check_name(name: str) -> None:
    if name == "all":
        raise BadInput("`all` names the whole recording. Choose another name.", "name")

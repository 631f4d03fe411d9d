"""Live readings: from a run's capture or, between runs, from one that is thrown away."""

import contextlib
import threading
import time
from pathlib import Path

from rig.analysis.power import rail_figures
from rig.analysis.view import trace_view
from rig.capture.recorder import CaptureOrder, CaptureStatus
from rig.errors import RigError, describe
from rig.meters.accuracy import knowledge_of
from rig.models.views import LiveReading
from rig.storage.store import Store, check_room
from rig.storage.trace.reader import Trace
from sequences.bench.hardware import Hardware

_VIEW_S, _VIEW_POINTS, _MEAN_S = 30, 600, 0.5
_SILENT_AFTER_S = 2
_UNWATCHED_S = 3
_CAPTURE_S = 50  # a new capture starts after this time, which bounds the disk space used
_RETRY_S = 3


def read_live(reading: LiveReading, folder: Path, status: CaptureStatus) -> None:
    trace = Trace(folder)
    if not (trace.rows and status.heard_until_ns):
        return
    period_s, end, heard_s = trace.manifest.period_s, trace.end_index, status.heard_until_ns / 1e9
    view_samples = round(_VIEW_S / period_s)
    start = max(end - view_samples, 0)
    view = trace_view(trace, start, end, (end - start) * _VIEW_POINTS // view_samples + 1)
    newest_s = view.edges_s[-1] - (trace.rows - status.samples) * period_s
    view.edges_s = [round(edge_s - newest_s + heard_s, 6) for edge_s in view.edges_s]
    view.simulated = reading.simulated
    reading.view, reading.polled = view, trace.manifest.polled
    if time.monotonic() - heard_s < _SILENT_AFTER_S + 2 * period_s:
        mean_start = max(end - max(round(_MEAN_S / period_s), 1), 0)
        total, _ = trace.total(trace.row_at(mean_start), trace.rows)
        reading.mean_w = float(total["watts_sum"] / total["samples_sum"])
        reading.rails = rail_figures(trace, total)


class Monitor:
    """Captures only while somebody reads it. It must be stopped before any other capture."""

    def __init__(self, store: Store, bench: Hardware) -> None:
        self._store, self._bench = store, bench
        self._lock = threading.RLock()
        self._scratch = contextlib.ExitStack()
        self._folder: Path | None = None
        self._read_s = self._retry_s = 0.0
        self._error: str | None = None
        self.trip: str | None = None  # of a run too, until the outputs are switched on
        self._is_simulated = False

    def start(self) -> None:
        with self._lock:
            if self._folder or time.monotonic() < self._retry_s:
                return
            config = self._bench.config
            try:
                check_room(self._store.folder, 0, "A live reading")
                folder = self._scratch.enter_context(self._store.scratch()) / "capture"
                meter = self._bench.instrument.identity()
                order = CaptureOrder(
                    folder=folder,
                    rails=config.rails,
                    knowledge=knowledge_of(meter, config),
                    limits=config.limits,
                    duration_s=_CAPTURE_S,
                )
                self._is_simulated = meter.simulated
                self._bench.instrument.start_capture(order)
            except (RigError, OSError) as error:
                self._scratch.close()
                self._fail(describe(error))
                return
            self._folder, self._error, self._read_s = folder, None, time.monotonic()
        threading.Thread(
            target=self._stop_when_unwatched, args=[folder], name="monitor", daemon=True
        ).start()

    def read(self, reading: LiveReading) -> None:
        with self._lock:
            self._read_s = time.monotonic()
            reading.simulated |= self._is_simulated
            if self._folder:
                try:
                    status = self._bench.instrument.capture_status()
                    read_live(reading, self._folder, status)
                    if status.ended:
                        self.stop()
                except RigError as error:
                    self.stop()
                    self._fail(str(error))
            reading.error = self.trip or self._error

    def stop(self) -> None:
        with self._lock, self._scratch:
            if not self._folder:
                return
            self._folder = None
            try:
                status = self._bench.instrument.stop_capture()
            except RigError as error:
                status = CaptureStatus(error=str(error))
            if status.tripped:
                self.trip = status.error
                self._store.audit.add(f"A limit tripped: {status.error}")
            elif status.error:
                self._fail(status.error)

    def end_tripped_capture(self) -> None:
        """Ends a tripped capture, which watches no limit. Call it before the outputs change."""
        with self._lock:
            if self._folder and self._bench.instrument.capture_status().tripped:
                self.stop()

    def _fail(self, error: str) -> None:
        self._error, self._retry_s = error, time.monotonic() + _RETRY_S

    def _stop_when_unwatched(self, folder: Path) -> None:
        while self._folder == folder:
            time.sleep(0.5)
            with self._lock:
                if self._folder == folder and time.monotonic() - self._read_s > _UNWATCHED_S:
                    self.stop()

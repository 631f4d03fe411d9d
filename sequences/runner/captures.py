"""A run's captures: the meter's, and a logic analyser's beside it."""

import math
import time
from dataclasses import dataclass
from pathlib import Path

from rig.capture.clock import ClockMap, suspended_s
from rig.capture.recorder import CaptureOrder, CaptureStatus, Instrument
from rig.errors import CaptureKilled, InstrumentError, Refused, RigError
from rig.meters.accuracy import MeterKnowledge
from rig.models.fields import Keep
from rig.models.run import Capture, Channel, Run, Source, now
from rig.protocols import Checkpoint
from rig.storage import audit
from rig.storage.trace.manifest import PEAK_WINDOWS_S, Manifest
from rig.storage.trace.reader import Trace
from rig.storage.trace.thinning import thin
from sequences.bench.hardware import Hardware

SAMPLES_DEADLINE_S = 15

_QUIET_START_NS = 150_000_000
_FIRST_POINTS_NS = 450_000_000  # by then the clock map has enough points to place an edge
_LONGEST_REACH_S = 0.3
_POLL_S, _THIN_EVERY_S = 0.01, 20
_SHORTEST_SUSPEND_S = 0.5
_EDGE_S = max(PEAK_WINDOWS_S.values()) + 1  # samples so near an edge can decide a peak
_EDGE_DOUBT_S = 75  # an engine can start, or report its end, so much later than planned


class StreamEnded(InstrumentError):
    """The stream is over, with no fault."""


@dataclass(frozen=True)
class _Member:
    source: Source
    instrument: Instrument
    folder: Path


class Captures:
    def __init__(self, run: Run, bench: Hardware, run_folder: Path) -> None:
        self._run, self._config = run, bench.config
        self._meter, *self._others = (
            _Member(source, instrument, run_folder / f"{source.name}-{run.attempt - 1}")
            for source, instrument in zip(run.sources, bench.instruments.values(), strict=True)
        )
        self._started_ns: dict[str, int] = {}
        self._earlier_samples = run.samples
        self._start_s = math.ceil(run.capture.end_s) + 1 if run.capture else 0
        self._suspended_s = suspended_s()
        self.full_length = self._is_stopped = False
        self.trip: str | None = None  # once it has stopped
        self._next_thinning_s, self._opening_edge_s = 0.0, (0.0, 0.0)

    def start(self, keep: Keep, duration_s: float | None, knowledge: MeterKnowledge) -> None:
        """Starts every capture. The meter starts last, so that the others cover all its time."""
        self._suspended_s = suspended_s()
        for member in self._others:
            self._start(member, CaptureOrder(folder=member.folder, keep=keep))
        order = CaptureOrder(
            folder=self._meter.folder,
            rails=self._config.rails,
            knowledge=knowledge,
            limits=self._config.limits,
            keep=keep,
            duration_s=duration_s,
        )
        self._run.add_findings(knowledge.findings)
        self._run.period_s = self._start(self._meter, order).period_s

    def status(self) -> CaptureStatus:
        """Returns the meter's status, with any capture's error and the slowest one's progress."""
        status = self._meter.instrument.capture_status()
        self._run.samples = max(self._run.samples, self._earlier_samples + status.samples)
        self.full_length = status.full_length
        for member in self._others:
            other = member.instrument.capture_status()
            status.error = status.error or other.error
            if not other.ended:
                status.heard_until_ns = min(status.heard_until_ns, other.heard_until_ns)
        status.error = status.error if status.tripped else self.suspension() or status.error
        return status

    def suspension(self) -> str | None:
        """Returns an error if the computer was suspended, which breaks the map of its clock."""
        if (asleep_s := suspended_s() - self._suspended_s) < _SHORTEST_SUSPEND_S:
            return None
        return f"This computer was suspended for {asleep_s:,.0f} s. Keep it awake during a run."

    @property
    def captured_s(self) -> float:
        return (self._run.samples - self._earlier_samples) * (self._run.period_s or 0)

    def check_not_tripped(self) -> None:
        if self._meter.instrument.capture_status().tripped:
            raise Refused("A limit cut the power, so it stays off. Check the drive first.")

    def stop(self) -> RigError | None:
        """Stops every capture, even if one fails. Returns the first fault."""
        faults: list[RigError] = []
        for member in [] if self._is_stopped else self._started:
            try:
                status = member.instrument.stop_capture()
            except RigError as error:
                faults.append(error)
                continue
            self._run.add_findings(status.findings)
            faults += filter(None, [status.fault])
            if status.tripped:
                self.trip = status.error
                audit.note(f"A limit tripped: {status.error}")
        self._is_stopped = True
        return faults[0] if faults else None

    @property
    def folder(self) -> Path | None:
        """Returns the folder of the meter's capture, or None before it has started."""
        return self._meter.folder if self._meter in self._started else None

    def trace(self) -> Trace:
        return Trace(self._meter.folder)

    def await_start(self, checkpoint: Checkpoint) -> None:
        """Lets the trace begin with the drive at rest."""
        now_ns = time.monotonic_ns()
        self._await(now_ns, now_ns + _QUIET_START_NS, checkpoint)

    def trace_until(self, monotonic_ns: int) -> Trace:
        """Waits for the trace to pass a host time, and returns it even if it ends sooner."""
        placeable_ns = max(self._started_ns.values()) + _FIRST_POINTS_NS
        return self._await(monotonic_ns, max(monotonic_ns, placeable_ns), lambda: None)

    def _await(self, monotonic_ns: int, heard_ns: int, checkpoint: Checkpoint) -> Trace:
        deadline_s = time.monotonic() + SAMPLES_DEADLINE_S
        while not (status := self.status()).ended:
            if status.heard_until_ns >= heard_ns:
                trace = self.trace()
                if len(trace.arrivals()):
                    # An edge's error bar needs the samples on its far side too.
                    meter_s, doubt_s = trace.clock().locate(monotonic_ns)
                    if trace.index_at(meter_s + min(doubt_s, _LONGEST_REACH_S)) <= trace.end_index:
                        return trace
            for member in self._started:
                member.instrument.hurry_capture()
            checkpoint()
            if time.monotonic() > deadline_s:
                raise InstrumentError(
                    f"The meter's samples are over {SAMPLES_DEADLINE_S} s late. Check its trigger "
                    "mode and its link."
                )
            time.sleep(_POLL_S)
        return self.trace()

    def check(self) -> None:
        """Raises with the meter's own reason if its stream is over."""
        status = self.status()
        if status.error:
            raise (CaptureKilled if status.killed else InstrumentError)(status.error)
        if status.ended:
            raise StreamEnded(
                f"The meter ended the stream by itself after {self.captured_s:.3f} s. "
                "Check whether it was stopped from its front panel."
            )

    @property
    def channels(self) -> list[Channel]:
        return self._meter.source.captures[-1].channels

    def clock(self, trace: Trace) -> ClockMap:
        calibration = self._run.capture and self._run.capture.calibration
        return trace.clock(calibration.delay_bound_s if calibration else math.inf)

    def expect_edge(self, in_s: float) -> None:
        edge_s = self.captured_s + in_s
        self._opening_edge_s = edge_s - _EDGE_S, edge_s + _EDGE_DOUBT_S + _EDGE_S

    def thin_if_due(self) -> None:
        """Thins the captures now and then, but keeps samples near any possible segment edge."""
        if time.monotonic() >= self._next_thinning_s:
            self._next_thinning_s = time.monotonic() + _THIN_EVERY_S
            recent_s = self.captured_s - _EDGE_DOUBT_S - _EDGE_S, math.inf
            marks_s = [(mark.time_s - _EDGE_S, mark.time_s + _EDGE_S) for mark in self._run.marks]
            self.thin([self._opening_edge_s, recent_s, *marks_s])

    def logic_trace(self) -> Trace | None:
        return next((Trace(member.folder) for member in self._others), None)

    def thin(self, spare_s: list[tuple[float, float]]) -> None:
        """Thins each capture except in `spare_s`, which are times on the meter's axis."""
        for member in self._started:
            starts_ns = self._started_ns
            lead_s = (max(starts_ns.values()) - starts_ns[member.source.name]) / 1e9
            thin(member.folder, [(from_s + lead_s, to_s + lead_s) for from_s, to_s in spare_s])

    @property
    def _started(self) -> list[_Member]:
        started = self._started_ns
        return [member for member in (self._meter, *self._others) if member.source.name in started]

    def _start(self, member: _Member, order: CaptureOrder) -> Capture:
        info = member.instrument.start_capture(order)
        self._started_ns[member.source.name] = info.start_command_ns
        self._run.add_findings(info.findings)
        capture = Capture(
            folder=member.folder.name,
            start_s=self._start_s,
            started_at=now(),
            period_s=info.period_s,
            polled=info.polled,
            keep=Manifest.load(member.folder).keep,
            channels=info.channels,
            settings=info.settings,
        )
        member.source.captures.append(capture)
        return capture

"""Recording a meter's stream into a capture folder."""

import queue
import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from pydantic import Field

from rig.capture.clock import ArrivalFilter
from rig.capture.trip import LimitWatch
from rig.errors import (
    CaptureKilled,
    InstrumentError,
    LimitTripped,
    RigError,
    StorageError,
    describe,
)
from rig.meters.accuracy import MeterKnowledge
from rig.meters.bands import with_accuracy
from rig.meters.blocks import merged_blocks
from rig.models.base import Model
from rig.models.fields import Keep
from rig.models.finding import WithFindings
from rig.models.rails import Calibration, Limits, RailConfig
from rig.models.run import Channel, MeterIdentity
from rig.protocols import Block, MeteredSupply, StreamInfo, Supply
from rig.storage.trace.manifest import Manifest
from rig.storage.trace.watts import has_power
from rig.storage.trace.writer import TraceWriter

RESERVE_BYTES = 512 * 1024**2
"""This much is left free, so that the last journal can be sealed and the figures stored."""

_QUEUED_BLOCKS = 300
_WRITE_EVERY_S, _HURRY_S = 0.2, 0.15
_CUT_HEAD_START_S = 0.002
_STOP_DEADLINE_S = 60
_AFTER_CUT_S = 0.2  # so that the trace shows the cut
_STREAM_END_S = 5


class CaptureOrder(Model):
    folder: Path
    rails: dict[str, RailConfig] = {}  # those that count towards power; default all
    knowledge: MeterKnowledge = Field(default_factory=MeterKnowledge)
    limits: Limits | None = None
    keep: Keep = "full"
    duration_s: float | None = None


class CaptureStatus(WithFindings):
    samples: int = 0
    heard_until_ns: int = 0  # when the newest stored sample arrived
    ended: bool = False
    full_length: bool = False  # it reached the order's duration
    tripped: bool = False
    killed: bool = False
    error: str | None = None

    @property
    def fault(self) -> RigError | None:
        kind = LimitTripped if self.tripped else CaptureKilled if self.killed else InstrumentError
        return kind(self.error) if self.error else None


class Instrument(Supply, Protocol):
    """A meter and supply as a run sees them. It writes captures by itself."""

    def identity(self) -> MeterIdentity: ...

    def start_capture(self, order: CaptureOrder) -> StreamInfo: ...

    def capture_status(self) -> CaptureStatus: ...

    def hurry_capture(self) -> None:
        """Has each block stored as it comes, for a moment, as somebody waits for it."""

    def stop_capture(self) -> CaptureStatus:
        """Returns once every sample is stored."""


def plan_capture(info: StreamInfo, order: CaptureOrder) -> Manifest:
    channels = [_calibrate(channel, order.rails) for channel in info.channels]
    manifest = Manifest.plan(
        info.period_s,
        order.keep,
        channels=with_accuracy(channels, order.knowledge),
        used_rails=[],
        start_command_ns=info.start_command_ns,
        polled=info.polled,
    )
    measured = [rail for rail in manifest.rails if has_power(manifest, rail)]
    missing = [rail for rail in order.rails if rail not in measured]
    if missing or (manifest.rails and not measured):
        raise InstrumentError(
            f"The meter gives no power for {' or '.join(missing) or 'any rail'}; it streams "
            f"{', '.join(channel.name for channel in info.channels)}. Check its output mode "
            "and channels against `rails` in the bench file."
        )
    return manifest.model_copy(update={"used_rails": list(order.rails) or measured})


def _calibrate(channel: Channel, rails: dict[str, RailConfig]) -> Channel:
    known = rails.get(channel.rail or "", RailConfig()).calibration or Calibration()
    gain, offset = {
        "voltage": (known.voltage_gain, known.voltage_offset_v),
        "current": (known.current_gain, known.current_offset_a),
    }.get(channel.type, (1, 0))
    return channel.model_copy(update={"gain": gain, "offset": offset})


class Recorder:
    """One thread only drains the meter, so that a slow disk cannot stall it; another writes."""

    def __init__(self, meter: MeteredSupply, order: CaptureOrder) -> None:
        self._meter = meter
        self._folder = order.folder
        self._blocks: queue.Queue[Block | None] = queue.Queue(_QUEUED_BLOCKS)
        self._drained, self._is_wanted = threading.Event(), threading.Event()
        self._hurry_until_s, self._is_emptied = 0.0, False
        self._cutter: threading.Thread | None = None
        self._watch: LimitWatch | None = None
        self._overloads = 0
        self.status = CaptureStatus()
        info = meter.start()
        self._stop_index = 2**63
        if order.duration_s:
            self._stop_index = max(round(order.duration_s / info.period_s), 1)
        drainer = threading.Thread(target=self._drain, name="drain", daemon=True)
        try:
            try:
                manifest = plan_capture(info, order)
                self._watch = LimitWatch(order.limits, manifest) if order.limits else None
            finally:
                drainer.start()
            self._trace = TraceWriter(order.folder, manifest)
        except BaseException:
            self._discard_the_rest()
            raise
        self.info = info.model_copy(update={"channels": manifest.channels})
        self._writer = threading.Thread(target=self._write, name="write", daemon=True)
        self._writer.start()

    def stop(self) -> CaptureStatus:
        self._await_cut()
        self._meter.stop()
        self._writer.join(_STOP_DEADLINE_S)
        if not self.status.ended:
            raise StorageError(f"Writing to {self._folder} is stuck. Check that disk.")
        return self.status

    def hurry(self) -> None:
        self._hurry_until_s = time.monotonic() + _HURRY_S
        self._is_wanted.set()

    def _fail(self, error: Exception) -> None:
        self.status.error = self.status.error or describe(error)

    def _drain(self) -> None:
        try:
            for block in self._meter.blocks():
                if self._watch and not self._cutter and (breach := self._watch.breach(block)):
                    self.status.tripped, self.status.error = True, f"{breach}."
                    # Another thread cuts: a Quarch command waits for a pause that this one reads.
                    cutter = threading.Thread(target=self._cut, args=[breach], daemon=True)
                    cutter.start()
                    self._cutter = cutter
                    cutter.join(_CUT_HEAD_START_S)  # or its command would miss this pause
                self._blocks.put(block)
                if time.monotonic() < self._hurry_until_s or self._blocks.full():
                    self._is_wanted.set()
        except Exception as error:
            self._fail(error)
        finally:
            self._drained.set()
            self._blocks.put(None)
            self._is_wanted.set()

    def _cut(self, breach: str) -> None:
        try:
            try:
                self._meter.set_output(False)
                self._drained.wait(_AFTER_CUT_S)
            except RigError:  # the stream may be what keeps the command out
                self._meter.stop()
                self._drained.wait(_STREAM_END_S)
                self._meter.set_output(False)
            if self._meter.outputs().on:
                raise InstrumentError("The supply still reports them on.")
            outcome = "The outputs were cut. Check the drive, then switch them on."
        except Exception as error:
            outcome = f"The outputs MAY STILL BE ON, so switch them off by hand. {describe(error)}"
        self.status.error = f"{breach}. {outcome}"
        self._meter.stop()

    def _await_cut(self) -> None:
        if self._cutter:
            self._cutter.join(_STOP_DEADLINE_S)

    def _discard_the_rest(self) -> None:
        self._meter.stop()
        for _ in self._batches():
            pass

    def _batches(self) -> Iterator[list[Block]]:
        """Few large writes cost far less CPU than many small ones."""
        while not self._is_emptied:
            self._is_wanted.wait(_WRITE_EVERY_S)
            self._is_wanted.clear()
            waiting = [self._blocks.get() for _ in range(self._blocks.qsize())]
            self._is_emptied = bool(waiting) and waiting[-1] is None
            yield [block for block in waiting if block is not None]

    def _write(self) -> None:
        arrivals = ArrivalFilter(self.info.period_s)
        next_space_check = 0.0
        complete = True
        try:
            for batch in self._batches():
                for block in merged_blocks(batch):
                    self._store(block, arrivals)
                if time.monotonic() >= next_space_check:
                    next_space_check = time.monotonic() + 1
                    self._stop_if_disk_is_full()
        except Exception as error:
            complete = False
            self._fail(error)
            self._discard_the_rest()
        try:
            try:
                self._trace.add_arrivals(arrivals.flush())
            finally:
                self._trace.close(complete)
        except Exception as error:
            self._fail(error)
        if self._overloads:
            self.status.add_finding(
                "overload",
                f"{self._overloads:,} samples were beyond the meter's range and are gaps, so "
                "means and peaks read low. Raise its current range.",
            )
        self._await_cut()
        self.status.ended = True

    def _store(self, block: Block, arrivals: ArrivalFilter) -> None:
        wanted = max(self._stop_index - block.first_index, 0)
        self._trace.append(block.first_index, block.samples[:wanted])
        if wanted <= len(block.samples):
            self.status.full_length = True
            self._meter.stop()
        self._trace.add_arrivals(arrivals.feed(block.arrivals))
        self.status.samples = self._trace.rows
        if len(block.arrivals):
            self.status.heard_until_ns = int(block.arrivals["monotonic_ns"][-1])
        if wanted:
            self._overloads += block.overloads
        if block.finding:
            self.status.add_findings([block.finding])

    def _stop_if_disk_is_full(self) -> None:
        if shutil.disk_usage(self._folder).free < RESERVE_BYTES:
            self._fail(
                StorageError(
                    f"The disk under {self._folder} is nearly full, so the capture was stopped. "
                    "Free some space, or use `keep: 125ms`."
                )
            )
            self._meter.stop()

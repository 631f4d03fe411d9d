"""From a meter to a capture folder."""

import queue
import shutil
import threading
import time
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel

from rig.clock import ArrivalFilter
from rig.errors import InstrumentError, StorageError, describe
from rig.models.fields import Keep
from rig.models.run import MeterIdentity
from rig.protocols import Block, Meter, StreamInfo, Supply
from rig.trace.manifest import Manifest
from rig.trace.watts import has_power
from rig.trace.writer import TraceWriter

RESERVE_BYTES = 512 * 1024**2
"""Left free, so that the last journal can be sealed and the figures stored."""

_QUEUED_BLOCKS = 300
_STOP_DEADLINE_S = 60


class CaptureOrder(BaseModel):
    folder: Path
    rails: list[str] = []  # those that count towards power; default all
    keep: Keep = "full"
    duration_s: float | None = None


class CaptureStatus(BaseModel):
    samples: int = 0
    heard_until_ns: int = 0  # when the newest stored sample arrived
    ended: bool = False
    error: str | None = None


class Instrument(Supply, Protocol):
    """A meter and supply as a run sees them. It writes captures by itself."""

    def identity(self) -> MeterIdentity: ...

    def start_capture(self, order: CaptureOrder) -> StreamInfo: ...

    def capture_status(self) -> CaptureStatus: ...

    def stop_capture(self) -> CaptureStatus:
        """Returns once every sample is stored."""


class Recorder:
    """One thread only drains the meter, so that a slow disk cannot stall it; another writes."""

    def __init__(self, meter: Meter, order: CaptureOrder) -> None:
        self._meter = meter
        self._folder = order.folder
        self._blocks: queue.Queue[Block | None] = queue.Queue(_QUEUED_BLOCKS)
        self.status = CaptureStatus()
        self.info = meter.start()
        self._stop_index = (
            max(round(order.duration_s / self.info.period_s), 1) if order.duration_s else 2**63
        )
        threading.Thread(target=self._drain, name="drain", daemon=True).start()
        try:
            self._trace = TraceWriter(order.folder, self._plan(order.rails, order.keep))
        except BaseException:
            self._discard_the_rest()
            raise
        self._writer = threading.Thread(target=self._write, name="write", daemon=True)
        self._writer.start()

    def stop(self) -> CaptureStatus:
        self._meter.stop()
        self._writer.join(_STOP_DEADLINE_S)
        if not self.status.ended:
            raise StorageError(f"Writing to {self._folder} is stuck. Check that disk.")
        return self.status

    def _plan(self, rails: list[str], keep: Keep) -> Manifest:
        info = self.info
        manifest = Manifest.plan(
            info.period_s,
            keep,
            channels=info.channels,
            used_rails=rails,
            start_command_ns=info.start_command_ns,
        )
        measured = [rail for rail in manifest.rails if has_power(manifest, rail)]
        missing = [rail for rail in rails if rail not in measured]
        if missing or not measured:
            raise InstrumentError(
                f"The meter gives no power for {' or '.join(missing) or 'any rail'}; it streams "
                f"{', '.join(channel.name for channel in info.channels)}. Check its output mode "
                "and channels against `rails` in the bench file."
            )
        return manifest.model_copy(update={"used_rails": rails or measured})

    def _fail(self, error: Exception) -> None:
        self.status.error = self.status.error or describe(error)

    def _drain(self) -> None:
        try:
            for block in self._meter.blocks():
                self._blocks.put(block)
        except Exception as error:
            self._fail(error)
        finally:
            self._blocks.put(None)

    def _discard_the_rest(self) -> None:
        self._meter.stop()
        while self._blocks.get() is not None:
            pass

    def _write(self) -> None:
        arrivals = ArrivalFilter(self.info.period_s)
        next_space_check = 0.0
        complete = True
        try:
            while (block := self._blocks.get()) is not None:
                wanted = max(self._stop_index - block.first_index, 0)
                self._trace.append(block.first_index, block.samples[:wanted])
                if wanted <= len(block.samples):
                    self._meter.stop()
                self._trace.add_arrivals(arrivals.feed(block.arrivals))
                self.status.samples = self._trace.rows
                self.status.heard_until_ns = int(block.arrivals["monotonic_ns"][-1])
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
        self.status.ended = True

    def _stop_if_disk_is_full(self) -> None:
        if shutil.disk_usage(self._folder).free < RESERVE_BYTES:
            self._fail(
                StorageError(
                    f"The disk under {self._folder} is nearly full, so the capture was stopped. "
                    "Free some space, or use `keep: 125ms`."
                )
            )
            self._meter.stop()

"""One acquisition, as blocks."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from drivers.meters.sigrok.analog import AnalogDecoder
from drivers.meters.sigrok.logic import LogicDecoder
from drivers.meters.sigrok.program import Acquisition, Device
from rig.errors import BadInput, InstrumentError
from rig.meters.blocks import BLOCK_S, SILENCE_DEADLINE_S, Arrivals, unbroken_blocks
from rig.protocols import Block

_START_DEADLINE_S = 15
_WAIT_S = 0.02
_MUST_STREAM = "Check its cable, and that its driver can sample continuously, as few scopes can"
_KNOWN_OUTPUT = "Use sigrok-cli 0.7.2, and channels that read volts or amps"


class SigrokStream:
    def __init__(
        self, device: Device, decoder: AnalogDecoder | LogicDecoder, period_s: float
    ) -> None:
        self.is_over = False
        self.acquisition: Acquisition = device.acquire(decoder.inputs, decoder.output_format)
        self._device, self._decoder = device, decoder
        self._silence_s = SILENCE_DEADLINE_S + 2 * period_s
        self._stop_asked = False
        self._arrivals: Arrivals = []
        self._first: list[Block] = []
        self._arrived = self._taken = 0

    def open(self) -> int:
        """Waits for the first samples, so that a wrong set-up shows before the run begins."""
        deadline = time.monotonic() + _START_DEADLINE_S
        try:
            while not self._taken:
                if self.acquisition.ended or time.monotonic() > deadline:
                    raise self._error("it gave no samples", _MUST_STREAM)
                if self._read():
                    self._first += self._decoded()
        except BaseException:
            self._finish()
            raise
        return self.acquisition.not_before_ns

    def blocks(self) -> Iterator[Block]:
        acquisition, block_start_s = self.acquisition, time.monotonic()
        try:
            yield from self._first
            while not acquisition.ended:
                self._read()
                if time.monotonic_ns() - acquisition.received_ns > self._silence_s * 1e9:
                    yield from self._decoded()
                    raise self._error(f"it was silent for {self._silence_s:.0f} s")
                if time.monotonic() - block_start_s >= BLOCK_S:
                    block_start_s = time.monotonic()
                    yield from self._decoded()
            yield from self._decoded()
            if not self._stop_asked:
                raise self._error("it ended by itself, as when USB cannot keep up with `rate`")
        finally:
            self._finish()

    def stop(self) -> None:
        if not self._stop_asked:
            self._stop_asked = True
            self.acquisition.ask_to_stop()

    def _read(self) -> bool:
        data = self.acquisition.read(_WAIT_S)
        arrived = self._decoder.add(data, self.acquisition.unit_bytes)
        if arrived > self._arrived:
            self._arrived = arrived
            self._arrivals.append((arrived, self.acquisition.received_ns))
        return bool(data)

    def _decoded(self) -> Iterator[Block]:
        try:
            samples = self._decoder.take()
        except BadInput:
            raise
        except ValueError as error:  # Arrow's errors too
            raise self._error(
                f"its output cannot be read ({str(error)[:100]})", _KNOWN_OUTPUT
            ) from None
        if not len(samples):
            return
        indices = np.arange(self._taken, self._taken + len(samples))
        count = len(samples)
        self._taken += count
        for channel in self._decoder.channels:
            finite = np.isfinite(samples[channel.column])
            if not finite.all():
                indices, samples = indices[finite], samples[finite]
        arrivals = self._arrivals or [(self._arrived, self.acquisition.received_ns)]
        self._arrivals = []
        finding = self._decoder.resolution_finding(samples)
        for block in unbroken_blocks(indices, samples, arrivals, overloads=count - len(samples)):
            yield replace(block, finding=finding)

    def _finish(self) -> None:
        self.acquisition.close()
        self.is_over = True

    def _error(self, what: str, fix: str = "") -> InstrumentError:
        return self._device.error("--continuous", f"{what}.\n{self.acquisition.last_log}", fix)

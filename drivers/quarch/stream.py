"""One stream, from `rec stream` to its ending status."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future

import numpy as np

from drivers.quarch import hd
from drivers.quarch.frames import RESUME, ProtocolError
from drivers.quarch.transport import TcpTransport
from rig.errors import InstrumentError
from rig.protocols import ARRIVAL, Block

SILENCE_DEADLINE_S = 3.0
PAUSE_DEADLINE_S = 3.0

_BLOCK_NS = 100_000_000
_FAULTS = {
    hd.OVERRUN: "its buffer overran, as the host did not read in time. Lighten the host's load, "
    "use a wired link, or set `averaging`",
    hd.TOO_HOT: "it is over temperature. Let it cool, and check its airflow and load",
    hd.UNPLUGGED: "its fixture was unplugged. Reseat the fixture",
}


class Stream:
    """One thread iterates `blocks`. Others may call `ask` and `stop`."""

    def __init__(self, transport: TcpTransport, low_rail: str, read_interval_s: float) -> None:
        self.decoder = hd.HdDecoder(low_rail)
        self._transport = transport
        self._read_interval_s = read_interval_s
        self._arrivals: list[tuple[int, int]] = []
        self._noted_samples = 0
        self._paused = False
        self._ending: int | None = None
        self._stop_asked_at: float | None = None
        self._stop_sent = False
        self._commands: deque[tuple[str, Future[str]]] = deque()
        self._commands_lock = threading.Lock()
        self._over = False

    def open(self) -> tuple[hd.Header, int]:
        """Returns the header, and the host time just before the start command."""
        transport = self._transport
        try:
            transport.connect()
            command_ns = time.monotonic_ns()
            reply = transport.ask("rec stream", self._take_frame)
            if reply.upper().startswith("FAIL"):
                raise self._error(f"refused `rec stream` ({reply}). Check its fixture and mode")
            while self.decoder.header is None:
                self._raise_fault()
                waited_s = (time.monotonic_ns() - command_ns) / 1e9
                if self._ending is not None or waited_s > 2 * SILENCE_DEADLINE_S:
                    raise self._error("sent no stream header. Check its trigger mode; restart it")
                self._read()
        except BaseException:
            self._finish(clean=False)
            raise
        return self.decoder.header, command_ns

    def blocks(self) -> Iterator[Block]:
        block_end_ns = time.monotonic_ns() + _BLOCK_NS
        try:
            while self._ending is None and not self._stop_is_overdue():
                time.sleep(self._read_interval_s)
                self._read()
                if self._arrivals and self._transport.received_ns >= block_end_ns:
                    block_end_ns = self._transport.received_ns + _BLOCK_NS
                    yield self._block()
            self._raise_fault()
        except InstrumentError:
            yield from self._last_block()
            raise
        else:
            yield from self._last_block()
        finally:
            self._finish(clean=self._ending == hd.STOPPED)

    def stop(self) -> None:
        self._stop_asked_at = self._stop_asked_at or time.monotonic()

    def ask(self, command: str) -> str | None:
        """Send a command in the next sync pause. None if the stream ended first."""
        reply: Future[str] = Future()
        with self._commands_lock:
            if self._over:
                return None
            self._commands.append((command, reply))
        try:
            try:
                return reply.result(PAUSE_DEADLINE_S)
            except TimeoutError:
                if not reply.cancel():
                    return reply.result(PAUSE_DEADLINE_S)
                raise self._error(
                    f"gave no pause in its stream, so `{command}` was not sent. "
                    "Stop the capture and try again"
                ) from None
        except CancelledError:
            return None

    def _read(self) -> None:
        transport = self._transport
        if not transport.frames and not transport.receive(SILENCE_DEADLINE_S):
            raise self._error(
                f"went silent for {SILENCE_DEADLINE_S:g} s. Check its cable and power"
            )
        while transport.frames and self._ending is None:
            self._take_frame(transport.frames.popleft())
        self._note_arrival()
        if self._paused and self._ending is None:
            self._use_pause()

    def _take_frame(self, payload: bytes) -> None:
        try:
            status = self.decoder.feed(payload)
        except ProtocolError as error:
            raise self._error(f"sent {error}. Check its model and cable, and restart it") from None
        if status == hd.SYNC_PAUSE:
            self._paused = True
        elif status == hd.STOPPED or status in _FAULTS:
            self._ending = status

    def _note_arrival(self) -> None:
        if (samples := self.decoder.received) > self._noted_samples:
            self._noted_samples = samples
            self._arrivals.append((samples, self._transport.received_ns))

    def _use_pause(self) -> None:
        while self._commands:
            command, reply = self._commands.popleft()
            if reply.set_running_or_notify_cancel():
                try:
                    reply.set_result(self._transport.ask(command, self._take_frame))
                except InstrumentError as error:
                    reply.set_exception(error)
                    raise  # a late reply would be taken for samples
        if self._stop_asked_at and not self._stop_sent:
            self._transport.ask("rec stop", self._take_frame)
            self._stop_sent = True
        self._paused = False
        self._transport.send(RESUME)

    def _stop_is_overdue(self) -> bool:
        """With no pause to stop in, send the command anyway and read no more: all is stored."""
        if not self._stop_asked_at or time.monotonic() < self._stop_asked_at + PAUSE_DEADLINE_S:
            return False
        self._transport.send(b"rec stop\r\n")
        return True

    def _block(self) -> Block:
        arrivals, self._arrivals = np.array(self._arrivals, ARRIVAL), []
        return Block(self.decoder.taken, self.decoder.take(), arrivals)

    def _last_block(self) -> Iterator[Block]:
        self._note_arrival()
        if self._arrivals:
            yield self._block()

    def _raise_fault(self) -> None:
        if self._ending in _FAULTS:
            raise self._error(f"ended the stream: {_FAULTS[self._ending]}")

    def _finish(self, clean: bool) -> None:
        with self._commands_lock:
            if not clean:
                self._transport.close()
            self._over = True
            while self._commands:
                self._commands.popleft()[1].cancel()

    def _error(self, what: str) -> InstrumentError:
        return InstrumentError(f"The meter at {self._transport.url} {what}.")

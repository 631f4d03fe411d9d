"""One stream over TCP, from `rec stream` to its ending status."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from dataclasses import replace

from drivers.meters.quarch.decoder import FAULT_NAMES, STOPPED, SYNC_PAUSE, StreamDecoder
from drivers.meters.quarch.frames import RESUME, ProtocolError
from drivers.meters.quarch.link import STREAM_FAULTS, Layout, failed
from drivers.meters.quarch.pace import ReadPace
from drivers.meters.quarch.transport import TcpTransport
from rig.errors import InstrumentError
from rig.meters.blocks import SILENCE_DEADLINE_S
from rig.protocols import Block

PAUSE_DEADLINE_S = 3.0


class TcpStream:
    """One thread iterates `blocks`. Others may call `ask` and `stop`."""

    def __init__(
        self, transport: TcpTransport, read_interval_s: float | None, is_watched: bool
    ) -> None:
        self._decoder = StreamDecoder(None)
        self._transport = transport
        self._read_interval_s, self._is_watched = read_interval_s, is_watched
        self._pace = ReadPace(read_interval_s, is_watched)
        self._paused = False
        self._ending: int | None = None
        self._stop_asked_at: float | None = None
        self._stop_sent = False
        self._commands: deque[tuple[str, Future[str]]] = deque()
        self._commands_lock = threading.Lock()
        self._streaming = False

    def open(self, low_rail: str | None) -> tuple[Layout, int]:
        transport = self._transport
        self._decoder, self._streaming = StreamDecoder(low_rail), True
        try:
            transport.connect()
            command_ns = time.monotonic_ns()
            if failed(reply := transport.ask("rec stream", self._take_frame)):
                raise self._error(f"refused `rec stream` ({reply}). Check its fixture and mode")
            while (layout := self._decoder.layout) is None:
                self._raise_fault()
                waited_s = (time.monotonic_ns() - command_ns) / 1e9
                if self._ending is not None or waited_s > 2 * SILENCE_DEADLINE_S:
                    raise self._error(
                        "sent no stream header after `rec stream`. Check its trigger mode, and "
                        "restart it"
                    )
                self._read()
                self._use_pause()
        except BaseException:
            self._finish(clean=False)
            raise
        return replace(layout, settings={"read_interval_s": self._read_interval_s}), command_ns

    def blocks(self) -> Iterator[Block]:
        block_start_ns = time.monotonic_ns()
        try:
            while self._ending is None and not self._stop_is_overdue():
                if self._pace.interval_s:
                    self._transport.rest(self._pace.interval_s)
                self._read()
                # A cut can go out only in a pause, so a watcher sees all samples before each one.
                is_due = self._transport.received_ns >= block_start_ns + self._pace.block_s * 1e9
                if is_due or (self._paused and self._is_watched):
                    block_start_ns = self._transport.received_ns
                    yield from self._decoded()
                self._use_pause()
            self._raise_fault()
        except InstrumentError:
            yield from self._decoded()
            raise
        else:
            yield from self._decoded()
        finally:
            self._finish(clean=self._ending == STOPPED)

    def stop(self) -> None:
        self._stop_asked_at = self._stop_asked_at or time.monotonic()

    def ask(self, command: str) -> str | None:
        """Sends a command in the next sync pause. Returns None if the stream ends before one."""
        reply: Future[str] = Future()
        with self._commands_lock:
            if not self._streaming:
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
                f"went silent for {SILENCE_DEADLINE_S:g} s during `rec stream`. "
                "Check its cable and power"
            )
        while transport.frames and self._ending is None:
            self._decoder.feed_plain(transport.frames)
            if transport.frames:
                self._take_frame(transport.frames.popleft())
        self._decoder.note_arrival(transport.received_ns)

    def _take_frame(self, payload: bytes) -> None:
        try:
            status = self._decoder.feed(payload)
        except ProtocolError as error:
            raise self._garbled(str(error)) from None
        if status == SYNC_PAUSE:
            self._paused = True
        elif status == STOPPED or status in FAULT_NAMES:
            self._ending = status

    def _use_pause(self) -> None:
        if not self._paused or self._ending is not None:
            return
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
        """If no pause came in time, sends the stop command anyway and returns True."""
        if not self._stop_asked_at or time.monotonic() < self._stop_asked_at + PAUSE_DEADLINE_S:
            return False
        self._transport.send(b"rec stop\r\n")
        return True

    def _decoded(self) -> Iterator[Block]:
        self._decoder.note_arrival(self._transport.received_ns)
        if (block := self._decoder.take()) and (layout := self._decoder.layout):
            self._pace.note(block.arrivals, layout.period_s)
            yield block
        if self._decoder.damage:
            raise self._garbled(self._decoder.damage)

    def _raise_fault(self) -> None:
        if self._ending in FAULT_NAMES:
            raise self._error(f"ended the stream: {STREAM_FAULTS[FAULT_NAMES[self._ending]]}")

    def _finish(self, clean: bool) -> None:
        with self._commands_lock:
            if not clean:
                self._transport.close()
            self._streaming = False
            while self._commands:
                self._commands.popleft()[1].cancel()

    def _garbled(self, what: str) -> InstrumentError:
        return self._error(f"answered `rec stream` with {what}. Check its cable, and restart it")

    def _error(self, what: str) -> InstrumentError:
        return InstrumentError(f"The meter at {self._transport.url} {what}.")

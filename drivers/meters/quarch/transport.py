"""The one TCP connection that carries a module's commands and its stream."""

import select
import socket
import time
from collections import deque
from collections.abc import Callable

from drivers.meters.quarch.frames import FILLER, PROMPT, FrameSplitter, frame, is_text
from drivers.meters.quarch.link import NoReply, split_url
from drivers.meters.quarch.stamps import StampedReader
from rig.errors import InstrumentError
from rig.meters.transcript import Transcript

URL_FORM = "quarch+tcp://HOST[:PORT]"
DEFAULT_PORT = 9760
REPLY_DEADLINE_S = 2.0

_CONNECT_DEADLINE_S = 3.0
_READ_BYTES = 1 << 18
_STREAMING = "`rec stream`"


def parse_url(url: str) -> tuple[str, int]:
    return split_url(url, URL_FORM, DEFAULT_PORT)[:2]


class TcpTransport:
    def __init__(self, url: str, transcript: Transcript) -> None:
        self.url = url
        self._transcript = transcript
        self.frames: deque[bytes] = deque()
        self.received_ns = 0  # by when every byte of the last read had come
        self._address = parse_url(url)
        self._socket: socket.socket | None = None
        self._reader: StampedReader | None = None
        self._doing = _STREAMING
        self._splitter = FrameSplitter()

    def connect(self) -> None:
        """Connects, or reconnects if the module hung up or sent something unasked."""
        if self._socket and not self.frames and not self._readable(0):
            return
        self.close()
        try:
            self._socket = socket.create_connection(self._address, _CONNECT_DEADLINE_S)
        except OSError as error:
            raise InstrumentError(
                f"Cannot reach the meter at {self.url}: {error.strerror or error}. Check its "
                "address, power and cable, and that no other program (QIS, QPS) holds it."
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._reader = StampedReader(self._socket)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None
        self._splitter = FrameSplitter()
        self.frames.clear()

    def send(self, payload: bytes) -> None:
        assert self._socket
        self._transcript.note("sent", frame(payload))
        try:
            self._socket.sendall(frame(payload))
        except (BrokenPipeError, ConnectionResetError):
            pass  # Its last frames may still be waiting. The read after them reports the loss.
        except OSError as error:
            raise self._lost(error.strerror or str(error)) from None

    def rest(self, duration_s: float) -> None:
        """Sleeps with a high low-water mark, so that Linux keeps acknowledging unread data."""
        assert self._socket
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, _READ_BYTES)
        time.sleep(duration_s)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 1)

    def receive(self, wait_s: float) -> bool:
        """Adds whatever has come to `frames`. Returns False if nothing came in time."""
        assert self._reader
        if not self._readable(wait_s):
            return False
        try:
            data, self.received_ns = self._reader.read(_READ_BYTES)
        except OSError as error:
            raise self._lost(error.strerror or str(error)) from None
        if not data:
            raise self._lost("it closed the connection")
        self._transcript.note("received", data)
        self.frames.extend(self._splitter.feed(data))
        self.send(FILLER)
        return True

    def ask(self, command: str, on_data: Callable[[bytes], None] | None = None) -> str:
        """Sends a command and returns its reply. Stream frames that come first go to `on_data`."""
        deadline = time.monotonic() + REPLY_DEADLINE_S
        reply = b""
        self._doing = f"`{command}`"
        self.send(command.encode("ascii") + b"\r\n")
        while not (reply.endswith(PROMPT) or reply == b">"):
            if self.frames:
                payload = self.frames.popleft()
                if on_data and not is_text(payload):
                    on_data(payload)
                else:
                    reply += payload
            elif time.monotonic() > deadline or not self.receive(deadline - time.monotonic()):
                raise NoReply(
                    f"The meter at {self.url} did not answer `{command}` within "
                    f"{REPLY_DEADLINE_S:g} s. Check that it is a Quarch module, and restart it."
                )
        self._doing = _STREAMING
        return reply[:-1].decode("ascii", "replace").strip()

    def _readable(self, wait_s: float) -> bool:
        assert self._socket
        return bool(select.select([self._socket], [], [], max(wait_s, 0))[0])

    def _lost(self, cause: str) -> InstrumentError:
        return InstrumentError(
            f"Lost the meter at {self.url} during {self._doing}: {cause}. Check its power and "
            "cable, and that no other program (QIS, QPS) holds it."
        )

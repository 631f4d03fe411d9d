"""One connection to QIS, Quarch's server."""

import re
import socket
import threading
import time
from dataclasses import dataclass

from drivers.meters.quarch.frames import PROMPT
from rig.errors import InstrumentError
from rig.meters.transcript import NO_TRANSCRIPT, Transcript

DEFAULT_PORT = 9722
REPLY_DEADLINE_S = 5.0  # QIS itself waits 1.5 s for a module, and up to as long for its turn

_SCAN_DEADLINE_S = 12  # a scan has taken 10 s to list a module
_LISTING_S, _LOOKS = 2, 4
_MAX_REPLY_BYTES = 1 << 24


@dataclass(frozen=True)
class Listed:
    device: str
    address: str | None


class QisClient:
    def __init__(
        self, host: str, port: int, transcript: Transcript = NO_TRANSCRIPT, link: str = "main"
    ) -> None:
        self.name = f"QIS at {host}:{port}"
        self.received_ns = 0
        self._address = host, port
        self._transcript, self._link = transcript, link
        self._socket: socket.socket | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def ask(self, command: str) -> str:
        return self.ask_bytes(command).decode("ascii", "replace").strip()

    def ask_bytes(self, command: str) -> bytes:
        """Returns the reply without its prompt."""
        with self._lock:
            try:
                connection = self._socket or self._connect()
                line = command.encode("ascii") + b"\r\n"
                self._transcript.note("sent", line, self._link)
                connection.sendall(line)
                return self._read_until(PROMPT)[:-1]
            except OSError as error:
                self.close()  # or a late reply would answer the next command
                silent = isinstance(error, TimeoutError)
                cause = f"nothing whole came in {REPLY_DEADLINE_S:g} s" if silent else error
                raise InstrumentError(
                    f"{self.name} did not answer `{command}`: {error.strerror or cause}. Check "
                    "that it runs there. `rig qis start` starts one on this computer."
                ) from None

    def modules(self) -> list[Listed]:
        lines = re.findall(r"^\d+\) (\S+)(.*)", self.ask("$list details"), re.MULTILINE)
        return [
            Listed(device, (re.findall(r"IP:(\S+)", rest) or [None])[0]) for device, rest in lines
        ]

    def look_at(self, address: str) -> Listed | None:
        """Has QIS look for a module at one address, with no broadcast."""
        for _ in range(_LOOKS):  # the scan that QIS makes as it starts can undo ours
            if self.ask(f"$scan tcp::{address}").startswith("No Quarch"):
                break
            deadline = time.monotonic() + _LISTING_S
            while time.monotonic() < deadline:
                if found := [module for module in self.modules() if module.address == address]:
                    return found[0]
                time.sleep(0.1)
        return None

    def scan(self) -> list[Listed]:
        """Broadcasts on the network, and waits for a module to be listed."""
        self.ask("$scan")
        deadline = time.monotonic() + _SCAN_DEADLINE_S
        while not self.modules() and time.monotonic() < deadline:
            time.sleep(0.5)
        time.sleep(_LISTING_S)
        return self.modules()

    def _connect(self) -> socket.socket:
        self._socket = socket.create_connection(self._address, REPLY_DEADLINE_S)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not (greeting := self._read_until(b"\n")).startswith(b"$t"):
            raise ConnectionError(f"it greeted with {greeting[:40]!r}, which QIS does not")
        return self._socket

    def _read_until(self, end: bytes) -> bytes:
        assert self._socket
        deadline = time.monotonic() + REPLY_DEADLINE_S
        reply = b""  # most come in one piece, which is then not copied
        while not reply.endswith(end):
            if (left_s := deadline - time.monotonic()) <= 0 or len(reply) > _MAX_REPLY_BYTES:
                raise TimeoutError
            self._socket.settimeout(left_s)
            if not (data := self._socket.recv(1 << 18)):
                raise ConnectionError("it closed the connection")
            self._transcript.note("received", data, self._link)
            reply += data
        self.received_ns = time.monotonic_ns()
        return reply

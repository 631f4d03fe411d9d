"""One VISA connection: queries, binary blocks and the error queue."""

import contextlib
import os
import re
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

import pyvisa
from pyvisa import constants, rname
from pyvisa.resources import TCPIPSocket
from pyvisa_py import PyVisaLibrary

from rig.errors import BadInput, InstrumentError
from rig.meters.transcript import Transcript

REPLY_DEADLINE_S = 3.0

_BLOCK_END_MS = 100
_MAX_ERRORS = 100
_FIRST_REPLY_S = 1.0  # to a query that it may not know
_MAX_BLOCK_BYTES = 1 << 26


class ScpiError(InstrumentError):
    """The instrument took a command and reported an error."""

    code = 0


class NoReply(InstrumentError):
    """Nothing came in time, which is also how an instrument treats a query that it lacks."""


def resource_name(url: str) -> str:
    """Returns the URL's resource name in VISA's full spelling."""
    try:
        return str(rname.parse_resource_name(url.partition("://")[2]))
    except (ValueError, IndexError):
        raise BadInput(
            f"{url!r} names no VISA resource. Write it like visa://TCPIP::192.0.2.5::INSTR or "
            "visa://TCPIP::192.0.2.5::5025::SOCKET.",
            "meter.url",
        ) from None


class Session:
    def __init__(self, url: str, transcript: Transcript) -> None:
        self.url = url
        self.lock = threading.RLock()  # hold it from selecting an output to using it
        self._name = resource_name(url)
        self._transcript = transcript
        self._resource: Any = None
        self._ends_blocks = True
        self._is_known: dict[str, bool] = {}  # by query
        self.block_began_s = 0.0  # when the latest block's first bytes came

    def close(self) -> None:
        resource, self._resource = self._resource, None
        if resource is not None:
            with contextlib.suppress(Exception):
                resource.close()

    def write(self, command: str) -> None:
        with self._sent(command):
            pass

    def order(self, command: str, fix: str = "Check the profile against its manual") -> None:
        """Raises if the instrument reports an error, which it does only when asked."""
        with self.lock:
            self._take_errors()  # not by *CLS, which also clears the events that a log waits for
            self.write(command)
            errors = self._take_errors()
        if errors:
            code, entry = errors[0]
            error = ScpiError(f"The supply at {self.url} refused `{command}`: {entry}. {fix}.")
            error.code = code
            raise error

    def query(self, command: str, deadline_s: float | None = None) -> str:
        with self._sent(command):
            self._resource.timeout = (deadline_s or REPLY_DEADLINE_S) * 1000
            # An empty line is the late end of a block.
            line = self._received(self._resource.read_raw()).strip()
            line = line or self._received(self._resource.read_raw()).strip()
            self._resource.timeout = REPLY_DEADLINE_S * 1000
        return line.decode("ascii", "replace")

    def query_if_known(self, command: str) -> str | None:
        """Returns None if this model lacks the query. After one answer, silence is an error."""
        with self.lock:
            if command in self._is_known:
                return self.query(command) if self._is_known[command] else None
            for deadline_s in (_FIRST_REPLY_S, None):
                with contextlib.suppress(NoReply):
                    reply = self.query(command, deadline_s)
                    self._is_known[command] = True
                    return reply
                if self._take_errors():  # with none, it may only have been slow
                    break
            self._is_known[command] = False
        return None

    def number(self, command: str) -> float:
        reply = self.query(command)
        try:
            return float(reply)
        except ValueError:
            raise self.garbled(command, f"{reply[:40]!r}, not a number") from None

    def block(self, command: str) -> bytes:
        """Reads a binary block by its stated size, as the data may hold line ends."""
        with self._sent(command):
            resource = self._resource
            resource.read_termination = None
            head = self._read(2)
            if head.startswith(b"\n"):
                head = head[1:] + self._read(1)
            self.block_began_s = time.monotonic()
            size = self._read(head[1] - ord("0")) if re.fullmatch(b"#[1-9]", head) else b""
            if not size.isdigit() or int(size) > _MAX_BLOCK_BYTES:
                raise self.garbled(command, f"{head + size!r}, not a block of a stated size")
            data = self._read(int(size))
            self._read_block_end(command)
            resource.read_termination = "\n"
        return data

    def garbled(self, command: str, what: str) -> InstrumentError:
        self.close()
        return InstrumentError(
            f"The supply at {self.url} answered `{command}` with {what}. Check its link and its "
            "profile, and that no other program talks to it."
        )

    def _take_errors(self) -> list[tuple[int, str]]:
        errors: list[tuple[int, str]] = []
        while len(errors) < _MAX_ERRORS:
            if not (code := re.match(r"[-+]?\d+\b", entry := self.query("SYST:ERR?"))):
                raise self.garbled("SYST:ERR?", f"{entry[:40]!r}, not an error code")
            if not int(code[0]):
                break
            errors.append((int(code[0]), entry[:120]))
        return errors

    def _read(self, count: int) -> bytes:
        return self._received(self._resource.read_bytes(count, chunk_size=count)) if count else b""

    def _read_block_end(self, command: str) -> None:
        """Some instruments send no line end after a block. Wait only until that is known."""
        if not self._ends_blocks:
            return
        self._resource.timeout = _BLOCK_END_MS
        try:
            end = self._read(1)
            end = self._read(1) if end == b"\r" else end
            if end != b"\n":
                raise self.garbled(command, "a block longer than it stated")
        except pyvisa.VisaIOError:
            self._ends_blocks = False
        self._resource.timeout = REPLY_DEADLINE_S * 1000

    def _received(self, data: bytes) -> bytes:
        self._transcript.note("received", data)
        return data

    @contextlib.contextmanager
    def _sent(self, command: str) -> Iterator[None]:
        with self.lock:
            try:
                if self._resource is None:
                    self._open()
                self._transcript.note("sent", f"{command}\n".encode())
                self._resource.write(command)
                yield
            except InstrumentError:
                raise
            except Exception as error:  # each of PyVISA's transports raises its own kinds
                self.close()  # or a late reply would answer the next query
                silent = getattr(error, "error_code", None) == constants.StatusCode.error_timeout
                cause = f"no reply in {REPLY_DEADLINE_S:g} s" if silent else str(error)
                raise (NoReply if silent else InstrumentError)(
                    f"The supply at {self.url} did not answer `{command}`: "
                    f"{' '.join(cause.split()).rstrip('.')[:200]}. Check its address, power and "
                    "cable, and that no other program holds it."
                ) from None

    def _open(self) -> None:
        manager = pyvisa.ResourceManager(os.environ.get("PYVISA_LIBRARY", "@py"))
        self._resource = manager.open_resource(
            self._name,
            open_timeout=round(REPLY_DEADLINE_S * 1000),
            timeout=REPLY_DEADLINE_S * 1000,
            read_termination="\n",  # a socket has no other way to end a reply
            write_termination="\n",
        )
        self._ends_blocks = True
        if isinstance(self._resource, TCPIPSocket):
            _send_at_once(self._resource)


def _send_at_once(resource: TCPIPSocket) -> None:
    """Turns Nagle off, or a command that follows one with no reply waits 40 ms for an ACK."""
    if isinstance(resource.visalib, PyVisaLibrary):  # which refuses the attribute
        connection = resource.visalib.sessions[resource.session].interface
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    else:
        resource.set_visa_attribute(constants.ResourceAttribute.tcpip_nodelay, constants.VI_TRUE)

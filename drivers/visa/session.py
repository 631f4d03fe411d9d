"""One VISA connection: queries, binary blocks and the error queue."""

import contextlib
import os
import re
import threading
from collections.abc import Iterator
from typing import Any

import pyvisa
from pyvisa import constants, rname

from drivers.transcript import Transcript
from rig.errors import BadInput, InstrumentError

REPLY_DEADLINE_S = 3.0

_BLOCK_END_MS = 100
_MAX_ERRORS = 20
_MAX_BLOCK_BYTES = 1 << 26


class ScpiError(InstrumentError):
    """The instrument took a command and reported an error."""


def resource_name(url: str) -> str:
    """In VISA's own full spelling."""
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
            self.write("*CLS")
            self.write(command)
            errors: list[str] = []
            while len(errors) < _MAX_ERRORS and not re.match(r"[-+]?0+\b", entry := self._error()):
                errors.append(entry)
        if errors:
            raise ScpiError(f"The supply at {self.url} refused `{command}`: {errors[0]}. {fix}.")

    def query(self, command: str) -> str:
        with self._sent(command):
            # An empty line is the late end of a block.
            line = self._received(self._resource.read_raw()).strip()
            line = line or self._received(self._resource.read_raw()).strip()
        return line.decode("ascii", "replace")

    def number(self, command: str) -> float:
        reply = self.query(command)
        try:
            return float(reply)
        except ValueError:
            raise self.garbled(command, f"{reply[:40]!r}, not a number") from None

    def block(self, command: str) -> bytes:
        """Read by its stated size, as the data may hold line ends."""
        with self._sent(command):
            resource = self._resource
            resource.read_termination = None
            head = self._read(2)
            if head.startswith(b"\n"):
                head = head[1:] + self._read(1)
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

    def _error(self) -> str:
        if not re.match(r"[-+]?\d+\b", entry := self.query("SYST:ERR?")):
            raise self.garbled("SYST:ERR?", f"{entry[:40]!r}, not an error code")
        return entry[:120]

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
                raise InstrumentError(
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
        with contextlib.suppress(Exception):  # only sockets have it
            self._resource.set_visa_attribute(constants.VI_ATTR_TCPIP_NODELAY, constants.VI_TRUE)

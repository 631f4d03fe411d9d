"""A module on a serial port, which carries commands but no stream."""

import threading
import time

import serial

from drivers.meters.quarch.link import NoReply
from drivers.meters.quarch.supply import QuarchSupply, quantity
from rig.errors import BadInput, InstrumentError
from rig.meters.polling import Poller
from rig.meters.streaming import StreamingMeter
from rig.meters.transcript import Transcript
from rig.protocols import StreamInfo

URL_FORM = "quarch+serial:///dev/ttyUSB0"
REPLY_DEADLINE_S = 2.0

_BAUD = 19_200
_POLL_S = 0.05


def port_path(url: str) -> str:
    if not (path := url.partition("://")[2]).startswith("/"):
        raise BadInput(f"{url!r} names no port. Write {URL_FORM}.", "meter.url")
    return path


class SerialLink:
    def __init__(self, url: str, transcript: Transcript) -> None:
        self.url = url
        self._path = port_path(url)
        self._transcript = transcript
        self._port: serial.Serial | None = None
        self._lock = threading.Lock()

    def ask(self, command: str) -> str:
        with self._lock:
            try:
                received = self._exchange(command.encode("ascii"))
            except Exception as error:  # PySerial lets termios errors through too
                self.close()
                raise InstrumentError(
                    f"Cannot send `{command}` to the meter at {self.url}: {error}. Check its "
                    "cable, that you may use the port (hw/99-powerrig.rules), and that nothing "
                    "else holds it."
                ) from None
        # The echo ties a reply to its command, so a late one cannot pass for this one's.
        _, echo, reply = received.decode("ascii", "replace").rpartition(f"{command}\r\n")
        if not (echo and reply.endswith(">")):
            got = f"sent {received[:24]!r} for" if received else "did not answer"
            raise NoReply(
                f"The meter at {self.url} {got} `{command}` within {REPLY_DEADLINE_S:g} s. "
                f"Check its power and cable, and that it is a Quarch module at {_BAUD} baud."
            )
        return reply[:-1].strip()

    def close(self) -> None:
        if self._port:
            self._port.close()
        self._port = None

    def _exchange(self, command: bytes) -> bytes:
        self._port = port = self._port or serial.Serial(
            self._path, _BAUD, timeout=_POLL_S, write_timeout=REPLY_DEADLINE_S, exclusive=True
        )
        line = command + b"\r\n"
        port.reset_input_buffer()
        port.write(line)
        self._transcript.note("sent", line)
        deadline = time.monotonic() + REPLY_DEADLINE_S
        received = b""
        while not (line in received and received.endswith(b"\n>")) and time.monotonic() < deadline:
            received += port.read(port.in_waiting or 1)
        self._transcript.note("received", received)
        return received


class PolledModule(QuarchSupply, StreamingMeter):
    def __init__(self, link: SerialLink, rate_hz: float) -> None:
        super().__init__(link)
        self._rate_hz = rate_hz

    def start(self) -> StreamInfo:
        outputs = self.outputs()
        rails = list(outputs.set_v)[::-1]
        if not rails:
            raise InstrumentError(
                f"The module at {self._link.url} has no rails that can be polled. Use "
                "quarch+qis://."
            )
        self._stream = poller = Poller(rails, lambda: (self._measure(rails), None), self._rate_hz)
        return poller.open({"outputs": outputs.model_dump()})

    def _measure(self, rails: list[str]) -> list[float]:
        values = []
        for rail in rails:
            for command, unit in ((f"meas:volt {rail}?", "V"), (f"meas:curr {rail}?", "A")):
                reply = self._link.ask(command)
                if (value := quantity(reply, unit)) is None:
                    raise InstrumentError(
                        f"The meter at {self._link.url} answered `{command}` with {reply[:40]!r}, "
                        "not a number and its unit. Check its cable and its output mode."
                    )
                values.append(value)
        return values

"""A Quarch HD module as a `Meter` and a `Supply`. Only the `set_` methods touch its outputs."""

import re
import time
from collections.abc import Iterator

from drivers.quarch.hd import Header
from drivers.quarch.stream import Stream
from drivers.quarch.transport import NoReply, TcpTransport
from rig.errors import InstrumentError
from rig.models.run import MeterIdentity
from rig.protocols import Block, Outputs, StreamInfo

_MODES = ("5V", "3V3")
_MODE_DEADLINE_S = 15
_SIMULATOR_LABEL = "powerrig simulator"


class QuarchModule:
    def __init__(self, url: str, averaging: int = 0, read_interval_s: float = 0.001) -> None:
        self._transport = TcpTransport(url)
        self._averaging = averaging
        self._read_interval_s = read_interval_s
        self._stream: Stream | None = None
        self._unanswered: set[str] = set()

    def close(self) -> None:
        self._transport.close()

    def identity(self) -> MeterIdentity:
        model = self._ask("hello?")
        lines = (line.partition(":") for line in (self._try("*idn?") or "").splitlines())
        details = {key.strip(): value.strip() for key, _, value in lines if value}
        return MeterIdentity(
            url=self._transport.url,
            model=details.get("Name") if _failed(model) else model,
            serial=details.get("Serial#") or self._try("*serial?"),
            simulated=_SIMULATOR_LABEL in model,
            details=details,
        )

    def outputs(self) -> Outputs:
        state, mode = self._try("run:power?"), self._mode()
        rails = ["12V", mode] if mode in _MODES else ["12V"]
        return Outputs(
            # Only the replies for "off" are documented.
            on=None if state is None else state.upper() not in ("OFF", "PULLED"),
            mode=mode,
            set_v={rail: _volts(self._try(f"sig:{rail}:volt?")) for rail in rails},
        )

    def set_output(self, on: bool) -> None:
        self._order("run:power up" if on else "run:power down")

    def set_voltage(self, rail: str, volts: float) -> None:
        self._order(f"sig:{rail}:volt {round(volts * 1000)}")

    def set_mode(self, mode: str) -> None:
        self._order(f"conf:out:mode {mode}")
        deadline = time.monotonic() + _MODE_DEADLINE_S
        while self._mode() != mode:
            if time.monotonic() > deadline:
                raise InstrumentError(
                    f"The meter at {self._transport.url} did not reach mode {mode} in "
                    f"{_MODE_DEADLINE_S} s. A fixture may set the mode itself: check it."
                )
            self._unanswered.clear()  # it may be silent while it switches
            time.sleep(0.1)

    def start(self) -> StreamInfo:
        outputs = self.outputs()
        low_rail = outputs.mode if outputs.mode in _MODES else None
        # Any of these may be refused. The stream's header shows what really applies.
        thousands = self._averaging // 1024
        self._try(f"rec:ave {f'{thousands}k' if thousands else self._averaging}")
        self._try("rec:trig:mode manual")
        for rail in (low_rail or "5V", "12V"):
            for quantity in ("volt", "curr"):
                if (self._try(f"rec:{rail}:{quantity}:enable?") or "").upper() != "ON":
                    self._try(f"rec:{rail}:{quantity}:enable on")
        averaging_reply = self._try("rec:ave?")
        self._try("conf stream enable on")
        stream = Stream(self._transport, low_rail or "low", self._read_interval_s)
        header, command_ns = stream.open()
        self._stream = stream
        return StreamInfo(
            period_s=header.period_s,
            channels=stream.decoder.channels,
            start_command_ns=command_ns,
            settings={
                "averaging": _averaging(header),
                "averaging_reply": averaging_reply,
                "channel_mask": header.channel_mask,
                "outputs": outputs.model_dump(),
                "read_interval_s": self._read_interval_s,
            },
            warnings=self._start_warnings(header),
        )

    def blocks(self) -> Iterator[Block]:
        assert self._stream
        return self._stream.blocks()

    def stop(self) -> None:
        if self._stream:
            self._stream.stop()

    def _start_warnings(self, header: Header) -> list[str]:
        warnings = []
        if _averaging(header) != self._averaging:
            warnings.append(
                f"Averaging {self._averaging} was asked for, but the meter streams with "
                f"{_averaging(header)}. Times follow the meter."
            )
        if header.averaging_code:
            warnings.append(
                f"The meter averages over {header.period_s * 1e6:g} µs, which blunts shorter peaks."
            )
        if header.channel_mask != 0xF:
            warnings.append(
                "The meter streams only some channels. A rail that lacks its voltage or its "
                "current is left out of the power."
            )
        return warnings

    def _mode(self) -> str | None:
        mode = self._try("conf out mode?")
        return mode.upper() if mode else None

    def _ask(self, command: str) -> str:
        if self._stream and (reply := self._stream.ask(command)) is not None:
            return reply
        try:
            self._transport.connect()
            return self._transport.ask(command)
        except InstrumentError:
            self._transport.close()  # or a late reply would answer the next command
            raise

    def _try(self, command: str) -> str | None:
        """A command that not every module knows. None if it is refused or ignored."""
        if command in self._unanswered:
            return None
        try:
            reply = self._ask(command)
        except NoReply:
            self._ask("hello?")  # raises if it is the module that is gone
            self._unanswered.add(command)
            return None
        return None if _failed(reply) else reply

    def _order(self, command: str) -> None:
        if _failed(reply := self._ask(command)):
            raise InstrumentError(
                f"The meter at {self._transport.url} refused `{command}`: {reply}. "
                "Check its output mode and limits."
            )


def _failed(reply: str) -> bool:
    return reply.upper().startswith("FAIL")


def _averaging(header: Header) -> int:
    return 1 << header.averaging_code if header.averaging_code else 0


def _volts(reply: str | None) -> float | None:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(m?)V", reply or "", re.IGNORECASE)
    return float(match[1]) / (1000 if match[2] else 1) if match else None

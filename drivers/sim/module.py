"""A Quarch HD module: its settings, and its commands on a TCP socket."""

import re
import socket
import time
from collections.abc import Callable

from drivers.sim.drive import SimulatedDrive
from drivers.sim.loop import Connection, Loop, Parser
from drivers.sim.options import Options, parse_fault
from drivers.sim.stream import ModuleStream, Settings, framed
from drivers.sim.truth import TruthLog

_NAME = "HD Programmable Power Module (powerrig simulator)"
_IDENTITY = (
    f"Family: Torridon System\r\nName: {_NAME}\r\nPart#: QTL1944-01\r\n"
    "Processor: QTL1945,5.000\r\nBootloader: QTL1946,1.00\r\nFPGA 1: QTL1947,1.0\r\n"
    "Serial#: 1944-00-000\r\nEnclosure#: QTL1999-00-000\r\nPosition#: 1"
)
_BAD_COMMAND, _BAD_VALUE = "FAIL: Bad Command", "FAIL: Value out of range"
_LIMIT_MV = {"12v": 14_400, "5v": 6000, "3v3": 3960}
_NOMINAL_MV = {"12v": 12_000, "5v": 5000, "3v3": 3300}
_AVERAGING = ["0", *(str(2**code) for code in range(1, 10)), *(f"{2**k}k" for k in range(6))]
# Each keyword in full, with the length of its short form.
_KEYWORDS = {
    "config": 4, "output": 3, "power": 3, "signal": 3, "voltage": 4, "current": 4,
    "record": 3, "averaging": 3, "trigger": 4, "enable": 3, "measure": 4,
}  # fmt: skip
_RAIL = "(12v|5v|3v3)"


def _long_form(command: str) -> str:
    def expand(word: re.Match[str]) -> str:
        matches = (
            k for k, size in _KEYWORDS.items() if k.startswith(word[0]) and len(word[0]) >= size
        )
        return next(matches, word[0])

    return re.sub(r"[a-z]+", expand, " ".join(command.lower().replace(":", " ").split()))


class SimulatedModule:
    def __init__(
        self, loop: Loop, options: Options, drive: SimulatedDrive, truth: TruthLog
    ) -> None:
        self._loop = loop
        self._options = options
        self._drive = drive
        self._truth = truth
        self._fault = parse_fault(options.fault) if options.fault else None
        self._client: Connection | None = None
        self._stream: ModuleStream | None = None
        mode = "3v3" if "3V3" in drive.profile.rails else "5v"
        self._settings = Settings(mode, {"low": _NOMINAL_MV[mode], "12v": _NOMINAL_MV["12v"]})
        listener = socket.create_server(("127.0.0.1", options.port))
        self.port: int = listener.getsockname()[1]
        loop.listen(listener, self._accept)
        settings = self._settings
        self._commands: dict[str, Callable[..., str]] = {
            r"hello\?": lambda: _NAME,
            r"\*idn\?": lambda: _IDENTITY,
            r"\*serial\?": lambda: "1944-00-000",
            r"config output mode\?": lambda: settings.mode.upper(),
            r"config output mode (5v|3v3)": self._set_mode,
            r"run power\?": lambda: "ON" if drive.powered else "OFF",
            r"run power (up|down)": self._set_power,
            rf"signal {_RAIL} voltage\?": lambda rail: f"{settings.set_mv[self._slot(rail)]}mV",
            rf"signal {_RAIL} voltage (\d+)": self._set_voltage,
            r"record averaging\?": lambda: f"{_AVERAGING[settings.code]}: {4 << settings.code}uS",
            rf"record averaging ({'|'.join(_AVERAGING)})": self._set_averaging,
            rf"record {_RAIL} (voltage|current) enable(\?| on| off)": self._channel,
            r"record trigger mode manual|config stream enable on": lambda: "OK",
            r"record stream": self._start_stream,
            r"record stop": self._stop_stream,
        }

    def tick(self, now_s: float) -> None:
        if self._stream and not self._stream.tick(now_s):
            if self._stream.fault is None:
                self._fault = None
            self._stream = None
        self._drive.forget(self._stream.sampled_until_s if self._stream else now_s)

    def _accept(self, client: socket.socket) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Decided a moment later, as the last client's goodbye may not have been read yet.
        self._loop.call_at(time.monotonic() + 0.005, lambda: self._admit(client))

    def _admit(self, client: socket.socket) -> None:
        if self._client and self._client.open:
            client.close()
        else:
            self._client = Connection(self._loop, client, self._serve)

    def _serve(self, connection: Connection) -> Parser:
        while True:
            payload = yield int.from_bytes((yield 2), "little")
            if payload == b"\xff\x01" and self._stream:
                self._stream.resume()
            elif not payload.startswith(b"\xff"):
                self._answer(connection, _long_form(payload.decode("ascii", "replace")))

    def _answer(self, connection: Connection, command: str) -> None:
        options = self._options
        in_stream = bool(self._stream and not self._stream.paused)
        self._truth.note("command", time.monotonic(), command=command, outside_pause=in_stream)
        if options.ignored_commands and re.search(options.ignored_commands, command):
            return
        if self._stream and options.data_in_pause:
            self._stream.send_data()
        reply = _BAD_COMMAND
        if not (options.refused_commands and re.search(options.refused_commands, command)):
            for pattern, action in self._commands.items():
                if match := re.fullmatch(pattern, command):
                    try:
                        reply = action(*match.groups())
                    except LookupError:
                        reply = _BAD_VALUE
        data = reply.encode() + b"\r\n>"
        connection.send(framed(data, 2 if options.split_replies else len(data)))

    def _slot(self, rail: str) -> str:
        """The low rail answers only to the name of its present mode."""
        return {"12v": "12v", self._settings.mode: "low"}[rail]

    def _set_mode(self, mode: str) -> str:
        self._settings.mode = mode
        self._settings.set_mv["low"] = _NOMINAL_MV[mode]
        return "OK"

    def _set_power(self, direction: str) -> str:
        self._drive.set_powered(direction == "up")
        return "OK"

    def _set_voltage(self, rail: str, millivolts: str) -> str:
        if int(millivolts) > _LIMIT_MV[rail]:
            return _BAD_VALUE
        self._settings.set_mv[self._slot(rail)] = int(millivolts)
        return "OK"

    def _set_averaging(self, setting: str) -> str:
        self._settings.code = _AVERAGING.index(setting)
        return "OK"

    def _channel(self, rail: str, quantity: str, action: str) -> str:
        bit = (4 if self._slot(rail) == "low" else 1) << (quantity == "voltage")
        if action == "?":
            return "ON" if self._settings.mask & bit else "OFF"
        self._settings.mask = self._settings.mask & ~bit | bit * (action == " on")
        return "OK"

    def _start_stream(self) -> str:
        if self._stream or not self._settings.mask:
            return _BAD_COMMAND
        assert self._client
        self._stream = ModuleStream(
            self._client, self._settings, self._options, self._drive, self._truth, self._fault
        )
        return "OK"

    def _stop_stream(self) -> str:
        if self._stream:
            self._stream.end(0)
        return "OK"

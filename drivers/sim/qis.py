"""A stand-in for QIS with one module on USB. Its replies follow tests/vectors/qis-transcript-*."""

import io
from collections import deque

import numpy as np
import pyarrow as pa
import pyarrow.csv

from drivers.sim.loop import Connection, Loop, Parser
from drivers.sim.module import BAD_COMMAND, SimulatedModule
from drivers.sim.options import Options
from drivers.sim.qis_header import StreamLayout
from drivers.sim.sampler import Fault, Rows, Sampler

_CAPACITY = 8_388_608
_REASONS = {
    "stop": "User",
    "overrun": "Overrun",
    "overtemp": "Over Temperature",
    "disconnect": "Comms Failure",
}


class QisStandIn:
    def __init__(self, loop: Loop, options: Options, module: SimulatedModule) -> None:
        self._module = module
        self._fault = Fault(options)
        self._device = f"USB::{module.enclosure}"
        self._most_rows = 4096 if module.is_xlc else 3072
        self._sampler: Sampler | None = None
        self._layout: StreamLayout | None = None
        self._rows: deque[Rows] = deque()
        self._buffered = 0
        self._reason = ""
        self._pending_fault: str | None = None
        port = loop.listen_tcp(options.port, lambda client: Connection(loop, client, self._serve))
        self.url = f"quarch+qis://127.0.0.1:{port}/{self._device}"

    def tick(self, now_s: float) -> float:
        """Returns the earliest time whose power it still needs."""
        if not (self._sampler and self._layout):
            return now_s
        kind = self._sampler.tick(now_s, self._fault)
        if kind in ("silence", "garbage"):
            self._pending_fault = kind
        for first_index, rows in self._sampler.due():
            self._rows.append(self._layout.rows(first_index, rows))
            self._buffered += len(rows)
        if kind in _REASONS or self._buffered > _CAPACITY:
            self._stop(_REASONS.get(kind or "", "out of buffer"))
        if self._sampler.drained:
            self._sampler = None
        return self._sampler.sampled_until_s if self._sampler else now_s

    def _serve(self, connection: Connection) -> Parser:
        connection.send(b"$t v1.55.1 stand-in\r\n")
        default = None
        while True:
            command = (yield b"\n").decode("latin-1").strip()
            first, _, rest = command.partition(" ")
            device, command = (first, rest) if "::" in first else (default, command)
            reply: bytes | str | None
            if first == "$default" and rest.upper() in ("1", self._device):
                default, reply = self._device, f"Default Device {self._device}"
            elif command.startswith("$"):
                reply = self._own_command(command)
            elif device is None:
                reply = "No Target Device Specified"
            elif device.upper() != self._device:
                reply = f"Device {device} Invalid or No Longer Valid"
            else:
                reply = self._device_command(command)
            if isinstance(reply, str):
                reply = f"{reply}\r\n".encode()
            if reply is not None:
                connection.send(reply + b">")

    def _own_command(self, command: str) -> str:
        listed = f"1) {self._device}"
        if command.startswith("$scan tcp::"):
            return f"No Quarch Device Found at: {command.rpartition(':')[2]}"
        return {
            "$version": "v1.55.1 stand-in",
            "$list": listed,
            "$list details": f"{listed} Stream:Yes VirtualSource:No Name:{self._module.name}",
            "$scan": "Started network scan",
        }.get(command, "Device Specifier Not Recognised")

    def _device_command(self, command: str) -> bytes | str | None:
        if command == "stream?":
            state = "Running" if self._sampler else f"Stopped: {self._reason}".strip()
            return f"{state}\r\nStripes Buffered: {self._buffered} of {_CAPACITY}"
        if command == "stream text header":
            return self._layout.header if self._layout else "Header Not Available"
        if command == "stream text all":
            fault, self._pending_fault = self._pending_fault, None
            if fault == "silence":
                return None
            return "12 \x01 oops" if fault else self._text()
        if command.startswith("stream mode"):
            return "OK"
        commands = {"record stream": self._start, "record stop": lambda: self._stop("User")}
        return self._module.reply(command, commands) or "FAIL - Command timed out"

    def _start(self) -> str:
        if self._sampler:
            return BAD_COMMAND
        self._sampler, self._layout = self._module.new_sampler(), StreamLayout(self._module)
        self._rows.clear()
        self._buffered = 0
        return "OK"

    def _stop(self, reason: str) -> str:
        if self._sampler and self._sampler.running:
            self._sampler.stop()
            self._reason = reason
        return "OK"

    def _text(self) -> bytes:
        parts: list[Rows] = []
        room = self._most_rows
        while self._rows and room:
            rows = self._rows.popleft()
            if len(rows) > room:
                self._rows.appendleft(rows[room:])
            parts.append(rows[:room])
            room -= len(parts[-1])
        self._buffered -= self._most_rows - room
        text = io.BytesIO()
        if parts:
            columns = np.concatenate(parts).T.copy()
            table = pa.table({str(number): column for number, column in enumerate(columns)})
            options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
            pyarrow.csv.write_csv(table, text, options)
        return text.getvalue().replace(b"\n", b"\r\n") + (b"eof\r\n" if room else b"")

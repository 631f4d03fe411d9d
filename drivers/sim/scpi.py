"""A SCPI supply on a raw socket. Its outputs feed the drive's rails, in the profile's order."""

import re
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from drivers.sim.drive import SimulatedDrive
from drivers.sim.loop import Connection, Loop, Parser
from drivers.sim.options import Options
from drivers.sim.outputs import NOMINAL_MV, Outputs
from drivers.sim.sampler import Fault
from drivers.sim.scpi_protection import Protection
from drivers.sim.truth import TruthLog
from rig.models.run import SIMULATOR_LABEL

Reply = str | bytes | None
Commands = dict[str, Callable[..., Reply]]

NUMBER = r"([-+.\dE]+)"

_MODELS = {
    "scpi": "Generic,Supply",
    "dp800": "RIGOL TECHNOLOGIES,DP832",
    "n6705": "Keysight Technologies,N6705C",
    "ngm": "Rohde&Schwarz,NGM202",
}
_LATE_S = 3.5


class Rejected(Exception):
    """The supply refuses a command. The message goes into its error queue."""


class ScpiSupply:
    def __init__(
        self, loop: Loop, options: Options, drive: SimulatedDrive, truth: TruthLog
    ) -> None:
        self.rails = [*drive.profile.rails, "spare"]
        levels_mv = {rail: NOMINAL_MV.get(rail, 24_000) for rail in self.rails}
        self.outputs = Outputs(drive, options, levels_mv)
        self.selected = "spare"  # as somebody may have left it
        self.fault, self.protection = Fault(options), Protection(options.meter)
        self.pending_fault: str | None = None  # it spoils the next reply
        self.options, self.truth = options, truth
        self._loop = loop
        self._errors: deque[str] = deque(['-410,"Query INTERRUPTED"'])
        self._first_reading_s: float | None = None
        port = loop.listen_tcp(options.port, lambda client: Connection(loop, client, self._serve))
        self.url = f"visa://TCPIP::127.0.0.1::{port}::SOCKET"
        serial = f"SIM{1 + (options.error_seed or 0):04}"
        self.commands: Commands = {
            r"\*IDN\?": lambda: f"{_MODELS[options.meter]} ({SIMULATOR_LABEL}),{serial},1.0",
            r"\*CLS": self.clear_status,
            r"SYST:ERR\?": lambda: self._errors.popleft() if self._errors else '+0,"No error"',
            **self.output_commands(),
            **self.protection.commands(lambda n: self.rail(n) if n else self.selected),
        }

    def output_commands(self) -> Commands:
        commands: Commands = {
            r"INST:NSEL (\d+)": self.select,
            r"MEAS:(VOLT|CURR)\?": lambda kind: self.measure(kind, self.selected),
            r"(?:SOUR:)?VOLT\?": lambda: self.level(self.selected),
            rf"(?:SOUR:)?VOLT {NUMBER}": lambda volts: self.set_level(volts, self.selected),
            r"OUTP\?": lambda: str(int(self.outputs.on[self.selected])),
            r"OUTP (ON|OFF)": lambda state: self.outputs.switch(state == "ON", self.selected),
        }
        if self.options.meter == "dp800":
            commands |= {
                r"OUTP\?": lambda: "ON" if self.outputs.on[self.selected] else "OFF",
                r"OUTP:MODE\?": lambda: "CC" if self.options.current_limited else "CV",
                r"(?:TIMER|DELAY) OFF": lambda: None,
            }
        return commands

    def clear_status(self) -> None:
        self._errors.clear()

    def tick(self, now_s: float) -> float:
        for rail in filter(self.protection.is_on, self.rails):
            if self.protection.trips(rail, self.outputs.read_now(rail)[1] / 1e6, now_s):
                self.outputs.switch(False, rail)
        return now_s

    def rail(self, number: str) -> str:
        if not 1 <= int(number) <= len(self.rails):
            raise Rejected('-222,"Data out of range"')
        return self.rails[int(number) - 1]

    def select(self, number: str) -> None:
        self.selected = self.rail(number)

    def level(self, rail: str) -> str:
        return f"{self.outputs.set_mv[rail] / 1000:+.6E}"

    def set_level(self, volts: str, rail: str) -> None:
        self.outputs.set_mv[rail] = round(float(volts) * 1000)

    def measure(self, kind: str, rail: str) -> str:
        self._first_reading_s = self._first_reading_s or time.monotonic()
        self.pending_fault = self.fault.strike(time.monotonic() - self._first_reading_s)
        if self.pending_fault == "overload":
            return "9.9E37"
        millivolts, microamps = self.outputs.read_now(rail)
        return f"{millivolts / 1e3 if kind == 'VOLT' else microamps / 1e6:+.6E}"

    def block(self, data: bytes) -> bytes:
        size = str(len(data))
        head = "#0" if self.options.unsized_blocks else f"#{len(size)}{size}"
        return head.encode() + data + (b"\n" if self.options.ends_blocks else b"")

    def _serve(self, connection: Connection) -> Parser:
        connection.acknowledges_at_once = False  # an instrument delays its ACKs
        while True:
            reply = self._reply((yield b"\n").decode("latin-1").strip().lstrip(":").upper())
            if reply is None:
                continue
            data = reply if isinstance(reply, bytes) else f"{reply}\n".encode()
            fault = None
            if self.pending_fault in ("disconnect", "silence", "garbage"):
                fault, self.pending_fault = self.pending_fault, None
            if fault == "disconnect":
                return
            if fault == "silence":  # the reply comes after the caller has given up on it
                self._loop.call_at(time.monotonic() + _LATE_S, partial(connection.send, data))
            else:
                connection.send(b"\xf8\x80\xe6\x98\n" if fault == "garbage" else data)

    def _reply(self, command: str) -> Reply:
        options = self.options
        self.truth.note("command", time.monotonic(), command=command, rail=self.selected)
        if options.ignores(command):
            return None
        if options.endless_errors and command == "SYST:ERR?":
            return '-350,"Queue overflow"'
        try:
            if not options.refuses(command):
                for pattern, action in self.commands.items():
                    if match := re.fullmatch(pattern, command):
                        return action(*match.groups())
            raise Rejected('-113,"Undefined header"')
        except Rejected as error:
            self._errors.append(str(error))
            return None

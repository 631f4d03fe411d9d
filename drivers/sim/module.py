"""A Quarch module's settings and commands, whatever carries them."""

import bisect
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from drivers.sim.drive import SimulatedDrive
from drivers.sim.options import Options
from drivers.sim.outputs import NOMINAL_MV, Outputs
from drivers.sim.sampler import Sampler
from drivers.sim.truth import TruthLog
from rig.models.run import SIMULATOR_LABEL

BAD_COMMAND = "FAIL: Bad Command"

_BAD_VALUE = "FAIL: Value out of range"
_LIMIT_MV = {"12V": 14_400, "5V": 6000, "3V3": 3960}
_AVERAGING = ["0", *(str(2**code) for code in range(1, 10)), *(f"{2**k}k" for k in range(6))]
# Each keyword in full, with the length of its short form.
_KEYWORDS = {
    "config": 4, "output": 3, "power": 3, "signal": 3, "voltage": 4, "current": 4,
    "record": 3, "averaging": 3, "trigger": 4, "enable": 3, "measure": 4, "pattern": 3,
}  # fmt: skip
_FIXTURE_PART = 2347
_RAIL = "(12v|5v|3v3)"


@dataclass(frozen=True)
class Family:
    name: str
    part: str
    enclosure: str
    firmware: str
    has_packets: bool


_HD = Family("HD Programmable Power Module", "1944", "1999", "5.016", has_packets=False)
FAMILIES = {
    "hd": _HD,
    "serial": _HD,
    "hd-plus": Family("HD Plus Programmable Power Module", "1944", "1999", "6.002", True),
    "xlc": Family("XLC Programmable Power Module", "1824", "1824", "4.213", False),
    "pam": Family("Power Analysis Module", "2312", "2312", "1.000", True),
}


def long_form(command: str) -> str:
    def expand(word: re.Match[str]) -> str:
        matches = (
            k for k, size in _KEYWORDS.items() if k.startswith(word[0]) and len(word[0]) >= size
        )
        return next(matches, word[0])

    return re.sub(r"[a-z]+", expand, " ".join(command.lower().replace(":", " ").split()))


class SimulatedModule:
    def __init__(self, options: Options, drive: SimulatedDrive, truth: TruthLog) -> None:
        self.family = family = FAMILIES[options.meter]
        self.is_xlc, self.is_pam = options.meter == "xlc", options.meter == "pam"
        self.name = f"{family.name} ({SIMULATOR_LABEL})"
        batch, unit = divmod(options.error_seed or 0, 1000)  # each seed is another module
        self.serial = f"{family.part}-{batch:02}-{unit:03}"
        self.enclosure = f"QTL{family.enclosure}-00-000"
        self.code, self.mask = 0, 0xF
        self._options, self._truth = options, truth
        self._mode = "3V3" if "3V3" in drive.profile.rails else "5V"
        self.outputs = Outputs(drive, options, {rail: NOMINAL_MV[rail] for rail in self.rails})
        # A command that returns None is answered with OK.
        self._commands: dict[str, Callable[..., str | None]] = {
            r"hello\?": lambda: self.name,
            r"\*idn\?": self._identity,
            r"\*serial\?": lambda: self.serial,
            r"config supports\?": self._supports,
            r"run power\?": lambda: "ON" if self.outputs.on["12V"] else "OFF",
            r"run power (up|down)": lambda direction: self.outputs.switch(direction == "up"),
            r"record averaging\?": lambda: f"{_AVERAGING[self.code]}: {4 << self.code}uS",
            rf"record averaging ({'|'.join(_AVERAGING)})": self._set_averaging,
            r"record trigger mode manual|config stream enable on|record terminate": lambda: "OK",
        }
        if self.is_pam:
            fixture = {"2": _FIXTURE_PART, "3": batch, "4": unit}
            self._commands[r"read 0xa10([234])"] = lambda word: f"0x{fixture[word]:04}"
        else:
            self._commands |= {
                r"config output mode\?": lambda: self._mode,
                r"config output mode (5v|3v3)": self._set_mode,
                rf"signal {_RAIL} voltage\?": lambda r: f"{self.outputs.set_mv[self._rail(r)]}mV",
                rf"signal {_RAIL} voltage (\d+)": self._set_voltage,
                rf"signal {_RAIL} pattern clear": self._clear_pattern,
                rf"signal {_RAIL} pattern add (\d+)us (-?\d+)( i)?": self._add_point,
                r"run pattern (\d+)": lambda repeats: self.outputs.run_patterns(int(repeats)),
                rf"measure (voltage|current) {_RAIL}\?": self._measure,
                rf"record {_RAIL} (voltage|current) enable(\?| on| off)": self._channel,
            }

    @property
    def rails(self) -> list[str]:
        """Lists the rails in the order in which a stream's samples have them."""
        return ["12V", "5V", "3V3"] if self.is_pam else [self._mode, "12V"]

    @property
    def labels(self) -> list[str]:
        """Lists the rails as a stream's header names them."""
        return [rail.replace("3V3", "3.3V") if self.is_pam else rail for rail in self.rails]

    def new_sampler(self) -> Sampler:
        period_s, unsigned = (4 << self.code) / 1e6, not self.family.has_packets
        return Sampler(self.outputs, self.rails, period_s, unsigned, self._options, self._truth)

    def reply(
        self, text: str, stream_commands: dict[str, Callable[[], str]], outside_pause: bool = False
    ) -> str | None:
        """Returns the reply, or None for a command that the module ignores."""
        options, command = self._options, long_form(text)
        self._truth.note("command", time.monotonic(), command=command, outside_pause=outside_pause)
        if options.ignores(command):
            return None
        if not options.refuses(command):
            for pattern, action in (self._commands | stream_commands).items():
                if match := re.fullmatch(pattern, command):
                    try:
                        return action(*match.groups()) or "OK"
                    except LookupError:
                        return _BAD_VALUE
        return BAD_COMMAND

    def _identity(self) -> str:
        return (
            f"Family: Torridon System\r\nName: {self.name}\r\nPart#: QTL{self.family.part}-01\r\n"
            f"Processor: QTL1945,{self._options.firmware or self.family.firmware}\r\n"
            "Bootloader: QTL1946,1.00\r\nFPGA 1: QTL1947,1.0\r\n"
            f"Serial#: {self.serial}\r\nEnclosure#: {self.enclosure}"
        )

    def _supports(self) -> str:
        """QIS picks its decoder by the class in this reply."""
        kind = "PAM" if self.family.has_packets else "PPM"
        return (
            '<?xml version="1.0" encoding="UTF-8"?>\r\n<XmlResponse><Identity>'
            f"<Description>{self.name}</Description><Class>Power:{kind}</Class>"
            f"<Part>QTL{self.family.part}-01</Part><FwVersion>{self.family.firmware}</FwVersion>"
            "</Identity></XmlResponse>"
        )

    def _rail(self, name: str) -> str:
        """The low rail answers only to the name of its present mode."""
        return {rail: rail for rail in self.rails}[name.upper()]

    def _set_mode(self, mode: str) -> None:
        old, self._mode = self._mode, mode.upper()
        self.outputs.set_mv[self._mode] = NOMINAL_MV[self._mode]
        if old in self.outputs.patterns:
            self.outputs.patterns[self._mode] = self.outputs.patterns.pop(old)

    def _set_voltage(self, rail: str, millivolts: str) -> str:
        if int(millivolts) > _LIMIT_MV[self._rail(rail)]:
            return _BAD_VALUE
        self.outputs.set_mv[self._rail(rail)] = int(millivolts)
        return "OK"

    def _clear_pattern(self, rail: str) -> None:
        self.outputs.patterns.pop(self._rail(rail), None)

    def _add_point(self, rail: str, at_us: str, offset_mv: str, ramp: str | None) -> None:
        points = self.outputs.patterns.setdefault(self._rail(rail), [])
        bisect.insort(points, (int(at_us) / 1e6, int(offset_mv), bool(ramp)))

    def _measure(self, quantity: str, rail: str) -> str:
        millivolts, microamps = self.outputs.read_now(self._rail(rail))
        return f"{millivolts} mV" if quantity == "voltage" else f"{microamps}uA"

    def _set_averaging(self, setting: str) -> None:
        self.code = _AVERAGING.index(setting)

    def _channel(self, rail: str, quantity: str, action: str) -> str:
        current_bit, voltage_bit = (1, 2) if self._rail(rail) == "12V" else (4, 8)
        bit = voltage_bit if quantity == "voltage" else current_bit
        if action == "?":
            return "ON" if self.mask & bit else "OFF"
        self.mask = self.mask | bit if action == " on" else self.mask & ~bit
        return "OK"

"""A module's identity and outputs, over any link."""

import re
import time

from drivers.meters.quarch.link import Link, NoReply, failed
from rig.errors import InstrumentError
from rig.models.power import Ability, Pattern
from rig.models.rails import LOW_RAILS
from rig.models.run import FIXTURE_SERIAL, SIMULATOR_LABEL, MeterIdentity
from rig.protocols import Outputs

_MODE_DEADLINE_S = 15
_FIRST_XLC_WITH_3V3 = 4, 211
_PROGRAMMABLE: list[Ability] = ["switch", "mode", "voltage", "pattern"]
_PREFIXES = {"": 1, "m": 1e3, "u": 1e6}

_IS_PAM = re.compile("analysis module|QTL2312", re.IGNORECASE)


class QuarchSupply:
    """Only the `set_` and pattern methods touch the outputs."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._unanswered: set[str] = set()

    def close(self) -> None:
        self._link.close()

    def identity(self) -> MeterIdentity:
        model = self._link.ask("hello?")
        lines = (line.partition(":") for line in (self._try("*idn?") or "").splitlines())
        details = {key.strip(): value.strip() for key, _, value in lines if value}
        if _IS_PAM.search(f"{model} {details}") and (fixture := self._fixture_serial()):
            details[FIXTURE_SERIAL] = fixture
        return MeterIdentity(
            url=self._link.url,
            model=details.get("Name") if failed(model) else model,
            serial=details.get("Serial#") or self._try("*serial?"),
            simulated=SIMULATOR_LABEL in model,
            details=details,
        )

    def _fixture_serial(self) -> str | None:
        """Reads the registers that Quarch's calibration reads. Their hex digits are decimal."""
        words = []
        for register, length in (("0xA102", 4), ("0xA103", 2), ("0xA104", 3)):
            if not (found := re.fullmatch(r"0x(\d{1,4})", self._try(f"read {register}") or "")):
                return None
            words.append(f"{int(found[1]):0{length}}")
        return f"QTL{'-'.join(words)}"

    def outputs(self) -> Outputs:
        state, mode = self._try("run:power?"), self._mode()
        # Only the replies for "off" are documented.
        on = None if state is None else state.upper() not in ("OFF", "PULLED")
        if mode is None:
            identity = self.identity()
            if _IS_PAM.search(f"{identity.model} {identity.details}"):
                # A PAM passes the host's own rails on.
                return Outputs(on=on, mode=None, set_v={}, abilities=["switch"])
            mode = "5V" if _is_xlc_without_modes(identity) else None
        rails = ["12V", mode] if mode in LOW_RAILS else ["12V"]
        set_v = {rail: quantity(self._try(f"sig:{rail}:volt?"), "V") for rail in rails}
        return Outputs(on=on, mode=mode, set_v=set_v, abilities=_PROGRAMMABLE)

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
                    f"The meter at {self._link.url} did not reach mode {mode} in "
                    f"{_MODE_DEADLINE_S} s. A fixture may set the mode itself: check it."
                )
            self._unanswered.clear()  # it may be silent while it switches
            time.sleep(0.1)

    def clear_patterns(self) -> None:
        for rail in self.outputs().set_v:
            self._order(f"sig:{rail}:pat clear")

    def start_pattern(self, pattern: Pattern) -> None:
        for rail, points in pattern.rails.items():
            for point in points:
                command = f"sig:{rail}:pat:add {point.at_us}uS {round(point.offset_v * 1000)}"
                self._order(f"{command} i" if point.ramp else command)
        self._order(f"run:pat {pattern.repeats}")

    def _mode(self) -> str | None:
        mode = self._try("conf out mode?")
        return mode.upper() if mode else None

    def _try(self, command: str) -> str | None:
        """Sends a command that not every module knows. Returns None if refused or ignored."""
        if command in self._unanswered:
            return None
        try:
            reply = self._link.ask(command)
        except NoReply:
            self._link.ask("hello?")  # raises if it is the module that is gone
            self._unanswered.add(command)
            return None
        return None if failed(reply) else reply

    def _order(self, command: str) -> None:
        if not (reply := self._link.ask(command)).upper().startswith("OK"):
            raise InstrumentError(
                f"The meter at {self._link.url} refused `{command}`: {reply[:80]!r}. "
                "Check its output mode, its limits and its cable."
            )


def quantity(reply: str | None, unit: str) -> float | None:
    """Converts a reply like `4998 mV` to volts or amps. Returns None if it lacks the unit."""
    match = re.fullmatch(rf"([-+]?\d+(?:\.\d+)?)\s*([mu]?){unit}", reply or "", re.IGNORECASE)
    return float(match[1]) / _PREFIXES[match[2].lower()] if match else None


def _is_xlc_without_modes(identity: MeterIdentity) -> bool:
    firmware = re.search(r",\s*(\d+)\.(\d+)", identity.details.get("Processor", ""))
    is_xlc = "XLC" in (identity.model or "").upper()
    return bool(is_xlc and firmware and tuple(map(int, firmware.groups())) < _FIRST_XLC_WITH_3V3)

"""The R&S NGM200's FastLog."""

import time
from typing import Any

import numpy as np

from drivers.visa.log_stream import Readings, fetch_pairs
from drivers.visa.session import ScpiError, Session
from rig.errors import BadInput, InstrumentError
from rig.models.meters import MeterConfig

_RATES = {100: "S100", 1e3: "S001K", 1e4: "S010K", 5e4: "S050K", 2.5e5: "S250K", 5e5: "S500K"}
_DEFAULT_RATE_HZ = 250_000
_WIDEST_RANGE_A = 10  # a narrower one would cut a drive's spikes off
_DATA_READY, _DATA_SKIPPED = 1 << 12, 1 << 11
_SETTLE_S = 2


class FastLog:
    fetch_command = "FLOG:DATA?"

    def __init__(self, session: Session, channels: dict[str, int], config: MeterConfig) -> None:
        if len(channels) > 1:
            raise BadInput(
                "FastLog starts each output by itself, so two rails would not line up. Name one "
                "rail, or poll both with `profile: generic`."
            )
        self.rails = list(channels)
        self._session, self._config = session, config
        (number,) = channels.values()
        self._select = f"INST OUT{number}"
        self._operation = f"STAT:OPER:INST:ISUM{number}"
        self._questionable = f"STAT:QUES:INST:ISUM{number}"

    def configure(self) -> tuple[float, dict[str, Any]]:
        session = self._session
        rate_hz = self._config.rate_hz or _DEFAULT_RATE_HZ
        if rate_hz not in _RATES:
            offered = ", ".join(f"{rate:g}" for rate in _RATES)
            raise BadInput(
                f"FastLog has no rate of {rate_hz:g} Hz. Set `rate` to one of {offered}."
            )
        range_a = self._config.current_range_a or _WIDEST_RANGE_A
        with session.lock:
            session.order(self._select)
            session.order("FLOG:STAT 0")
            session.order(
                f"SENS:CURR:RANG {range_a:g}", "Set `current_range` to 10A, 1A, 100mA or 10mA"
            )
            self._order_once_settled("FLOG:TARG SCPI")
            self._order_once_settled(f"FLOG:SRAT {_RATES[rate_hz]}")
            for register, bit in (
                (self._operation, _DATA_READY),
                (self._questionable, _DATA_SKIPPED),
            ):
                session.order(f"{register}:PTR {bit}")
                session.order(f"{register}:ENAB {bit}")
                session.query(f"{register}:EVEN?")  # reading clears it
            if (rate := session.query("FLOG:SRAT?").upper()) != _RATES[rate_hz]:
                raise session.garbled("FLOG:SRAT?", f"{rate[:40]!r}, not {_RATES[rate_hz]}")
            return 1 / rate_hz, {
                "stream": "fastlog",
                "current_range_a": session.number("SENS:CURR:RANG?"),
            }

    def begin(self) -> int:
        with self._session.lock:
            self._session.order(self._select)
            command_ns = time.monotonic_ns()
            self._session.order("FLOG:STAT 1")
        return command_ns

    def fetch(self) -> Readings:
        session = self._session
        with session.lock:
            if not int(session.number(f"{self._operation}:EVEN?")) & _DATA_READY:
                return np.empty((0, 2), np.float32)
            if int(session.number(f"{self._questionable}:EVEN?")) & _DATA_SKIPPED:
                raise InstrumentError(
                    f"The supply at {session.url} skipped data, as `FLOG:DATA?` came too late. "
                    "Lighten the host's load, use a wired link, or lower `rate`."
                )
            session.write(self._select)
            return fetch_pairs(session, "FLOG:DATA?")  # voltage first

    def end(self) -> None:
        with self._session.lock:
            self._session.write(self._select)
            self._session.write("FLOG:STAT 0")

    def _order_once_settled(self, command: str) -> None:
        """For a moment after a log stops, its settings are refused as a conflict."""
        deadline = time.monotonic() + _SETTLE_S
        while True:
            try:
                return self._session.order(command)
            except ScpiError as error:
                if ": -221" not in str(error) or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)

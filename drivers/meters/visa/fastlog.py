"""The R&S NGM200's FastLog."""

import time

import numpy as np

from drivers.meters.visa.chunks import ChunkOrder
from drivers.meters.visa.log_stream import LogSettings, Readings, fetch_pairs, fixed_range
from drivers.meters.visa.session import ScpiError, Session
from rig.errors import BadInput, InstrumentError

_RATES = {100: "S100", 1e3: "S001K", 1e4: "S010K", 5e4: "S050K", 2.5e5: "S250K", 5e5: "S500K"}
_DEFAULT_RATE_HZ = 250_000
_WIDEST_RANGE_V, _WIDEST_RANGE_A = 20, 10  # a narrower one would cut a drive's spikes off
_DATA_READY, _DATA_SKIPPED = 1 << 12, 1 << 11
_SETTLE_S = 2
_SETTINGS_CONFLICT = -221
_RANGE_FIX = "Set `current_range` to 10A, 1A, 100mA or 10mA"


class FastLog:
    fetch_command = "FLOG:DATA?"

    def __init__(self, session: Session, settings: LogSettings) -> None:
        if len(settings.channels) > 1:
            raise BadInput(
                "FastLog starts each output by itself, so two rails would not line up. Name one "
                "rail, or poll both with `profile: generic`."
            )
        self._session = session
        (number,) = settings.channels.values()
        self._select = f"INST OUT{number}"
        self._operation = f"STAT:OPER:INST:ISUM{number}"
        self._questionable = f"STAT:QUES:INST:ISUM{number}"
        self._rate_hz = settings.rate_hz or _DEFAULT_RATE_HZ
        self._range_a = settings.range_a or _WIDEST_RANGE_A

    def configure(self) -> tuple[float, list[float]]:
        session, rate_hz = self._session, self._rate_hz
        if rate_hz not in _RATES:
            offered = ", ".join(f"{rate:g}" for rate in _RATES)
            raise BadInput(
                f"FastLog has no rate of {rate_hz:g} Hz. Set `rate` to one of {offered}."
            )
        with session.lock:
            session.order(self._select)
            session.order("FLOG:STAT 0")
            ranges = [
                fixed_range(session, f"SENS:{kind}:RANG", f"{wanted:g}", _RANGE_FIX)
                for kind, wanted in (("VOLT", _WIDEST_RANGE_V), ("CURR", self._range_a))
            ]
            self._order_once_settled("FLOG:TARG SCPI")
            self._order_once_settled(f"FLOG:SRAT {_RATES[rate_hz]}")
            events = {self._operation: _DATA_READY, self._questionable: _DATA_SKIPPED}
            for register, bit in events.items():
                session.order(f"{register}:PTR {bit}")
                session.order(f"{register}:ENAB {bit}")
                session.query(f"{register}:EVEN?")  # reading clears it
            if (rate := session.query("FLOG:SRAT?").upper()) != _RATES[rate_hz]:
                raise session.garbled("FLOG:SRAT?", f"{rate[:40]!r}, not {_RATES[rate_hz]}")
            return 1 / rate_hz, ranges

    def begin(self) -> int:
        with self._session.lock:
            self._session.order(self._select)
            command_ns = time.monotonic_ns()
            self._session.order("FLOG:STAT 1")
        self._order = ChunkOrder(self._session.url, 1 / self._rate_hz, command_ns / 1e9)
        return command_ns

    def fetch(self) -> Readings:
        session = self._session
        with session.lock:
            asked_s = time.monotonic()
            if not int(session.number(f"{self._operation}:EVEN?")) & _DATA_READY:
                self._order.note_empty(asked_s)
                return np.empty((0, 2), np.float32)
            if int(session.number(f"{self._questionable}:EVEN?")) & _DATA_SKIPPED:
                raise InstrumentError(
                    f"The supply at {session.url} skipped data, as `FLOG:DATA?` came too late. "
                    "Lighten the host's load, use a wired link, or lower `rate`."
                )
            session.write(self._select)
            chunk = fetch_pairs(session, "FLOG:DATA?")  # voltage first
            return self._order.placed(chunk, session.block_began_s)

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
                if error.code != _SETTINGS_CONFLICT or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)

"""The Keysight N6705's external log."""

import time

import numpy as np

from drivers.meters.visa.log_stream import LogSettings, Readings, fetch_pairs, fixed_range
from drivers.meters.visa.session import Session
from rig.errors import BadInput, InstrumentError

OVERWRITE_DEADLINE_S = 4.0
"""The log overwrites itself silently. It holds about 20 s, but has failed after 4."""

_PERIOD_PER_VALUE_S = 102.4e-6
_MAX_RECORDS = 10_000
_RANGE_FIX = "Change `current_range`"
_MODULE_FIX = (
    "ELOG needs a module that measures voltage and current at once, and no option 055. "
    "Otherwise poll it, with a copy of its profile that has `stream: polled`"
)


class Elog:
    fetch_command = "FETC:ELOG?"

    def __init__(self, session: Session, settings: LogSettings) -> None:
        self._session, self._settings = session, settings
        self._channels = list(settings.channels.values())
        self._all = f"(@{','.join(map(str, self._channels))})"
        self._unmatched = [np.empty((0, 2), np.float32) for _ in self._channels]
        self._emptied_s = 0.0

    def configure(self) -> tuple[float, list[float]]:
        session, range_a = self._session, self._settings.range_a
        shortest_s = _PERIOD_PER_VALUE_S * 2 * len(self._channels)
        period_s = 1 / self._settings.rate_hz if self._settings.rate_hz else shortest_s
        if period_s < shortest_s * 0.999:
            raise BadInput(f"ELOG gives these rails at most {1 / shortest_s:.0f} Hz. Lower `rate`.")
        session.order(f"ABOR:ELOG {self._all}", _MODULE_FIX)
        session.order("FORM REAL")
        session.order("FORM:BORD SWAP")
        for setting in ("CURR ON", "VOLT ON", "CURR:MINM OFF", "VOLT:MINM OFF"):
            session.order(f"SENS:ELOG:FUNC:{setting},{self._all}", _MODULE_FIX)
        ranges = [
            fixed_range(session, f"SENS:ELOG:{kind}:RANG", wanted, _RANGE_FIX, f"(@{number})")
            for number in self._channels
            for kind, wanted in (("VOLT", "MAX"), ("CURR", f"{range_a:g}" if range_a else "MAX"))
        ]
        session.order(f"SENS:ELOG:PER {period_s:.9g},{self._all}", "Lower `rate`")
        session.order(f"TRIG:ELOG:SOUR IMM,{self._all}")
        # It rounds the period, and each kind of module rounds differently.
        periods_s = {session.number(f"SENS:ELOG:PER? (@{number})") for number in self._channels}
        if len(periods_s) > 1 or not 1e-6 < min(periods_s) <= 60:
            raise InstrumentError(
                f"The supply at {session.url} answered `SENS:ELOG:PER?` with {sorted(periods_s)}. "
                "Choose a `rate` whose period is a multiple of 40.96 µs."
            )
        return min(periods_s), ranges

    def begin(self) -> int:
        command_ns = time.monotonic_ns()
        self._session.order(f"INIT:ELOG {self._all}", _MODULE_FIX)
        self._emptied_s = time.monotonic()
        return command_ns

    def fetch(self) -> Readings:
        asked_s, emptied = time.monotonic(), True
        for at, number in enumerate(self._channels):
            pairs = fetch_pairs(self._session, f"FETC:ELOG? {_MAX_RECORDS},(@{number})")
            # A record has its current first.
            self._unmatched[at] = np.concatenate([self._unmatched[at], pairs[:, ::-1]])
            emptied &= len(pairs) < _MAX_RECORDS
        if (unread_s := time.monotonic() - self._emptied_s) > OVERWRITE_DEADLINE_S:
            raise InstrumentError(
                f"The supply at {self._session.url} was not emptied by `FETC:ELOG?` for "
                f"{unread_s:.0f} s, so it may have overwritten records. Lighten the host's load."
            )
        self._emptied_s = asked_s if emptied else self._emptied_s
        count = min(map(len, self._unmatched))
        readings = np.hstack([pairs[:count] for pairs in self._unmatched])
        self._unmatched = [pairs[count:] for pairs in self._unmatched]
        return readings

    def end(self) -> None:
        self._session.write(f"ABOR:ELOG {self._all}")

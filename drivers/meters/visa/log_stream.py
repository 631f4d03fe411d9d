"""A stream fetched from a log that the supply keeps on its own clock."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from drivers.meters.visa.session import ScpiError, Session
from rig.errors import InstrumentError
from rig.meters.blocks import SILENCE_DEADLINE_S, Arrivals, reading_blocks
from rig.meters.channels import volt_and_amp_channels
from rig.models.finding import Finding
from rig.protocols import Block, StreamInfo

Readings = NDArray[np.float32]

_FETCH_INTERVAL_S, _LAST_CHUNK_S = 0.01, 1.0
_FINEST_UNAVERAGED_S = 4e-6
_NEAR_THE_TOP = 0.999
_PLAUSIBLE = 1e-12, 1e4  # volts or amps


class LogSettings(NamedTuple):
    channels: dict[str, int]  # the supply's outputs, by rail
    rate_hz: float | None
    range_a: float | None
    block_s: float


class Log(Protocol):
    fetch_command: str

    def configure(self) -> tuple[float, list[float]]:
        """Returns the period, and each rail's voltage and current ranges, as read back."""

    def begin(self) -> int:
        """Returns the host time just before the start command."""

    def fetch(self) -> Readings:
        """Returns a row for each new record: volts and amps for each rail in turn."""

    def end(self) -> None: ...


def fixed_range(session: Session, header: str, wanted: str, fix: str, outputs: str = "") -> float:
    """Turns autorange off, as it overrides the range, and returns the range that is in force."""
    after_value, after_query = (f",{outputs}", f" {outputs}") if outputs else ("", "")
    with contextlib.suppress(ScpiError):  # not every model has it
        session.order(f"{header}:AUTO OFF{after_value}")
    session.order(f"{header} {wanted}{after_value}", fix)
    query = f"{header}:AUTO?{after_query}"
    if session.query_if_known(query) in ("1", "+1", "ON"):
        raise session.garbled(query, "that autorange is still on")
    if not 0 < (found := session.number(query := f"{header}?{after_query}")) < _PLAUSIBLE[1]:
        raise session.garbled(query, f"{found:g}, which is no range")
    return found


def fetch_pairs(session: Session, command: str) -> Readings:
    data = session.block(command)
    if len(data) % 8:
        raise session.garbled(command, f"{len(data)} bytes, which are no whole records")
    pairs = np.frombuffer(data, "<f4").reshape(-1, 2)
    # Floats in the wrong byte order are still floats, but mostly absurd ones.
    sizes = np.abs(pairs[:64])
    tiny, huge = _PLAUSIBLE
    is_absurd = ((sizes > 0) & (sizes < tiny)) | ((sizes > huge) & (sizes < 9e37))
    if len(pairs) and is_absurd.mean() > 0.25:
        raise session.garbled(command, "absurd numbers, as from the wrong byte order")
    return pairs


class LogStream:
    def __init__(self, url: str, log: Log, settings: LogSettings) -> None:
        self._url, self._log, self._block_s = url, log, settings.block_s
        self._channels = volt_and_amp_channels(settings.channels, "<f4")
        self._stop_asked = threading.Event()
        self._period_s = 0.0
        self._fetched: list[Readings] = []
        self._arrivals: Arrivals = []
        self._count = 0

    def open(self, settings: dict[str, Any]) -> StreamInfo:
        self._period_s, ranges = self._log.configure()
        # Some send 9.9e37 beyond a range, and others just clip, at its top or a little above.
        for channel, top in zip(self._channels, ranges, strict=True):
            channel.full_scale = top * _NEAR_THE_TOP
        blunt = Finding(
            "averaged",
            f"The supply logs every {self._period_s * 1e6:g} µs, which blunts shorter peaks.",
        )
        return StreamInfo(
            period_s=self._period_s,
            channels=self._channels,
            start_command_ns=self._log.begin(),
            settings=settings | {"current_range_a": min(ranges[1::2])},
            findings=[blunt] if self._period_s > _FINEST_UNAVERAGED_S else [],
        )

    def blocks(self) -> Iterator[Block]:
        heard_s = block_start_s = time.monotonic()
        silence_s = SILENCE_DEADLINE_S + 2 * self._period_s
        try:
            while not self._stop_asked.wait(_FETCH_INTERVAL_S):
                if self._fetch():
                    heard_s = time.monotonic()
                elif time.monotonic() - heard_s > silence_s:
                    raise InstrumentError(
                        f"The supply at {self._url} gave `{self._log.fetch_command}` no records "
                        f"for {silence_s:.0f} s. Check that its log was not stopped from its panel."
                    )
                if time.monotonic() - block_start_s >= self._block_s:
                    block_start_s = time.monotonic()
                    yield from self._gathered()
            # Ending the log empties it, and its last chunk may be unfinished or not yet placed.
            deadline_s = time.monotonic() + _LAST_CHUNK_S
            self._fetch()
            while not self._fetch() and time.monotonic() < deadline_s:
                time.sleep(_FETCH_INTERVAL_S)
            self._log.end()
        except InstrumentError:
            yield from self._gathered()
            with contextlib.suppress(InstrumentError):
                self._log.end()
            raise
        yield from self._gathered()

    def stop(self) -> None:
        self._stop_asked.set()

    def _fetch(self) -> bool:
        if not len(readings := self._log.fetch()):
            return False
        self._count += len(readings)
        self._fetched.append(readings)
        self._arrivals.append((self._count, time.monotonic_ns()))
        return True

    def _gathered(self) -> Iterator[Block]:
        fetched, arrivals, self._fetched, self._arrivals = self._fetched, self._arrivals, [], []
        if fetched:
            readings = np.concatenate(fetched)
            first_index = self._count - len(readings)
            yield from reading_blocks(self._channels, first_index, readings, arrivals)

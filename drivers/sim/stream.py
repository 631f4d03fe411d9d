"""The module's side of a stream: sampling on its own clock, buffering, and delivery."""

import random
import time
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drivers.sim.drive import SimulatedDrive
from drivers.sim.loop import Connection
from drivers.sim.options import Options
from drivers.sim.truth import TruthLog

_FRAME_BYTES = 512
_QUIET_LINE_S = 0.02
_SOURCE_OHMS = 0.02
_NOISE_MV, _NOISE_UA, _ZERO_OFFSET_UA = 3.0, 300.0, 15.0
_ENDING_FAULTS = {"stop": 0, "overrun": 1, "overtemp": 2}
_NOISE = np.random.default_rng(0).standard_normal(1 << 18)


@dataclass
class Settings:
    mode: str
    set_mv: dict[str, int]
    code: int = 0
    mask: int = 0xF


def framed(data: bytes, size: int = _FRAME_BYTES) -> bytes:
    pieces = (data[at : at + size] for at in range(0, len(data), size))
    return b"".join(len(piece).to_bytes(2, "little") + piece for piece in pieces)


class ModuleStream:
    def __init__(
        self,
        client: Connection,
        settings: Settings,
        options: Options,
        drive: SimulatedDrive,
        truth: TruthLog,
        fault: tuple[str, float] | None,
    ) -> None:
        self.paused = False
        self.fault = fault
        self._client = client
        self._settings = settings
        self._options = options
        self._drive = drive
        self._truth = truth
        self._random = random.Random(1)
        self._mask, self._code = settings.mask, settings.code
        self._period_s = (4 << settings.code) * 1e-6 * (1 + options.drift_ppm * 1e-6)
        self._start_s = self._last_sent_s = self._last_pause_s = (
            time.monotonic() + options.start_delay_s
        )
        self._samples = self._microamps_sum = 0
        self._delayed: deque[tuple[float, bytes]] = deque()
        self._ready = bytearray([5, 0, self._mask, self._code])
        self._ending: int | None = None
        self._silent = False
        truth.note("stream_start", self._start_s, period_s=self._period_s)

    @property
    def sampled_until_s(self) -> float:
        return self._start_s + self._samples * self._period_s

    def tick(self, now_s: float) -> bool:
        """False once the stream is over."""
        if self._ending is None:
            self._sample(now_s)
        while self._delayed and self._delayed[0][0] <= time.monotonic():
            self._ready += self._delayed.popleft()[1]
        if len(self._ready) > self._options.buffer_bytes:
            self.end(1)
        if self.fault and now_s >= self._start_s + self.fault[1]:
            kind, self.fault = self.fault[0], None
            self._strike(kind)
        over = not self._client.open
        if not (over or self.paused or self._silent or self._client.unsent):
            over = self._deliver(now_s)
        if over:
            self._truth.note(
                "stream_end", now_s, samples=self._samples, microamps_sum=self._microamps_sum
            )
        return not over

    def resume(self) -> None:
        self.paused = False

    def end(self, status: int) -> None:
        if self._ending is None:
            self._ending = status

    def send_data(self) -> None:
        self._ready += b"".join(data for _, data in self._delayed)
        self._delayed.clear()
        self._send(len(self._ready), None)

    def _strike(self, kind: str) -> None:
        if kind in _ENDING_FAULTS:
            self.end(_ENDING_FAULTS[kind])
        elif kind == "disconnect":
            self._client.close()
        elif kind == "garbage":
            self._client.send(framed(self._random.randbytes(100) + b"\xa5"))
        elif kind == "silence":
            self._silent = True
        else:
            self._drive.broken = True

    def _deliver(self, now_s: float) -> bool:
        if self._ending is not None and not self._delayed:
            self._send(len(self._ready), self._ending)
            return True
        if now_s - self._last_pause_s >= self._options.pause_every_s:
            self._last_pause_s = now_s
            self.paused = True
            self._send(len(self._ready), 7)
        elif len(self._ready) >= _FRAME_BYTES:
            self._send(len(self._ready) // _FRAME_BYTES * _FRAME_BYTES, None)
        elif now_s - self._last_sent_s >= _QUIET_LINE_S:
            self._send(len(self._ready), 3)
        return False

    def _send(self, size: int, status: int | None) -> None:
        data = bytes(self._ready[:size]) + (b"" if status is None else bytes([status]))
        del self._ready[:size]
        self._client.send(framed(data))
        self._last_sent_s = time.monotonic()

    def _sample(self, now_s: float) -> None:
        count = int((now_s - self._start_s) / self._period_s) - self._samples
        count = min(count, len(_NOISE) // 2)
        if count <= 0:
            return
        edges_s = self._start_s + (self._samples + np.arange(count + 1)) * self._period_s
        watts = self._drive.mean_watts(edges_s)
        shares = {str(rail).lower(): share for rail, share in self._drive.profile.rails.items()}
        words: list[NDArray[np.int64]] = []
        for slot, rail, volt_bit in (("low", self._settings.mode, 8), ("12v", "12v", 2)):
            set_v = self._settings.set_mv[slot] / 1000 * self._drive.powered
            rail_w = watts * (shares.get(rail, 0) if set_v > 1 else 0)
            volts = set_v - rail_w * (_SOURCE_OHMS / max(set_v, 1))
            if self._mask & volt_bit:
                words.append(self._reading(volts * 1e3, _NOISE_MV))
            if self._mask & volt_bit >> 1:
                amps = rail_w / np.maximum(volts, 1)
                microamps = self._reading(amps * 1e6 + _ZERO_OFFSET_UA, _NOISE_UA)
                self._microamps_sum += int(microamps.sum())
                words += [microamps >> 12, microamps & 0xFFF]
        self._samples += count
        due_s = now_s + self._random.uniform(0, self._options.jitter_s)
        self._delayed.append((due_s, np.column_stack(words).astype("<u2").tobytes()))

    def _reading(self, values: NDArray[np.float64], noise: float) -> NDArray[np.int64]:
        """With noise, which averaging lowers. The format has no negative values."""
        at = self._random.randrange(len(_NOISE) - len(values))
        noisy = values + _NOISE[at : at + len(values)] * (noise / 2 ** (self._code / 2))
        return np.maximum(noisy + 0.5, 0).astype(np.int64)

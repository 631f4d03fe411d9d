"""The drive's volatile write cache, and what a sudden loss of power does to its data."""

import mmap
import random
from collections import deque

from drivers.sim.profile import PowerLoss
from drivers.sim.truth import TruthLog

_SECTOR_BYTES, _BLOCK_BYTES = 512, 4096


class WriteBuffer:
    """`data` always has the newest content. This keeps what each cached write replaced."""

    def __init__(self, data: mmap.mmap, behaviour: PowerLoss, truth: TruthLog) -> None:
        self._data, self._behaviour, self._truth = data, behaviour, truth
        self._replaced: deque[tuple[int, bytes]] = deque()
        self._cached_bytes, self._last_offset = 0, -1

    @property
    def is_in_use(self) -> bool:
        return self._last_offset >= 0

    def write(self, offset: int, payload: bytes) -> None:
        if self._behaviour.cache_bytes:
            self._replaced.append((offset, self._data[offset : offset + len(payload)]))
            self._cached_bytes += len(payload)
            while self._cached_bytes > self._behaviour.cache_bytes:
                self._cached_bytes -= len(self._replaced.popleft()[1])
        self._data[offset : offset + len(payload)] = payload
        self._last_offset = offset

    def flush(self) -> None:
        if self._behaviour.fault != "ignores_flush":
            self.empty()

    def empty(self) -> None:
        self._replaced.clear()
        self._cached_bytes = 0

    def shut_down(self) -> None:
        """After an orderly shutdown, a loss of power does no harm."""
        self.empty()
        self._last_offset = -1

    def lose_power(self, now_s: float) -> None:
        fault, data, offset = self._behaviour.fault, self._data, self._last_offset
        if not self.is_in_use:
            return
        undone = list(self._replaced)
        if fault == "tears" and undone:
            at, old = undone[-1]
            undone = [(at, old[: len(old) // 2 // _SECTOR_BYTES * _SECTOR_BYTES])]
        for at, old in reversed(undone):
            data[at : at + len(old)] = old
        if fault == "corrupts":
            data[offset + random.randrange(_SECTOR_BYTES)] ^= 0x10
        if fault == "misplaces":
            data.move(offset ^ _BLOCK_BYTES, offset, _BLOCK_BYTES)
        self._truth.note("power_loss", now_s, undone=[at for at, _ in undone], last=offset)
        self.shut_down()

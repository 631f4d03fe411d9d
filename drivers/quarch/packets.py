"""The HD Plus stream. No packet crosses a frame, so many frames are walked in lockstep."""

import numpy as np
from numpy.typing import NDArray

from drivers.quarch.link import Layout
from rig.protocols import Records
from rig.trace.manifest import sample_dtype

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

_ABSOLUTE, _BLANK, _TRIGGER, _DELTA, _REPEAT = 0x04, 0x08, 0x0A, 0x0C, 0x0E
_PADDING = bytes(8)  # so that eight bytes can be read from anywhere


class PacketStripes:
    def __init__(self, layout: Layout, widths: list[int]) -> None:
        self.layout = layout
        self.damage: str | None = None
        self._widths = widths
        self._frames: list[bytes] = []
        self._last: list[int] | None = None  # the stripe that deltas and repeats build on
        # A packet's size by its id and the byte that tells its size. Zero for an unknown id.
        self._sizes = np.zeros((256, 256), np.int64)
        self._sizes[_ABSOLUTE] = 2 + (sum(widths) + 7) // 8
        self._sizes[_DELTA] = 2 + (4 + (np.arange(256) >> 4) * len(widths) + 7) // 8
        self._sizes[_BLANK] = 2 + np.arange(256)
        self._sizes[_REPEAT], self._sizes[_TRIGGER] = 3, 2

    @property
    def position(self) -> int:
        return len(self._frames)

    def add(self, data: bytes) -> None:
        if data and not self.damage:
            self._frames.append(data)

    def take(self, positions: list[int]) -> tuple[Records, list[int]]:
        frames, self._frames = self._frames, []
        data = np.frombuffer(b"".join([*frames, _PADDING]), np.uint16).byteswap().view(np.uint8)
        edges = np.cumsum([0, *map(len, frames)])
        starts = self._packet_starts(data, edges)
        ids = data[starts]
        counts = np.where(ids == _REPEAT, data[starts + 2], (ids == _ABSOLUTE) | (ids == _DELTA))
        if self._last is None:  # there is nothing yet to add to or to repeat
            counts = counts * np.logical_or.accumulate(ids == _ABSOLUTE)
        samples = self._stripes(data, starts, ids, counts)
        totals = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
        return samples, totals[np.searchsorted(starts, edges[positions])].tolist()

    def _packet_starts(self, data: Bytes, edges: Integers) -> Integers:
        """Up to the first frame that is damaged, if one is."""
        is_start = np.zeros(len(data), bool)
        at, ends = edges[:-1], edges[1:]
        good_until = int(edges[-1])
        while len(at):
            is_start[at] = True
            ids = data[at]
            after = at + self._sizes[ids, data[at + 2 - (ids == _BLANK)]]
            bad = (after == at) | (after > ends)
            if bad.any():
                good_until = min(good_until, int(at[bad][0]))
            unfinished = (after < ends) & ~bad
            at, ends = after[unfinished], ends[unfinished]
        starts = np.flatnonzero(is_start)
        stray = np.isin(data[starts], (_ABSOLUTE, _DELTA, _REPEAT)) & (data[starts + 1] != 0)
        good_until = int(starts[stray].min(initial=good_until))  # there is only group 0
        if good_until < edges[-1]:
            self.damage = f"a corrupt packet ({data[good_until : good_until + 3].tobytes().hex()})"
            good_until = int(edges[np.searchsorted(edges, good_until, "right") - 1])
        return starts[starts < good_until]

    def _stripes(self, data: Bytes, starts: Integers, ids: Bytes, counts: Bytes) -> Records:
        samples = np.empty(counts.sum(dtype=np.int64), sample_dtype(self.layout.channels))
        if not len(samples):
            return samples
        words = np.ndarray(len(data) - 7, ">u8", data.data, strides=(1,))
        absolutes, deltas = np.flatnonzero(ids == _ABSOLUTE), np.flatnonzero(ids == _DELTA)
        delta_widths = (data[starts[deltas] + 2] >> 4).astype(np.int64)
        absolute_bits, delta_bits = starts[absolutes] * 8 + 16, starts[deltas] * 8 + 20
        latest_absolute = np.cumsum(ids == _ABSOLUTE)
        last = self._last or [0] * len(self._widths)
        for number, channel in enumerate(self.layout.channels):
            steps = np.zeros(len(starts), np.int64)
            steps[deltas] = _signed(words, delta_bits + number * delta_widths, delta_widths)
            climbed = np.cumsum(steps)
            levels = _signed(words, absolute_bits, np.int64(self._widths[number]))
            absolute_bits += self._widths[number]
            bases = np.concatenate([[last[number]], levels - climbed[absolutes]])
            values = climbed + bases[latest_absolute]
            last[number] = int(values[-1])
            is_line = channel.type == "digital"
            samples[channel.column] = np.repeat(values & 1 if is_line else values, counts)
        self._last = last
        return samples


def _signed(
    words: NDArray[np.uint64], first_bits: Integers, widths: Integers | np.int64
) -> Integers:
    """Two's complement fields, top bit first. `words[k]` is the eight bytes from byte k."""
    topmost = words[first_bits >> 3].astype(np.int64) << (first_bits & 7)
    return np.asarray((topmost >> (64 - np.maximum(widths, 1))) * (widths > 0))

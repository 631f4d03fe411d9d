"""The HD Plus stream. No packet crosses a frame, so many frames are walked in lockstep."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from drivers.meters.quarch.link import Layout
from rig.protocols import Records
from rig.storage.trace.manifest import sample_dtype

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

_ABSOLUTE, _BLANK, _TRIGGER, _DELTA, _REPEAT = 0x04, 0x08, 0x0A, 0x0C, 0x0E
_PADDING = bytes(10)  # so that eight bytes can be read from anywhere
_STEPS_BETWEEN_CHECKS = 16


class PacketStripes:
    def __init__(self, layout: Layout, widths: list[int]) -> None:
        self.layout = layout
        self.damage: str | None = None
        self._widths = widths
        self._frames: list[bytes] = []
        self._last: list[int] | None = None  # the stripe that deltas and repeats build on
        self._sizes = _packet_sizes(widths)

    @property
    def position(self) -> int:
        return len(self._frames)

    def add(self, *payloads: bytes) -> None:
        if not self.damage:
            self._frames += filter(None, payloads)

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
        """Returns each packet's offset, up to the first damaged frame if there is one."""
        heads = np.ndarray(len(data) - 3, ">u4", data.data, strides=(1,))
        is_start = np.zeros(len(data), bool)
        at, ends = edges[:-1], edges[1:]
        good_until = int(edges[-1])
        while len(at):
            for _ in range(_STEPS_BETWEEN_CHECKS):  # a frame waits at its last or a bad packet
                is_start[at] = True
                before, after = at, at + self._sizes.take(heads[at] >> 12)
                at = np.where(after < ends, after, at)
            is_moving = at != before
            good_until = int(at[~is_moving & (after != ends)].min(initial=good_until))
            at, ends = at[is_moving], ends[is_moving]
        starts = np.flatnonzero(is_start)
        if good_until < edges[-1]:
            self.damage = f"a corrupt packet ({data[good_until : good_until + 3].tobytes().hex()})"
            good_until = int(edges[np.searchsorted(edges, good_until, "right") - 1])
        return starts[starts < good_until]

    def _stripes(self, data: Bytes, starts: Integers, ids: Bytes, counts: Bytes) -> Records:
        samples = np.empty(counts.sum(dtype=np.int64), sample_dtype(self.layout.channels))
        if not len(samples):
            return samples
        words = np.ndarray(len(data) - 7, ">i8", data.data, strides=(1,))
        is_absolute = ids == _ABSOLUTE
        absolutes = np.flatnonzero(is_absolute)
        absolute_bits = starts[absolutes] * 8 + 16
        run_lengths = np.diff(absolutes, prepend=0, append=len(starts))
        last = self._last or [0] * len(self._widths)
        stripe_of = np.repeat(np.arange(len(starts)), counts)
        all_steps = _deltas(words, starts, ids == _DELTA, len(self._widths))
        for number, (channel, steps) in enumerate(
            zip(self.layout.channels, all_steps, strict=True)
        ):
            values = np.cumsum(steps)
            levels = _from_bit(words, absolute_bits) >> 64 - self._widths[number]
            absolute_bits += self._widths[number]
            values += np.repeat(np.append(last[number], levels - values[absolutes]), run_lengths)
            last[number] = int(values[-1])
            is_line = channel.type == "digital"
            samples[channel.column] = (values & 1 if is_line else values).take(stripe_of)
        self._last = last
        return samples


def _packet_sizes(widths: list[int]) -> NDArray[np.uint16]:
    """Returns sizes, indexed by a packet's first 20 bits. An unknown id or group has size 0."""
    sizes = np.zeros((256, 256, 16), np.uint16)
    sizes[_ABSOLUTE, 0] = 2 + (sum(widths) + 7) // 8
    sizes[_DELTA, 0] = 2 + (4 + np.arange(16) * len(widths) + 7) // 8
    sizes[_BLANK] = 2 + np.arange(256)[:, None]
    sizes[_REPEAT, 0], sizes[_TRIGGER] = 3, 2
    return sizes.ravel()


def _deltas(
    words: Integers, starts: Integers, is_delta: NDArray[np.bool_], channels: int
) -> Iterator[Integers]:
    """Yields each channel's change in every packet, which is zero unless the packet is a delta."""
    fields = words[starts + 2].astype(np.int64)
    widths = (fields >> 60 & 0xF) * is_delta
    has_bits, unused_bits = widths > 0, 64 - widths
    fields <<= 4
    for number in range(channels):
        if number > 3:  # only four of the widest fit beside their width
            fields = _from_bit(words, starts * 8 + 20 + number * widths)
        yield (fields >> unused_bits) * has_bits
        fields <<= widths


def _from_bit(words: Integers, first_bits: Integers) -> Integers:
    """Fields are two's complement, top bit first. `words[k]` is the eight bytes from byte k."""
    return np.asarray(words[first_bits >> 3].astype(np.int64) << (first_bits & 7))

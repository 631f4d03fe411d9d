"""Encoding samples in each Quarch stream format."""

import struct

import numpy as np
from numpy.typing import NDArray

from drivers.sim.profile import LINES
from drivers.sim.sampler import Rows

FRAME_BYTES = 512

_DELTA_WIDTHS = (10, 15)
_PADDING = b"\x08\x01\x00"  # a blank packet of odd length


def line_levels(rows: Rows) -> Rows:
    return rows[:, -1:] >> np.arange(len(LINES)) & 1


class WordEncoder:
    """Encodes the stream of an HD or an XLC module."""

    def __init__(self, is_xlc: bool, mask: int, code: int) -> None:
        self._word_type = ">u2" if is_xlc else "<u2"
        self._mask = mask
        self._data = bytearray([4 if is_xlc else 5, 0, mask, code])

    @property
    def waiting_bytes(self) -> int:
        return len(self._data)

    def add(self, rows: Rows) -> None:
        words: list[Rows] = []
        for column, bit in enumerate((8, 4, 2, 1)):
            if self._mask & bit:
                values = rows[:, column]
                words += [values >> 12, values & 0xFFF] if column & 1 else [values]
        self._data += np.column_stack(words).astype(self._word_type).tobytes()

    def payloads(self, whole_only: bool) -> list[bytes]:
        size = len(self._data)
        if whole_only:
            size -= size % FRAME_BYTES
        data = bytes(self._data[:size])
        del self._data[:size]
        return [data[at : at + FRAME_BYTES] for at in range(0, size, FRAME_BYTES)]


class PacketEncoder:
    """Encodes the stream of an HD Plus, or of a PAM, whose digital lines are a second group."""

    def __init__(self, rails: list[str], mask: int, code: int, has_lines: bool) -> None:
        kinds = [(rail, unit, width) for rail in rails for unit, width in (("mV", 15), ("uA", 25))]
        channels = [(*kind, mask >> (3 - number % 4) & 1) for number, kind in enumerate(kinds)]
        self._columns = [number for number, channel in enumerate(channels) if channel[3]]
        self._widths = [channels[number][2] for number in self._columns]
        self._has_lines = has_lines
        self._last: Rows | None = None
        lines = [(name, "D", 1 << 12 | 1, 1) for name in LINES]
        self._payloads = [_header([channels, lines] if has_lines else [channels], code)]

    @property
    def waiting_bytes(self) -> int:
        return sum(map(len, self._payloads))

    def add(self, rows: Rows) -> None:
        values = rows[:, self._columns]
        packets = _packets(0x04, 0, values, self._widths)
        sizes = np.full(len(rows), packets.shape[1])
        steps = np.diff(values, axis=0, prepend=values[:1] if self._last is None else self._last)
        largest = np.abs(steps).max(axis=1)
        if self._last is None:
            largest[0] = 1 << 30  # the first sample cannot be sent as a difference
        self._last = values[-1:]
        for width in _DELTA_WIDTHS[::-1]:
            fits = np.flatnonzero(largest < 1 << width - 1)
            fields = np.column_stack([np.full(len(fits), width), steps[fits]])
            deltas = _packets(0x0C, 0, fields, [4] + [width] * len(self._widths))
            if deltas.shape[1] <= packets.shape[1]:
                packets[fits, : deltas.shape[1]], sizes[fits] = deltas, deltas.shape[1]
        packets[largest == 0, :3], sizes[largest == 0] = (0x0E, 0, 1), 3
        if self._has_lines:
            lines = _packets(0x04, 1, line_levels(rows), [1] * len(LINES))
            packets, sizes = np.hstack([lines, packets]), sizes + lines.shape[1]
        self._add_frames(
            packets[np.arange(packets.shape[1]) < sizes[:, None]].tobytes(), sizes.cumsum()
        )

    def payloads(self, whole_only: bool) -> list[bytes]:
        payloads, self._payloads = self._payloads, []
        return payloads

    def _add_frames(self, data: bytes, ends: Rows) -> None:
        start = 0
        while start < len(data):
            end = int(ends[ends.searchsorted(start + FRAME_BYTES - len(_PADDING), "right") - 1])
            frame = data[start:end]
            if len(frame) % 2:
                frame += _PADDING
            self._payloads.append(np.frombuffer(frame, np.uint16).byteswap().tobytes())
            start = end


def _packets(kind: int, group: int, fields: Rows, widths: list[int]) -> NDArray[np.uint8]:
    """Packs each row of fields into a row of bytes."""
    wide = np.empty((len(fields), 2 + len(widths)), ">i4")
    wide[:, :2], wide[:, 2:] = (kind, group), fields
    bits = np.unpackbits(wide.view(np.uint8).ravel()).reshape(len(wide), 32 * wide.shape[1])
    ends = range(32, bits.shape[1] + 1, 32)
    kept = [bits[:, end - width : end] for end, width in zip(ends, [8, 8, *widths], strict=True)]
    padded = np.hstack([*kept, np.zeros((len(wide), -sum(widths) % 8), np.uint8)])
    return np.packbits(padded.ravel()).reshape(len(wide), padded.shape[1] // 8)


def _header(groups: list[list[tuple[str, str, int, int]]], code: int) -> bytes:
    strings, entries = b"\0", b""
    for name, unit, form, enabled in (channel for group in groups for channel in group):
        entries += struct.pack("<4H", len(strings), len(strings) + len(name) + 1, form, enabled)
        strings += f"{name}\0{unit}\0".encode()
    strings += bytes(len(strings) & 1)
    rates = b"".join(struct.pack("<4H", len(group), 25_000, 1, code) for group in groups)
    return struct.pack("<6H", 2, 0, 0, 0, len(strings), len(groups)) + rates + entries + strings

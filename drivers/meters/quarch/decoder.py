"""Decoding a stream's frames into blocks, in the format that its header names."""

from collections import deque

import numpy as np

from drivers.meters.quarch import packet_header, words
from drivers.meters.quarch.frames import ProtocolError
from drivers.meters.quarch.link import Layout
from drivers.meters.quarch.packets import PacketStripes
from rig.protocols import ARRIVAL, Block

STOPPED, SYNC_PAUSE = 0, 7
FAULT_NAMES = {1: "overrun", 2: "over temperature", 8: "fixture disconnect"}

_HIGHEST_STATUS = 9


class StreamDecoder:
    """`feed` only stores payloads, which is cheap. `take` decodes many of them at once."""

    def __init__(self, low_rail: str | None) -> None:
        self._low_rail = low_rail
        self._head = b""
        self._stripes: words.WordStripes | PacketStripes | None = None
        self._taken = 0
        # Packets tell their number of samples only once decoded, so arrivals go by position.
        self._arrived_ns: dict[int, int] = {}

    @property
    def layout(self) -> Layout | None:
        return self._stripes.layout if self._stripes else None

    @property
    def damage(self) -> str | None:
        """Describes the bytes that `take` could not decode. It returned all samples before them."""
        return self._stripes.damage if self._stripes else None

    def feed(self, payload: bytes) -> int | None:
        """Returns the status byte that ends a payload of odd length."""
        status = None
        if len(payload) & 1:
            payload, status = payload[:-1], payload[-1]
            if status > _HIGHEST_STATUS:
                raise ProtocolError(f"the unknown stream status {status}")
        elif not payload:
            raise ProtocolError("an empty frame")
        if self._stripes:
            self._stripes.add(payload)
        else:
            self._head += payload
            if len(self._head) >= words.HEADER_BYTES:
                self._read_header()
        return status

    def feed_plain(self, payloads: deque[bytes]) -> None:
        """Takes at once the leading payloads that hold only samples, as nearly all do."""
        plain = []
        while self._stripes and payloads and payloads[0] and not len(payloads[0]) & 1:
            plain.append(payloads.popleft())
        if self._stripes:
            self._stripes.add(*plain)

    def note_arrival(self, monotonic_ns: int) -> None:
        if self._stripes and self._stripes.position:
            self._arrived_ns.setdefault(self._stripes.position, monotonic_ns)

    def take(self) -> Block | None:
        """Decodes and returns all samples whose arrival has been noted."""
        if not (self._stripes and self._arrived_ns):
            return None
        arrived_ns, self._arrived_ns = self._arrived_ns, {}
        samples, counts = self._stripes.take(list(arrived_ns))
        first, self._taken = self._taken, self._taken + len(samples)
        pairs = zip(counts, arrived_ns.values(), strict=True)
        return Block(first, samples, np.array([(first + n, ns) for n, ns in pairs if n], ARRIVAL))

    def _read_header(self) -> None:
        if self._head[0] == packet_header.VERSION:
            layout, widths, size = packet_header.parse_header(self._head, self._low_rail)
            if size & 1:
                raise ProtocolError("a packet header of odd length")
            self._stripes = PacketStripes(layout, widths)
        else:
            size = words.HEADER_BYTES
            self._stripes = words.WordStripes(self._head[:size], self._low_rail)
        self._stripes.add(self._head[size:])

"""The HD and XLC stream: a 4-byte header, then stripes of 16-bit words."""

import numpy as np

from drivers.meters.quarch.frames import ProtocolError
from drivers.meters.quarch.link import Layout
from rig.meters.channels import Quantity, rail_channel
from rig.models.run import Channel
from rig.protocols import Records
from rig.storage.trace.manifest import sample_dtype

HEADER_BYTES = 4
WORD_TYPES = {5: "<u2", 4: ">u2"}  # by the header's version: HD, XLC

_BASE_PERIOD_US = 4
_STRIPE: tuple[tuple[Quantity, str, float], ...] = (
    ("voltage", "<i2", 1e-3),
    ("current", "<i4", 1e-6),
)


def stripe_channels(low_rail: str, mask: int = 0xF) -> list[Channel]:
    """Returns a stripe's channels in order. The stream does not name its low rail."""
    every = [
        rail_channel(rail, *kind, clips_at_zero=True)
        for rail in (low_rail, "12V")
        for kind in _STRIPE
    ]
    return [channel for channel, bit in zip(every, (8, 4, 2, 1), strict=True) if mask & bit]


class WordStripes:
    """A stripe may be cut across frames at any word."""

    def __init__(self, header: bytes, low_rail: str | None) -> None:
        version, _, mask, code = header
        if version not in WORD_TYPES or not mask & 0xF or code > 15:
            raise ProtocolError(f"the stream header {header.hex(' ')}")
        channels = stripe_channels(low_rail or "low", mask)
        self.layout = Layout((_BASE_PERIOD_US << code) / 1e6, channels, code)
        self.damage: str | None = None
        self._word_type = WORD_TYPES[version]
        self._stripe_bytes = sum(2 if channel.type == "voltage" else 4 for channel in channels)
        self._data = bytearray()

    @property
    def position(self) -> int:
        return len(self._data) // self._stripe_bytes

    def add(self, *payloads: bytes) -> None:
        self._data += b"".join(payloads)

    def take(self, positions: list[int]) -> tuple[Records, list[int]]:
        size = self.position * self._stripe_bytes
        # What a module puts in the top two bits of a word is unknown. The vendor ignores them.
        words = np.frombuffer(bytes(self._data[:size]), self._word_type) & 0x3FFF
        words = words.reshape(-1, self._stripe_bytes // 2)
        del self._data[:size]
        samples = np.empty(len(words), sample_dtype(self.layout.channels))
        at = 0
        for channel in self.layout.channels:
            if channel.type == "voltage":
                samples[channel.column] = words[:, at]
                at += 1
            else:
                samples[channel.column] = words[:, at].astype(np.int32) * 4096 + words[:, at + 1]
                at += 2
        return samples, positions

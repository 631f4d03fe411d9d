"""The HD stream: a 4-byte header, then stripes of 16-bit little-endian words."""

from dataclasses import dataclass

import numpy as np

from drivers.quarch.frames import ProtocolError
from rig.models.run import Channel
from rig.protocols import Records
from rig.trace.manifest import sample_dtype

STOPPED, OVERRUN, TOO_HOT, SYNC_PAUSE, UNPLUGGED = 0, 1, 2, 7, 8
BASE_PERIOD_US = 4

_HEADER_BYTES = 4
_HD_VERSION = 5
_HIGHEST_STATUS = 9
_OTHER_FORMATS = {2: "HD Plus or PAM", 4: "XLC"}


@dataclass(frozen=True)
class Header:
    channel_mask: int
    averaging_code: int

    @property
    def period_s(self) -> float:
        return (BASE_PERIOD_US << self.averaging_code) / 1e6

    def channels(self, low_rail: str) -> list[Channel]:
        """In the order of a stripe. The stream does not say whether the low rail is 5V or 3V3."""
        every = [_voltage(low_rail), _current(low_rail), _voltage("12V"), _current("12V")]
        return [c for c, bit in zip(every, (8, 4, 2, 1), strict=True) if self.channel_mask & bit]


def _voltage(rail: str) -> Channel:
    name, column = f"{rail} voltage", f"{rail}_mV"
    return Channel(
        column=column, name=name, type="voltage", rail=rail, unit="V", dtype="<i2", scale=1e-3
    )


def _current(rail: str) -> Channel:
    name, column = f"{rail} current", f"{rail}_uA"
    return Channel(
        column=column, name=name, type="current", rail=rail, unit="A", dtype="<i4", scale=1e-6
    )


def parse_header(data: bytes) -> Header:
    version, _, mask, code = data[:_HEADER_BYTES]
    if version in _OTHER_FORMATS:
        raise ProtocolError(f"an {_OTHER_FORMATS[version]} stream, and only HD streams are read")
    if version != _HD_VERSION or not mask & 0xF or code > 15:
        raise ProtocolError(f"the stream header {data[:_HEADER_BYTES].hex(' ')}")
    return Header(mask & 0xF, code)


def decode_stripes(data: bytes, channels: list[Channel]) -> Records:
    # What a module puts in the top two bits of a word is unknown. The vendor ignores them.
    words = (np.frombuffer(data, "<u2") & 0x3FFF).reshape(-1, _stripe_bytes(channels) // 2)
    samples = np.empty(len(words), sample_dtype(channels))
    at = 0
    for channel in channels:
        if channel.type == "voltage":
            samples[channel.column] = words[:, at]
            at += 1
        else:
            samples[channel.column] = words[:, at].astype(np.int32) * 4096 + words[:, at + 1]
            at += 2
    return samples


def _stripe_bytes(channels: list[Channel]) -> int:
    return sum(2 if channel.type == "voltage" else 4 for channel in channels)


class HdDecoder:
    """Takes payloads as they come, which is cheap, and decodes many at once on `take`."""

    def __init__(self, low_rail: str) -> None:
        self.header: Header | None = None
        self.channels: list[Channel] = []
        self.taken = 0
        self._low_rail = low_rail
        self._data = bytearray()
        self._stripe_bytes = 0

    @property
    def received(self) -> int:
        """Whole stripes so far, taken or not."""
        return self.taken + (len(self._data) // self._stripe_bytes if self.header else 0)

    def feed(self, payload: bytes) -> int | None:
        """Returns the status byte that ends a payload of odd length."""
        status = None
        if len(payload) & 1:
            payload, status = payload[:-1], payload[-1]
            if status > _HIGHEST_STATUS:
                raise ProtocolError(f"the unknown stream status {status}")
        elif not payload:
            raise ProtocolError("an empty frame")
        self._data += payload
        if self.header is None and len(self._data) >= _HEADER_BYTES:
            self.header = parse_header(bytes(self._data))
            self.channels = self.header.channels(self._low_rail)
            self._stripe_bytes = _stripe_bytes(self.channels)
            del self._data[:_HEADER_BYTES]
        return status

    def take(self) -> Records:
        size = (self.received - self.taken) * self._stripe_bytes
        samples = decode_stripes(bytes(self._data[:size]), self.channels)
        del self._data[:size]
        self.taken += len(samples)
        return samples

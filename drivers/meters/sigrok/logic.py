"""`-O binary`: one sample after another, each with every logic channel at its own bit."""

import numpy as np

from rig.meters.channels import line_channel
from rig.models.finding import Finding
from rig.protocols import Records
from rig.storage.trace.manifest import sample_dtype


class LogicDecoder:
    output_format = "binary"

    def __init__(self, lines: dict[str, str], device_channels: list[str]) -> None:
        self.channels = [line_channel(name) for name in lines]
        self.findings: list[Finding] = []
        self.inputs = list(dict.fromkeys(lines.values()))
        self._bits = [device_channels.index(channel) for channel in lines.values()]
        self._data = bytearray()
        self._unit_bytes: int | None = None
        self._total_bytes = 0

    def add(self, data: bytes, unit_bytes: int | None) -> int:
        """Returns how many samples have come."""
        self._data += data
        self._total_bytes += len(data)
        self._unit_bytes = unit_bytes
        return self._total_bytes // unit_bytes if unit_bytes else 0

    def take(self) -> Records:
        # An analog channel would put its text among the samples.
        if self._data and (not self._unit_bytes or max(self._bits) >= 8 * self._unit_bytes):
            raise ValueError("a channel under `lines` that is not a logic channel")
        unit_bytes = self._unit_bytes or 1
        count = len(self._data) // unit_bytes
        units = np.frombuffer(bytes(self._data), np.uint8, count * unit_bytes)
        del self._data[: len(units)]
        samples = np.empty(count, sample_dtype(self.channels))
        for channel, bit in zip(self.channels, self._bits, strict=True):
            samples[channel.column] = units[bit // 8 :: unit_bytes] >> bit % 8 & 1
        return samples

    def resolution_finding(self, samples: Records) -> Finding | None:
        return None

"""Watching a stream for the bench's over-current and over-power limits."""

from collections.abc import Iterator

import numpy as np

from rig.errors import InstrumentError
from rig.models.rails import Limits
from rig.models.run import Channel
from rig.protocols import Block, Floats
from rig.storage.trace.manifest import Manifest
from rig.storage.trace.watts import calibrated, total_watts


class LimitWatch:
    def __init__(self, limits: Limits, manifest: Manifest) -> None:
        for rail in limits.current_a:
            if manifest.channel("current", rail) is None:
                raise InstrumentError(
                    f"The meter gives no current for {rail}, so its limit cannot be watched. "
                    f"Under `limits`, name one of: {', '.join(manifest.rails)}."
                )
        self._limits = limits
        self._manifest = manifest
        self._length = max(round(limits.over_s / manifest.period_s), 1)
        self._tails: dict[str, Floats] = {}  # so that a mean can reach back into the last block

    def breach(self, block: Block) -> str | None:
        """Describes what went over its limit in this block, or returns None."""
        period_s, length = self._manifest.period_s, self._length
        if block.overloads or any(_is_overloaded(it, block) for it in self._manifest.channels):
            at_s = block.first_index * period_s
            return f"The meter was out of its range near {at_s:.3f} s, which may hide a breach"
        for name, values, limit, unit in self._watched(block):
            joined = np.concatenate([self._tails.get(name, np.empty(0)), values])
            self._tails[name] = joined[max(len(joined) - length + 1, 0) :]
            if joined.max(initial=-np.inf) <= limit:
                continue
            sums = np.concatenate([[0], np.cumsum(joined)])
            means = (sums[length:] - sums[:-length]) / length
            if len(means) and means.max() > limit:
                first = block.first_index + len(values) - len(joined) + np.argmax(means > limit)
                return (
                    f"{name} reached {means.max():.4g} {unit} over {length * period_s * 1e3:g} ms, "
                    f"above the limit of {limit:g} {unit}, from {first * period_s:.3f} s"
                )
        return None

    def _watched(self, block: Block) -> Iterator[tuple[str, Floats, float, str]]:
        for rail, limit_a in self._limits.current_a.items():
            channel = self._manifest.channel("current", rail)
            assert channel
            amps = calibrated(channel, block.samples[channel.column])
            yield f"The {rail} current", amps, limit_a, "A"
        if self._limits.power_w:
            yield "The power", total_watts(self._manifest, block.samples), self._limits.power_w, "W"


def _is_overloaded(channel: Channel, block: Block) -> bool:
    raw = block.samples[channel.column]
    return bool(len(raw) and channel.full_scale) and channel.is_overloaded(raw.min(), raw.max())

"""Total power or one rail's current: its samples, its moving means, and what the bins say of it."""

from typing import Any

import numpy as np

from rig.models.run import Channel
from rig.protocols import Floats
from rig.storage.trace.reader import Trace
from rig.storage.trace.watts import calibrated, linear

_LONGEST_READ_ROWS = 1 << 18


class Signal:
    def __init__(self, trace: Trace, channel: Channel | None = None) -> None:
        """With no channel, it is the total power."""
        self.trace, self.channel = trace, channel
        lengths = {} if channel else trace.manifest.peak_samples
        self._peak_names = {length: name for name, length in reversed(lengths.items()) if length}

    def values(self, first: int, stop: int) -> Floats:
        if self.channel is None:
            return self.trace.watts(first, stop)
        column = self.channel.column
        return np.asarray(
            calibrated(self.channel, self.trace.samples.read(first, stop, [column])[column])
        )

    def means(self, first: int, stop: int, length: int) -> Floats:
        """Returns the moving means that end in these rows."""
        if length == 1:
            return self.values(first, stop)
        if length <= _LONGEST_READ_ROWS:
            sums = np.cumsum(np.concatenate([[0], self.values(first - length + 1, stop)]))
            return np.asarray((sums[length:] - sums[:-length]) / length)
        # Each later sum gains a sample at its front and drops one at its back.
        steps = self.values(first, stop)
        steps[1:] -= self.values(first - length + 1, stop - length)
        name = f"{self.channel.column}_sum" if self.channel else "watts_sum"
        mean = self.trace.total(first - length + 1, first + 1, name)[0][name] / length
        steps[0] = (linear(self.channel, mean) if self.channel else mean) * length
        return np.asarray(np.cumsum(steps) / length)

    def longest_stored_part(self, length: int) -> int:
        """Returns the longest mean that the bins know, and that goes evenly into `length`."""
        return max((it for it in self._peak_names if length % it == 0), default=1)

    def highest_in_bins(self, level: int, low: int, high: int, length: int) -> Floats:
        """No mean of that length that ends in a bin is higher than this."""
        if self.channel is None:
            return np.asarray(
                self._column(level, low, high, f"peak_{self._peak_names[length]}_max")
            )
        most_shift = max((band.shift for band in self.channel.accuracy or ()), default=0)
        raw = self._column(level, low, high, f"{self.channel.column}_max")
        return np.asarray(linear(self.channel, raw) + most_shift)

    def rows_of_highest(self, low: int, high: int, length: int) -> Any:
        """Says where in each of the finest bins that mean ends, if the bins know."""
        if self.channel:
            return None
        return self._column(0, low, high, f"peak_{self._peak_names[length]}_row")

    def _column(self, level: int, low: int, high: int, name: str) -> Any:
        return self.trace.levels[level].read(low, high, [name])[name]

"""Summary bins: made from samples, and merged into wider ones."""

import numpy as np

from rig.protocols import Floats, Records
from rig.trace.gaps import Gaps
from rig.trace.manifest import Manifest
from rig.trace.watts import rail_watts, total_watts


def summarise(manifest: Manifest, samples: Records, bin_count: int) -> tuple[Records, Floats]:
    """Equal bins with their peaks left empty, and each sample's total power."""
    bins = np.zeros(bin_count, manifest.bin_dtype)
    by_rail = rail_watts(manifest, samples, manifest.rails)
    watts = total_watts(manifest, samples, by_rail)
    bins["samples_sum"] = len(samples) // bin_count
    bins["watts_sum"] = watts.reshape(bin_count, -1).sum(axis=1)
    bins["watts_min"] = watts.reshape(bin_count, -1).min(axis=1)
    for number, rail in enumerate(manifest.rails):
        if rail in by_rail:
            bins[f"rail{number}_watts_sum"] = by_rail[rail].reshape(bin_count, -1).sum(axis=1)
    for channel in manifest.channels:
        raw = np.ascontiguousarray(samples[channel.column]).reshape(bin_count, -1)
        bins[f"{channel.column}_sum"] = raw.sum(axis=1, dtype=np.float64)
        bins[f"{channel.column}_min"] = raw.min(axis=1)
        bins[f"{channel.column}_max"] = raw.max(axis=1)
    return bins, watts


def merge(bins: Records, group_count: int) -> Records:
    """Merge bins into so many equal groups."""
    groups = bins.reshape(group_count, -1)
    merged = np.empty(group_count, bins.dtype)
    for name in bins.dtype.names or ():
        stem, _, rule = name.rpartition("_")
        if rule == "row":
            highest = groups[f"{stem}_max"].argmax(axis=1)
            merged[name] = groups[name][np.arange(group_count), highest]
        else:
            merged[name] = getattr(groups[name], rule)(axis=1)
    return merged


class PeakTracker:
    """Fills in each bin's highest moving means, indexed by their last sample."""

    def __init__(self, manifest: Manifest) -> None:
        self._lengths = {name: length for name, length in manifest.peak_samples.items() if length}
        self._longest = max(self._lengths.values())
        # Running sums of power. Those before the first sample are zeros.
        self._sums = np.zeros(self._longest)
        self._filled = self._longest
        self._rows = 0

    def fill(self, bins: Records, watts: Floats, gaps: Gaps) -> None:
        start = self._extend(watts)
        stop = start + len(watts)
        every_bin = np.arange(len(bins))
        first_rows = self._rows + every_bin * (len(watts) // len(bins))
        for name, length in self._lengths.items():
            if length == 1:
                sums = watts
            else:
                sums = self._sums[start:stop] - self._sums[start - length : stop - length]
                gaps.strike_broken(sums, self._rows, length)
            by_bin = sums.reshape(len(bins), -1)
            highest = by_bin.argmax(axis=1)
            bins[f"peak_{name}_max"] = by_bin[every_bin, highest] / length
            bins[f"peak_{name}_row"] = first_rows + highest
        self._rows += len(watts)

    def _extend(self, watts: Floats) -> int:
        if self._filled + len(watts) > len(self._sums):
            # Counting again from zero keeps the sums small, so their differences stay precise.
            recent = self._sums[self._filled - self._longest : self._filled]
            if len(self._sums) < 2 * (self._longest + len(watts)):
                self._sums = np.empty(2 * (self._longest + 4 * len(watts)))
            np.subtract(recent, recent[0], out=self._sums[: self._longest])
            self._filled = self._longest
        start = self._filled
        self._filled += len(watts)
        np.add(np.cumsum(watts), self._sums[start - 1], out=self._sums[start : self._filled])
        return start

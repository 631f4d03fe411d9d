"""Summary bins: made from samples, and merged into wider ones."""

import numpy as np

from rig.protocols import Floats, Records
from rig.storage.trace.gaps import Gaps
from rig.storage.trace.manifest import Manifest
from rig.storage.trace.watts import rail_watts, summable, total_watts


def summarise(manifest: Manifest, samples: Records, bin_count: int) -> tuple[Records, Floats]:
    """Returns equal-sized bins with their peaks left empty, and each sample's total power."""
    bins = np.zeros(bin_count, manifest.bin_dtype)
    columns = {it.column: np.ascontiguousarray(samples[it.column]) for it in manifest.channels}
    by_rail = rail_watts(manifest, columns, manifest.rails)
    watts = total_watts(manifest, columns, by_rail)
    firsts = np.arange(bin_count) * (len(samples) // bin_count)
    bins["samples_sum"] = len(samples) // bin_count
    bins["watts_sum"] = np.add.reduceat(watts, firsts)
    bins["watts_min"] = np.minimum.reduceat(watts, firsts)
    for number, rail in enumerate(manifest.rails):
        if rail in by_rail:
            bins[f"rail{number}_watts_sum"] = np.add.reduceat(by_rail[rail], firsts)
    for channel, (name, raw) in zip(manifest.channels, columns.items(), strict=True):
        bins[f"{name}_sum"] = np.add.reduceat(summable(channel, raw), firsts, dtype=np.float64)
        bins[f"{name}_min"] = np.minimum.reduceat(raw, firsts)
        bins[f"{name}_max"] = np.maximum.reduceat(raw, firsts)
    return bins, watts


def merge(bins: Records, group_count: int) -> Records:
    """Merges bins into `group_count` equal groups."""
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
        # A ring of running sums of power. Those before the first sample are zeros.
        self._sums = np.zeros(self._longest * 9 // 8)
        self._next = self._rows = 0

    def fill(self, bins: Records, watts: Floats, gaps: Gaps) -> None:
        self._extend(watts)
        latest = self._recent(0, len(watts))
        every_bin = np.arange(len(bins))
        first_rows = self._rows + every_bin * (len(watts) // len(bins))
        for name, length in self._lengths.items():
            if length == 1:
                sums = watts
            else:
                sums = latest - self._recent(length, len(watts))
                gaps.strike_broken(sums, self._rows, length)
            by_bin = sums.reshape(len(bins), -1)
            highest = by_bin.argmax(axis=1)
            bins[f"peak_{name}_max"] = by_bin[every_bin, highest] / length
            bins[f"peak_{name}_row"] = first_rows + highest
        self._rows += len(watts)

    def _extend(self, watts: Floats) -> None:
        if self._longest + len(watts) > len(self._sums):
            self._sums = np.concatenate([np.zeros(2 * len(watts)), self._recent(0, self._longest)])
            self._next = 0
        ring, start = self._sums, self._next
        sums = np.cumsum(watts)
        sums += ring[start - 1]
        head, tail = sums[: len(ring) - start], sums[len(ring) - start :]
        ring[start : start + len(head)], ring[: len(tail)] = head, tail
        self._next = (start + len(sums)) % len(ring)
        if self._next <= start:
            ring -= sums[-1]  # small sums keep their differences precise

    def _recent(self, back: int, count: int) -> Floats:
        """Returns `count` running sums, of which the last lies `back` before the newest."""
        ring = self._sums
        start = (self._next - back - count) % len(ring)
        head = ring[start : start + count]
        return head if len(head) == count else np.concatenate([head, ring[: count - len(head)]])

"""Summary bins: made from samples, and merged into wider ones."""

from typing import Any

import numpy as np

from rig.protocols import Floats, Records
from rig.storage.trace.excerpts import Columns
from rig.storage.trace.gaps import Gaps
from rig.storage.trace.manifest import Manifest
from rig.storage.trace.watts import rail_watts, summable, total_watts

_MERGED_BY: dict[str, np.ufunc] = {"sum": np.add, "min": np.minimum, "max": np.maximum}


def summarise(
    manifest: Manifest, columns: Columns, bin_count: int, dtype: np.dtype[Any]
) -> tuple[Records, Floats]:
    """Returns equal bins with the fields of `dtype` but no peaks, and each sample's power."""
    bins, wanted = np.zeros(bin_count, dtype), set(dtype.names or ())
    by_rail = rail_watts(manifest, columns, manifest.rails)
    watts = total_watts(manifest, columns, by_rail)
    firsts = np.arange(bin_count) * (len(watts) // bin_count)
    if "samples_sum" in wanted:
        bins["samples_sum"] = len(watts) // bin_count
    sources = {"watts": watts} | columns
    sources |= {
        f"rail{at}_watts": by_rail[it] for at, it in enumerate(manifest.rails) if it in by_rail
    }
    shifted = {it.column: it for it in manifest.channels if it.has_shifts}
    for name in wanted:
        stem, _, rule = name.rpartition("_")
        if (values := sources.get(stem)) is None:
            continue
        if rule == "sum":
            values = summable(shifted[stem], values) if stem in shifted else values
            bins[name] = np.add.reduceat(values, firsts, dtype=np.float64)
        else:
            bins[name] = _MERGED_BY[rule].reduceat(values, firsts)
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
            merged[name] = _MERGED_BY[rule].reduce(groups[name], axis=1)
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

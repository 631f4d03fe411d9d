"""Mean power in each interval of a segment's I/O series."""

import numpy as np

from rig.protocols import Floats
from rig.storage.trace.reader import Trace

_BINS_PER_INTERVAL = 10


def interval_watts(trace: Trace, start: int, stop: int, count: int) -> list[float | None]:
    """Uses bins of at most a tenth of an interval, and splits a bin that lies on an edge."""
    indices = np.linspace(start, stop, count + 1).astype(np.int64)
    rows = np.minimum(trace.gaps.row_at(indices), trace.rows)
    first, last = int(rows[0]), int(rows[-1])
    if first == last:
        return [None] * count
    width = (last - first) / count
    if width < _BINS_PER_INTERVAL * trace.manifest.bin_samples and not trace.manifest.is_thinned:
        edges, sums = np.arange(first, last + 1, dtype=np.float64), trace.watts(first, last)
    else:
        edges, sums = _bin_sums(trace, first, last, width)
    totals = np.diff(np.interp(rows, edges, np.concatenate([[0], np.cumsum(sums)])))
    pairs = zip(totals.tolist(), np.diff(rows).tolist(), strict=True)
    return [float(f"{total / samples:.6g}") if samples else None for total, samples in pairs]


def _bin_sums(trace: Trace, first: int, last: int, width: float) -> tuple[Floats, Floats]:
    sizes = trace.bin_sizes
    level = max(sum(size * _BINS_PER_INTERVAL <= width for size in sizes) - 1, 0)
    size, table = sizes[level], trace.levels[level]
    low, high = -(-first // size), min(last // size, table.rows)
    if low >= high:
        return np.array([first, last]), np.array([_watts_sum(trace, first, last)])
    edges = np.concatenate([[first], np.arange(low, high + 1) * size, [last]])
    ends = _watts_sum(trace, first, low * size), _watts_sum(trace, high * size, last)
    return edges, np.concatenate([ends[:1], table.read(low, high)["watts_sum"], ends[1:]])


def _watts_sum(trace: Trace, start: int, stop: int) -> float:
    if start == stop:
        return 0
    total, (first, last) = trace.total(start, stop)
    return float(total["watts_sum"]) * (stop - start) / (last - first)

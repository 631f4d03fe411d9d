"""Mean power in equal intervals."""

from typing import NamedTuple

import numpy as np

from rig.protocols import Floats
from rig.storage.trace.reader import Trace

_MOST_SAMPLES, _MOST_BINS = 1 << 20, 1 << 22


class Cells(NamedTuple):
    watts: Floats  # NaN in a gap
    start_s: float
    cell_s: float


def cell_watts(trace: Trace, first: int, stop: int) -> Cells:
    """Returns the rows' samples if they are few, and else the finest whole bins that are."""
    period_s = trace.manifest.period_s
    span = int(np.ptp(trace.gaps.index_of([first, stop - 1]))) + 1
    is_kept = any(low <= first and stop <= high for low, high in trace.kept_ranges())
    if is_kept and span <= _MOST_SAMPLES:
        size, rows, watts = 1, np.arange(first, stop), trace.watts(first, stop)
    else:
        level = min(sum(span > _MOST_BINS * it for it in trace.bin_sizes), len(trace.levels) - 1)
        size, table = trace.bin_sizes[level], trace.levels[level]
        low = -(-first // size)
        high = max(min(stop // size, table.rows), low)
        rows, watts = (
            np.arange(low, high) * size,
            table.read(low, high, ["watts_sum"])["watts_sum"] / size,
        )
    if not len(rows):
        return Cells(watts, 0, size * period_s)
    indices = trace.gaps.index_of(rows)
    places = np.rint((indices - indices[0]) / size).astype(np.int64)
    cells_w = np.full(places[-1] + 1, np.nan)
    cells_w[places] = watts
    return Cells(cells_w, float(trace.times_s(indices[:1])[0]), size * period_s)


def interval_watts(
    trace: Trace, start: int, stop: int, count: int, fewest_bins: int = 10
) -> list[float | None]:
    """Uses at least `fewest_bins` bins for each interval, and splits one that lies on an edge."""
    indices = np.linspace(start, stop, count + 1).astype(np.int64)
    rows = np.minimum(trace.gaps.row_at(indices), trace.rows)
    first, last = int(rows[0]), int(rows[-1])
    if first == last:
        return [None] * count
    width = (last - first) / count
    if width < fewest_bins * trace.manifest.bin_samples and not trace.manifest.is_thinned:
        edges, sums = np.arange(first, last + 1, dtype=np.float64), trace.watts(first, last)
    else:
        edges, sums = _bin_sums(trace, first, last, width / fewest_bins)
    totals = np.diff(np.interp(rows, edges, np.concatenate([[0], np.cumsum(sums)])))
    pairs = zip(totals.tolist(), np.diff(rows).tolist(), strict=True)
    return [float(f"{total / samples:.6g}") if samples else None for total, samples in pairs]


def _bin_sums(trace: Trace, first: int, last: int, widest: float) -> tuple[Floats, Floats]:
    sizes = trace.bin_sizes
    level = max(sum(size <= widest for size in sizes) - 1, 0)
    size, table = sizes[level], trace.levels[level]
    low, high = -(-first // size), min(last // size, table.rows)
    if low >= high:
        return np.array([first, last]), np.array([_watts_sum(trace, first, last)])
    edges = np.concatenate([[first], np.arange(low, high + 1) * size, [last]])
    ends = _watts_sum(trace, first, low * size), _watts_sum(trace, high * size, last)
    return edges, np.concatenate(
        [ends[:1], table.read(low, high, ["watts_sum"])["watts_sum"], ends[1:]]
    )


def _watts_sum(trace: Trace, start: int, stop: int) -> float:
    if start == stop:
        return 0
    total, (first, last) = trace.total(start, stop, "watts_sum")
    return float(total["watts_sum"]) * (stop - start) / (last - first)

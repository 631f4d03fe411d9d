"""Minimum, mean and maximum power at a few points, for drawing any range of a trace."""

import numpy as np
from numpy.typing import NDArray

from rig.models.run import TraceView
from rig.storage.trace.peaks import find_peak
from rig.storage.trace.reader import Trace
from rig.storage.trace.table_reader import MissingChunk

Indices = NDArray[np.int64]

_POINT = np.dtype([("samples", "<i8"), ("sum", "<f8"), ("min", "<f8"), ("max", "<f8")])
_POINTS_PER_READ, _FEWEST_ROUNDED_POINTS = 500, 500
_SUMS = "samples_sum", "watts_sum", "watts_min"


def trace_view(trace: Trace, start: int, stop: int, points: int) -> TraceView:
    """Returns up to `points` points. It takes one for each bin if that gives at least half."""
    stop = min(stop, trace.end_index)
    for size in trace.filled_bin_sizes:  # the level below holds many times as much to decode
        if points >= (stop - start) // size >= max(points / 2, _FEWEST_ROUNDED_POINTS):
            points = (stop - start) // size
    try:
        return _view(trace, start, stop, min(points, stop - start), exact=True)
    except MissingChunk:
        if not trace.manifest.is_thinned:
            raise
    size = trace.manifest.bin_samples
    first_bin, stop_bin = trace.row_at(start) // size, -(-trace.row_at(stop) // size)
    start, stop = trace.gaps.index_of([first_bin * size, stop_bin * size]).tolist()
    return _view(trace, start, stop, min(points, stop_bin - first_bin), exact=False)


def _view(trace: Trace, start: int, stop: int, points: int, exact: bool) -> TraceView:
    width, extra = divmod(stop - start, points)
    steps = np.arange(points + 1, dtype=np.int64)
    edges = np.minimum(start + steps * width + steps * extra // points, trace.end_index)
    sizes = trace.filled_bin_sizes
    level = sum(size <= width for size in sizes) - 1
    if level < 0:
        values = _from_samples(trace, trace.gaps.row_at(edges))
    else:
        edges = _snap(trace, edges, sizes[level])
        values = _from_bins(trace, trace.gaps.row_at(edges), level, sizes[level], exact)
    empty = np.flatnonzero(values["samples"] == 0).tolist()

    def column(watts: NDArray[np.float64]) -> list[float | None]:
        points: list[float | None] = watts.tolist()
        for point in empty:
            points[point] = None
        return points

    return TraceView(
        edges_s=trace.times_s(edges).tolist(),
        samples=values["samples"].tolist(),
        min_w=column(values["min"]),
        mean_w=column(values["sum"] / np.maximum(values["samples"], 1)),
        max_w=column(values["max"]),
        exact=exact,
    )


def _snap(trace: Trace, edges: Indices, size: int) -> Indices:
    """Moves inner edges back to the start of a bin, unless that would cross a gap."""
    rows = trace.gaps.row_at(edges)
    moved = edges - rows % size
    movable = trace.gaps.index_of(rows - rows % size) == moved
    movable[[0, -1]] = False
    return np.where(movable, moved, edges)


def _from_samples(trace: Trace, rows: Indices) -> NDArray[np.void]:
    values = np.zeros(len(rows) - 1, _POINT)
    values["samples"] = np.diff(rows)
    filled = np.flatnonzero(values["samples"])
    for first in range(0, len(filled), _POINTS_PER_READ):
        batch = filled[first : first + _POINTS_PER_READ]
        watts = trace.watts(int(rows[batch[0]]), int(rows[batch[-1] + 1]))
        for field, reduce in (("sum", np.add), ("min", np.minimum), ("max", np.maximum)):
            values[field][batch] = reduce.reduceat(watts, rows[batch] - rows[batch[0]])
    return values


def _from_bins(trace: Trace, rows: Indices, level: int, size: int, exact: bool) -> NDArray[np.void]:
    values = np.zeros(len(rows) - 1, _POINT)
    values["samples"] = np.diff(rows)
    table = trace.levels[level]
    aligned = (rows % size == 0) & (rows // size <= table.rows)
    whole = aligned[:-1] & aligned[1:] & (values["samples"] > 0)
    if whole.any():
        starts, stops = rows[:-1][whole] // size, rows[1:][whole] // size
        bins = table.columns(int(starts[0]), int(stops[-1]), [*_SUMS[1:], "peak_sample_max"])
        # reduceat also reduces the stretches between points; every other result is one of those.
        cuts = np.column_stack([starts, stops]).ravel()[:-1] - starts[0]
        values["sum"][whole] = np.add.reduceat(bins["watts_sum"], cuts)[::2]
        values["min"][whole] = np.minimum.reduceat(bins["watts_min"], cuts)[::2]
        values["max"][whole] = np.maximum.reduceat(bins["peak_sample_max"], cuts)[::2]
    for point in np.flatnonzero(~whole & (values["samples"] > 0)):
        asked = int(rows[point]), int(rows[point + 1])
        total, covered = trace.total(*asked, *_SUMS)
        if exact and covered != asked:
            raise MissingChunk("These samples were thinned out.")
        max_w = find_peak(trace, "sample", *covered).watts
        values[point] = total["samples_sum"], total["watts_sum"], total["watts_min"], max_w
    return values

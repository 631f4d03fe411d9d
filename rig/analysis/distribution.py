"""The share of the time that the power is above each level."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rig.figures.distribution import PERCENTILES
from rig.figures.scatter import mean_scatter
from rig.models.patterns import Distribution, Percentile
from rig.models.run import PowerFigures
from rig.storage.trace.histogram import EDGES_W, SLOTS, Counts, counted, stored_histograms
from rig.storage.trace.reader import Trace
from rig.storage.trace.table_reader import MissingChunk

_BLOCKS, _PIECE_ROWS, _MOST_BINS = 32, 1 << 18, 100_000
_CURVE_STEPS = 50
_WIDEST_SHARE = 0.02  # of a percentile, by which bins may leave it in doubt
_UNSEEN_SHARE = 1e-4  # of the samples, without which the curve is still given


class _Counted(NamedTuple):
    """Where only bins are left, each sample counts once at its bin's lowest and once at its top."""

    rows: int
    lowest: Counts
    highest: Counts


def distribution_of(
    power: PowerFigures, parts: Sequence[tuple[Trace, int, int]], reads_samples: bool = True
) -> Distribution | None:
    """Each part is a trace and its rows. Without `reads_samples` it is quick, but gives less."""
    rows, top_w = sum(stop - first for _, first, stop in parts), power.peak_w.get("sample")
    if not rows or power.min_w is None or top_w is None:
        return None
    blocks, highest = np.zeros((_BLOCKS, SLOTS), np.int64), np.zeros(SLOTS, np.int64)
    done, unseen, block_rows = 0, 0, min(-(-rows // _BLOCKS), _PIECE_ROWS)
    for part in parts:
        for piece in _pieces(*part, block_rows, reads_samples):
            blocks[(done + piece.rows // 2) * _BLOCKS // rows] += piece.lowest
            highest += piece.highest
            done += piece.rows
            unseen += 0 if piece.lowest is piece.highest else piece.rows
    limits_w = power.min_w, top_w
    manifest = parts[0][0].manifest
    return Distribution(
        readings=round(rows * manifest.period_s / manifest.resolution_s),
        percentiles={
            name: _percentile(blocks, highest, share, limits_w)
            for name, share in PERCENTILES.items()
        },
        above=_curve(highest, *limits_w) if unseen <= _UNSEEN_SHARE * rows else [],
    )


def _pieces(
    trace: Trace, first: int, stop: int, piece_rows: int, reads_samples: bool
) -> Iterator[_Counted]:
    size = trace.manifest.chunk_samples
    chunks = range(first - first % size, stop, size)
    # Samples show the scatter better, so a short window reads them if it can.
    is_long = stop - first > 4 * size or not reads_samples
    for chunk, stored in zip(chunks, stored_histograms(trace.histograms, chunks), strict=True):
        start, end = max(chunk, first), min(chunk + size, stop)
        is_stored = (start, end) == (chunk, min(chunk + size, trace.rows))
        is_stored = is_stored and stored.sum() == end - start
        if reads_samples and not (is_stored and is_long):
            with contextlib.suppress(MissingChunk):
                for row in range(start, end, piece_rows):
                    counts = counted(trace.watts(row, min(row + piece_rows, end)))
                    start = min(row + piece_rows, end)
                    yield _Counted(start - row, counts, counts)
        if is_stored and start == chunk:
            yield _Counted(end - start, stored, stored)
        elif start < end:
            yield _from_bins(trace, start, end, stop - first)


def _from_bins(trace: Trace, start: int, stop: int, window_rows: int) -> _Counted:
    fitting = (it for it, size in enumerate(trace.bin_sizes) if window_rows <= _MOST_BINS * size)
    level = next(fitting, len(trace.bin_sizes) - 1)
    while level and trace.levels[level].rows * trace.bin_sizes[level] < stop:
        level -= 1
    size, table = trace.bin_sizes[level], trace.levels[level]
    low, high = start // size, min(-(-stop // size), table.rows)
    bins = table.read(low, high, ["watts_min", "peak_sample_max"])
    edges = np.arange(low, max(high, low) + 1, dtype=np.int64) * size
    weights = np.diff(np.clip(edges, start, stop)).astype(np.int64)
    lowest, highest = (counted(bins[name], weights) for name in ("watts_min", "peak_sample_max"))
    lowest[0] += stop - start - weights.sum()  # rows that a crash left with no bin
    highest[-1] += stop - start - weights.sum()
    return _Counted(stop - start, lowest, highest)


def _percentile(
    blocks: Counts, highest: Counts, share: float, limits_w: tuple[float, float]
) -> Percentile | None:
    lowest = blocks.sum(axis=0)
    (low_slot, low_w), (high_slot, high_w) = (_quantile(it, share) for it in (lowest, highest))
    low_w, high_w, *within_w = np.clip(
        [low_w, high_w, EDGES_W[low_slot], EDGES_W[high_slot + 1]], *limits_w
    ).tolist()
    if high_w - low_w > _WIDEST_SHARE * abs(high_w):
        return None
    filled = blocks[blocks.any(axis=1)]
    scatter = mean_scatter(filled[:, : low_slot + 1].sum(axis=1) / filled.sum(axis=1))
    scatter_w = None
    if scatter is not None and len(filled) >= 4:
        ends_w = [_quantile(lowest, share + sign * scatter)[1] for sign in (-1, 1)]
        under_w, over_w = np.abs(np.clip(ends_w, *limits_w) - low_w).tolist()
        scatter_w = under_w, over_w
    return Percentile(watts=(low_w + high_w) / 2, within_w=within_w, scatter_w=scatter_w)


def _quantile(counts: Counts, share: float) -> tuple[int, float]:
    running = np.cumsum(counts)
    rank = min(max(share * running[-1], 0.5), running[-1] - 0.5)
    slot = int(np.searchsorted(running, rank))
    part = 1 - (running[slot] - rank) / counts[slot]
    return slot, float(EDGES_W[slot] + part * (EDGES_W[slot + 1] - EDGES_W[slot]))


def _curve(counts: Counts, min_w: float, top_w: float) -> list[tuple[float, float]]:
    """Its levels are edges of slots, at which the share is exact."""
    shares = np.append(np.cumsum(counts[::-1])[::-1], 0) / counts.sum()
    by_share = (_quantile(counts, it)[1] for it in (0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 0.999))
    levels_w = [*np.linspace(min_w, top_w, _CURVE_STEPS + 1), *by_share]
    slots = np.unique(np.clip(np.searchsorted(EDGES_W, levels_w, "right") - 1, 0, SLOTS - 1))
    return [(float(f"{EDGES_W[it]:.6g}"), float(f"{shares[it]:.4g}")) for it in slots]

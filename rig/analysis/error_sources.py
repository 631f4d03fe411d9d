"""Gathering from a trace what a window's error bars need."""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from rig.analysis.band_use import rail_error_sources
from rig.analysis.levels import noise_w
from rig.analysis.series import interval_watts
from rig.figures.scatter import INTERVALS, mean_scatter, peak_scatter
from rig.figures.table import FIGURES
from rig.figures.uncertainty import KNOWN_OF_METER
from rig.meters.accuracy import MeterKnowledge, vendor_rating
from rig.meters.bands import with_accuracy
from rig.models.error_sources import ErrorSources
from rig.models.run import Channel, PowerFigures, Run, Segment
from rig.protocols import Floats
from rig.storage.trace.peaks import find_peak
from rig.storage.trace.reader import RowRange, Trace
from rig.storage.trace.table_reader import MissingChunk

_BLOCKS, _FEWEST_BINS = 16, 64
_NOISE_SAMPLES = 4096


def error_sources(
    run: Run, power: PowerFigures, trace: Trace, indices: RowRange, edge_doubt_s: float
) -> ErrorSources:
    start, stop = indices[0], min(indices[1], trace.end_index)
    rows = trace.row_at(start), trace.row_at(stop)
    if power.mean_w is None or rows[0] >= rows[1]:
        return ErrorSources()
    sources = meter_sources(run, power, trace.manifest.channels, trace, rows)
    readings = (stop - start) * trace.manifest.period_s / trace.manifest.resolution_s
    # Scatter rests on the slowest changes, which a bin that is split in two does not alter.
    count = max(min(round(readings), INTERVALS), 1)
    means_w = interval_watts(trace, start, stop, count, fewest_bins=2)
    sources.mean_scatter_w = mean_scatter([watts for watts in means_w if watts is not None])
    sources.peak_scatter_w = dict(_peak_scatters(trace, rows, sources.mean_scatter_w))
    sources.sample_noise_w = min(_noises_w(trace, rows), default=None)
    sources.around_edges_w = []
    if edge_doubt_s:  # an edge is also rounded to a whole sample
        sources.edge_doubt_s = edge_doubt_s + trace.manifest.period_s
        reach = math.ceil(sources.edge_doubt_s / trace.manifest.period_s)
        for edge in (start, stop):
            sides = (edge - reach, edge), (edge, edge + reach)
            sources.around_edges_w.append([_mean_w(trace, *side) for side in sides])
        if rows[1] - rows[0] > 2 * reach:
            inner = _extremes_w(trace, rows[0] + reach, rows[1] - reach)
            outer = _extremes_w(trace, max(rows[0] - reach, 0), min(rows[1] + reach, trace.rows))
            sources.lowest_between_w = outer[0], inner[0]
            sources.highest_between_w = inner[1], outer[1]
    return sources


def meter_sources(
    run: Run,
    power: PowerFigures,
    channels: list[Channel],
    trace: Trace | None = None,
    rows: RowRange = (0, 0),
) -> ErrorSources:
    """Returns the meter's part alone, which needs no trace."""
    if not (meter := run.sources[0].meter if run.sources else None):
        return ErrorSources()
    if all(channel.accuracy is None for channel in channels):  # an older release captured it
        channels = with_accuracy(channels, MeterKnowledge(rating=vendor_rating(meter)))
    rails = {
        name: rail_error_sources(name, rail, channels, trace, rows)
        for name, rail in power.rails.items()
        if rail.used
    }
    return ErrorSources(meter=meter.key, rails=rails)


def copy_error_bar(segment: Segment) -> None:
    """Fills in the fields of `idle` that repeat its mean power's bar."""
    idle, errors, mean = segment.idle, segment.power.errors, FIGURES["mean_power"].of(segment)
    if not (idle and errors and mean and mean.estimate):
        return
    is_known = mean.parts["meter"] or mean.parts.get(KNOWN_OF_METER)
    idle.text, idle.bound_w = mean.text, mean.estimate.half_width if is_known else None
    origins = (band.zero_origin for rail in errors.rails.values() for band in rail.current)
    idle.bound_from = next(filter(None, origins), idle.bound_from)


def _noises_w(trace: Trace, rows: RowRange) -> Iterator[float]:
    """A busy drive's own changes pass for noise, so the capture's quiet start is tried too."""
    for first, last in (rows, (0, trace.rows)):
        with contextlib.suppress(MissingChunk):
            yield noise_w(trace.watts(first, min(first + _NOISE_SAMPLES, last)))


def _mean_w(trace: Trace, start: int, stop: int) -> float:
    """Where there are no samples, the power may have been as low as nothing."""
    first, last = trace.row_at(max(start, 0)), trace.row_at(max(stop, 0))
    if first >= last:
        return 0
    total, (first, last) = trace.total(first, last, "watts_sum")
    return float(total["watts_sum"]) / (last - first)


def _extremes_w(trace: Trace, first: int, last: int) -> tuple[float, float]:
    lowest_w = float(trace.total(first, last, "watts_min")[0]["watts_min"])
    return lowest_w, find_peak(trace, "sample", first, last)[0] or lowest_w


def _peak_scatters(
    trace: Trace, rows: RowRange, mean_scatter_w: float | None
) -> Iterator[tuple[str, float | None]]:
    count = rows[1] - rows[0]
    for name, length, values in _local_peaks(trace, rows):
        known = values[np.isfinite(values)]
        blocks = min(len(known), _BLOCKS)
        firsts = np.arange(blocks) * len(known) // max(blocks, 1)
        scatter_w = peak_scatter(np.maximum.reduceat(known, firsts))
        if length * _BLOCKS > count and mean_scatter_w is not None:
            # The blocks overlap, and the peak is little more than the mean of a shorter window.
            scatter_w = max(scatter_w or 0, mean_scatter_w * math.sqrt(count / length))
        yield name, scatter_w


def _local_peaks(trace: Trace, rows: RowRange) -> Iterator[tuple[str, int, Floats]]:
    """Yields each peak's name and length, and its height in each of many short stretches."""
    (first, last), manifest = rows, trace.manifest
    lengths = {name: it for name, it in manifest.peak_samples.items() if it and it <= last - first}
    level = sum(size * _FEWEST_BINS <= last - first for size in trace.filled_bin_sizes) - 1
    if level < 0 and last - first < manifest.group_samples:
        with contextlib.suppress(MissingChunk):
            sums = np.cumsum(np.concatenate([[0], trace.watts(first, last)]))
            yield "lowest", 1, -np.diff(sums)
            yield from ((name, it, (sums[it:] - sums[:-it]) / it) for name, it in lengths.items())
            return
    size, table = trace.bin_sizes[max(level, 0)], trace.levels[max(level, 0)]
    low = -(-first // size)
    names = ["watts_min", *(f"peak_{name}_max" for name in lengths)]
    bins = table.read(low, max(min(last // size, table.rows), low), names)
    yield "lowest", 1, -bins["watts_min"]
    for name, length in lengths.items():  # the first means reach back to before the window
        yield name, length, bins[f"peak_{name}_max"][-(-(length - 1) // size) :]

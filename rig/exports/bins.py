"""A trace in bins of equal time, with the mean, minimum and maximum of each quantity."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rig.protocols import Floats
from rig.storage.trace.batches import column_name, is_kept
from rig.storage.trace.watts import calibrated, linear, summable, total_watts
from rig.storage.windows import Part

Indices = NDArray[np.int64]
Stats = dict[tuple[str, str], Floats]
"""By quantity and rule (sum, min, max), in raw units."""

_BLOCK_ROWS = 262_144
_REDUCERS = {"sum": np.add, "min": np.minimum, "max": np.maximum}
_COUNT = "samples", "sum"


def finest_bin_s(part: Part) -> float:
    manifest = part.trace.manifest
    samples = 1 if is_kept(part.trace, part.start, part.stop) else manifest.bin_samples
    return round(samples * manifest.period_s, 12)


def bin_batches(part: Part, bin_s: float) -> Iterator[pa.RecordBatch]:
    """A stretch of empty bins gives one empty row, so that a chart breaks its line there."""
    trace, size = part.trace, part.trace.manifest.bin_samples
    first, last, origin = trace.row_at(part.start), trace.row_at(part.stop), part.start
    is_thinned = not is_kept(trace, part.start, part.stop)
    if is_thinned:
        first, last = first // size * size, min(-(-last // size) * size, trace.rows)
        origin = int(trace.gaps.index_of(first))
    width = bin_s / trace.manifest.period_s

    def numbers_of(rows: Indices) -> Indices:
        return np.floor((trace.gaps.index_of(rows) - origin + 1e-4) / width).astype(np.int64)

    def batch(numbers: Indices, stats: Stats, before: int) -> pa.RecordBatch:
        breaks = np.flatnonzero(np.diff(numbers, prepend=before) > 1)
        numbers = np.insert(numbers, breaks, np.append(before, numbers)[breaks] + 1)
        stats = {key: np.insert(values, breaks, np.nan) for key, values in stats.items()}
        starts = origin + np.ceil(numbers * width - 1e-4).astype(np.int64)
        is_even = trace.manifest.channel("time") is None
        times_s = trace.times_s([origin]) + numbers * bin_s if is_even else trace.times_s(starts)
        return _bin_batch(part, times_s + part.capture.start_s, stats)

    block_rows = max(_BLOCK_ROWS // size, 1) * size
    open_numbers, open_stats, written = np.empty(0, np.int64), None, -1
    for low in range(first - first % size, last, block_rows):
        start, stop = max(low, first), min(low + block_rows, last)
        firsts = np.arange(start, stop, size)
        is_whole = start % size == 0 and stop <= trace.binned_rows and stop % size == 0
        if is_thinned or (is_whole and (numbers_of(firsts) == numbers_of(firsts + size - 1)).all()):
            numbers, stats = numbers_of(firsts), _of_summaries(part, start // size, len(firsts))
        else:
            numbers, stats = numbers_of(np.arange(start, stop)), _of_samples(part, start, stop)
        numbers, stats = _merged(numbers, stats)
        if open_stats:  # the last bin of a block may go on in the next
            joined = {key: np.append(open_stats[key], values) for key, values in stats.items()}
            numbers, stats = _merged(np.append(open_numbers, numbers), joined)
        open_numbers, open_stats = numbers[-1:], {key: it[-1:] for key, it in stats.items()}
        if len(numbers) > 1:
            yield batch(numbers[:-1], {key: it[:-1] for key, it in stats.items()}, written)
            written = int(numbers[-2])
    yield batch(open_numbers, open_stats or _of_samples(part, 0, 0), written)


def fitting_bin_s(span_s: float, finest_s: float, rows: int) -> float:
    """Returns the shortest round bin of whole samples that gives at most `rows` rows."""
    if span_s <= finest_s * rows:
        return finest_s
    decade = 10.0 ** math.floor(math.log10(span_s / rows))
    round_s = [decade * step for step in (1, 2, 5, 10, 20) if decade * step * rows >= span_s]
    whole = (it for it in round_s if is_multiple(it, finest_s))
    return round(next(whole, math.ceil(round_s[0] / finest_s) * finest_s), 12)


def is_multiple(bin_s: float, finest_s: float) -> bool:
    return abs(bin_s / finest_s - max(round(bin_s / finest_s), 1)) < 1e-6


def _merged(numbers: Indices, stats: Stats) -> tuple[Indices, Stats]:
    cuts = np.flatnonzero(np.diff(numbers, prepend=-1))
    reduced = {
        (name, rule): _REDUCERS[rule].reduceat(values, cuts).astype(np.float64)
        for (name, rule), values in stats.items()
    }
    return numbers[cuts], reduced


def _of_samples(part: Part, start: int, stop: int) -> Stats:
    manifest, samples = part.trace.manifest, part.trace.samples.read(start, stop)
    values = {it.column: samples[it.column].astype(np.float64) for it in manifest.channels}
    values["watts"] = total_watts(manifest, samples)
    stats = {(name, rule): column for name, column in values.items() for rule in _REDUCERS}
    stats |= {(it.column, "sum"): summable(it, values[it.column]) for it in manifest.channels}
    return stats | {_COUNT: np.ones(len(samples))}


def _of_summaries(part: Part, first: int, count: int) -> Stats:
    bins = part.trace.levels[0].read(first, first + count)
    names = [channel.column for channel in part.trace.manifest.channels]
    keys = [_COUNT, *((name, rule) for name in ["watts", *names] for rule in _REDUCERS)]
    fields = {key: "_".join(key) for key in keys} | {("watts", "max"): "peak_sample_max"}
    return {key: bins[field] for key, field in fields.items()}


def _bin_batch(part: Part, times_s: Floats, stats: Stats) -> pa.RecordBatch:
    manifest, counts = part.trace.manifest, stats[_COUNT]
    columns = {"time_s": times_s}

    def three(name: str) -> dict[str, Floats]:
        sums, lowest, highest = (stats[name, rule] for rule in _REDUCERS)
        return {"mean": sums / counts, "min": lowest, "max": highest}

    if manifest.used_rails or manifest.channel("power"):
        columns |= {f"power_{word}_w": values for word, values in three("watts").items()}
    for channel in manifest.channels:
        if channel.type == "digital":
            columns[f"{channel.name}_high_share"] = three(channel.column)["mean"]
        elif channel.rail:
            for word, values in three(channel.column).items():
                convert = linear if word == "mean" else calibrated
                columns[column_name(channel, word)] = convert(channel, values)
    columns["samples"] = np.nan_to_num(counts).astype(np.int64)
    return pa.RecordBatch.from_pydict(columns)

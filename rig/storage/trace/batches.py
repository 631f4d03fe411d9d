"""A trace's samples as Arrow, in volts, amps and watts."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from rig.errors import BadInput
from rig.models.run import Channel
from rig.storage.trace.reader import Trace
from rig.storage.trace.watts import calibrated, total_watts

_BATCH_ROWS = 65_536


def is_kept(trace: Trace, start: int, stop: int) -> bool:
    """Tells whether every sample of these indices is still on disk."""
    first, last = trace.row_at(start), trace.row_at(stop)
    return first == last or any(low <= first and last <= high for low, high in trace.kept_ranges())


def column_name(channel: Channel, statistic: str = "") -> str:
    return "_".join(filter(None, [channel.rail, statistic, channel.unit.lower()]))


def sample_batches(
    trace: Trace, start: int, stop: int, offset_s: float, simulated: bool
) -> Iterator[pa.RecordBatch]:
    """Yields at least one batch, which may be empty. A gap has no rows."""
    first, last = trace.row_at(start), trace.row_at(stop)
    if not is_kept(trace, start, stop):
        raise BadInput(f"Only {trace.manifest.kept} bins of this run were kept. Ask for its view.")
    trace.samples.check_chunks(first, last)
    return (
        _batch(trace, row, min(row + _BATCH_ROWS, last), offset_s, simulated)
        for row in range(first, max(last, first + 1), _BATCH_ROWS)
    )


def _batch(trace: Trace, first: int, last: int, offset_s: float, simulated: bool) -> pa.RecordBatch:
    manifest, samples = trace.manifest, trace.samples.read(first, last)
    times_s = trace.gaps.index_of(np.arange(first, last)) * manifest.period_s
    columns = {"time_s": times_s + offset_s, "power_w": total_watts(manifest, samples)}
    for channel in manifest.channels:
        raw = samples[channel.column]
        if channel.type == "digital":
            columns[channel.name] = raw != 0
        elif channel.type == "time":
            columns["time_s"] = calibrated(channel, raw)
        elif channel.rail:
            columns[column_name(channel)] = calibrated(channel, raw)
            if manifest.fixed_volts is not None and not manifest.channel("voltage", channel.rail):
                columns[f"{channel.rail}_v"] = np.full(len(raw), manifest.fixed_volts)
    return pa.RecordBatch.from_pydict(columns, metadata={"simulated": str(simulated).lower()})

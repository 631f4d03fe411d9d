"""A trace's samples as Arrow, in volts, amps and watts."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from rig.errors import BadInput
from rig.trace.reader import Trace
from rig.trace.table import MissingChunk
from rig.trace.watts import calibrated, total_watts

_BATCH_ROWS = 65_536


def sample_batches(
    trace: Trace, start: int, stop: int, offset_s: float, simulated: bool
) -> Iterator[pa.RecordBatch]:
    """At least one. A gap has no rows."""
    first, last, keep = trace.row_at(start), trace.row_at(stop), trace.manifest.keep
    try:
        for row in [*range(first, last, trace.manifest.chunk_samples), max(last - 1, 0)]:
            trace.samples.read(row, row + 1)
    except MissingChunk:
        if keep == "full":
            raise
        raise BadInput(f"Only {keep} bins of this run were kept. Ask for its view.") from None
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
            columns[f"{channel.rail}_{channel.unit.lower()}"] = calibrated(channel, raw)
    return pa.RecordBatch.from_pydict(columns, metadata={"simulated": str(simulated).lower()})

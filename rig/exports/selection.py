"""The rows that an export holds, whatever its format."""

import functools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from rig.errors import BadInput
from rig.exports.bins import bin_batches, finest_bin_s, fitting_bin_s, is_multiple
from rig.models.exports import ExportRequest
from rig.models.run import Run, Segment
from rig.protocols import Floats
from rig.storage.store import Store
from rig.storage.trace.batches import sample_batches
from rig.storage.windows import Part, find_segment, window_parts
from rig.units import format_seconds

_DEFAULT_ROWS = 100_000  # a tenth of a sheet, which Excel can still chart
_RAW_BY_DEFAULT = "parquet", "sr"


class Selection:
    def __init__(self, store: Store, run: Run, request: ExportRequest) -> None:
        self.run, self.request = run, request
        self.segment = find_segment(run, request.segment) if request.segment else None
        edges = self.segment or request
        logic = next((source for source in run.sources if source.is_logic), None)
        if request.source == "logic" and not logic:
            raise BadInput("This run had no logic analyser. Leave out the source.", "source")
        source = logic if request.source == "logic" else None
        self.parts = window_parts(store, run, edges.start_s, edges.end_s, source)
        self.bin_s = self._bin_s()
        self.notes = list(self._notes(has_logic=bool(logic)))
        for part in self.parts:  # before the first byte goes out
            if finest_bin_s(part) == round(part.capture.period_s, 12):
                part.trace.samples.check_chunks(*map(part.trace.row_at, (part.start, part.stop)))

    @property
    def samples(self) -> int:
        return sum(it.trace.row_at(it.stop) - it.trace.row_at(it.start) for it in self.parts)

    @property
    def most_rows(self) -> int:
        return int(self._span_s / self.bin_s) + 2 * len(self.parts) if self.bin_s else self.samples

    @property
    def segments(self) -> list[Segment]:
        """Returns the segments that overlap the exported rows."""
        if self.segment:
            return [self.segment]
        start_s, end_s = self.request.start_s or 0, self.request.end_s or np.inf
        return [it for it in self.run.current_segments if it.end_s > start_s and it.start_s < end_s]

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yields at least one batch, rounded far below any meter's resolution to print cleanly."""
        for part in self.parts:
            for batch in bin_batches(part, self.bin_s) if self.bin_s else self._raw(part):
                yield pa.RecordBatch.from_pydict(
                    {name: _rounded(name, batch[name]) for name in batch.schema.names}
                )

    def segment_names(self, times_s: Floats) -> pa.DictionaryArray:
        """Names each row's segment: the shortest one that holds the middle of the row."""
        segments = self._segments_longest_first
        middles_s = times_s + (self.bin_s or self.parts[0].capture.period_s) / 2
        numbers = np.full(len(times_s), -1, np.int32)
        edges = np.searchsorted(middles_s, [(it.start_s, it.end_s) for it in segments])
        for number, (first, last) in enumerate(edges):
            numbers[first:last] = number
        names = pa.array(self._labels, pa.string())
        return pa.DictionaryArray.from_arrays(pa.array(numbers, mask=numbers < 0), names)

    @functools.cached_property
    def _segments_longest_first(self) -> list[Segment]:
        segments = (it for it in self.segments if it.role != "whole")
        return sorted(segments, key=lambda it: it.start_s - it.end_s)

    @functools.cached_property
    def _labels(self) -> list[str]:
        """Returns each segment's label, marked if its rows are only a part of the segment."""
        start_s, end_s = self.request.start_s or 0, self.request.end_s or np.inf
        slack_s, labels = self.parts[0].capture.period_s / 2, []
        for at, it in enumerate(self._segments_longest_first):
            is_cut = it.start_s < start_s - slack_s or it.end_s > end_s + slack_s
            is_covered = any(
                other.start_s < it.end_s - slack_s and other.end_s > it.start_s + slack_s
                for other in self._segments_longest_first[at + 1 :]
            )
            labels.append(f"{it.name} (part)" if is_cut or is_covered else it.name)
        return labels

    @property
    def _span_s(self) -> float:
        return sum(
            (min(it.stop, it.trace.end_index) - it.start) * it.capture.period_s for it in self.parts
        )

    def _raw(self, part: Part) -> Iterator[pa.RecordBatch]:
        lines = [it.name for it in part.capture.channels if it.type == "digital"]
        for batch in sample_batches(part.trace, part.start, part.stop, part.capture.start_s, False):
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            columns |= {f"{name}_digital": columns.pop(name).cast(pa.int8()) for name in lines}
            if self.request.source == "logic":
                del columns["power_w"]
            yield pa.RecordBatch.from_pydict(columns)

    def _bin_s(self) -> float | None:
        request, finest_s = self.request, max(map(finest_bin_s, self.parts))
        is_thinned = finest_s > max(round(part.capture.period_s, 12) for part in self.parts)
        finest = format_seconds(finest_s)
        if is_thinned and (request.raw or (request.bin and not is_multiple(request.bin, finest_s))):
            raise BadInput(
                f"Only {finest} bins of this stretch were kept. Ask for bins of {finest}, or a "
                "multiple.",
                "bin",
            )
        if request.bin and request.bin < finest_s * (1 - 1e-9):
            raise BadInput(f"A bin must hold a sample. Make it {finest} or more.", "bin")
        if request.raw or request.bin:
            return request.bin
        if request.format in _RAW_BY_DEFAULT:
            return finest_s if is_thinned else None
        return fitting_bin_s(self._span_s, finest_s, _DEFAULT_ROWS)

    def _notes(self, has_logic: bool) -> Iterator[str]:
        request, period = self.request, format_seconds(self.parts[0].capture.period_s)
        if self.run.simulated:
            yield "Simulated: no physical drive was measured."
        is_thinned = any(finest_bin_s(it) > round(it.capture.period_s, 12) for it in self.parts)
        if self.bin_s:
            why = "" if request.bin or is_thinned else ", which fit a spreadsheet"
            yield (
                f"Bins of {format_seconds(self.bin_s)}{why}: each has the mean, minimum and "
                f"maximum of its samples, taken every {period}."
            )
        else:
            yield f"Every sample: {self.samples:,} rows, {period} apart."
        if is_thinned:
            yield "Only bins were kept, so the range is widened to whole ones."
        elif self.bin_s and not request.bin:
            yield "You can also ask for raw rows, or for another bin."
        if len(self.parts) > 1 or self.samples * self.parts[0].capture.period_s < self._span_s * (
            1 - 1e-9
        ):
            yield "It has gaps: " + ("an empty row starts each." if self.bin_s else "time jumps.")
        if self.bin_s and self.parts[0].trace.manifest.channel("time"):
            yield "Its times are uneven, so bins hold equal numbers of rows and vary in length."
        if has_logic and request.source != "logic":
            yield "The logic analyser has its own clock. Export it with the source `logic`."
        if not self.run.ended:
            yield "The run is still going on, so this is not all of it."
        doubts = self.run.doubts + (self.segment.doubts if self.segment else [])
        yield from (finding.text for finding in doubts)


def _rounded(name: str, column: pa.Array) -> pa.Array:
    if not pa.types.is_floating(column.type):
        return column
    values = np.round(column.to_numpy(), 9 if name == "time_s" else 12) + 0.0
    return pa.array(values, mask=np.isnan(values))

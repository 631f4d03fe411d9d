"""Writing a source's numbers into a capture folder."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rig.errors import BadInput
from rig.importers.columns import is_total, used_rails
from rig.importers.options import ImportOptions
from rig.importers.row_layout import RowLayout
from rig.importers.source import Annotation, Batch, Source
from rig.importers.spill import Spill
from rig.importers.voltages import assumed_voltages, pair_bus_voltage, rails_without_voltage
from rig.models.run import Channel
from rig.storage.trace.manifest import Manifest, sample_dtype
from rig.storage.trace.writer import TraceWriter

_READING_SHARE = 0.8  # of the whole import's time


class TableImport:
    def __init__(self, source: Source, scratch: Path, on_progress: Callable[[float], None]) -> None:
        def batches() -> Iterator[Batch]:
            for batch in source.batches():
                yield batch
                on_progress(source.share_read * _READING_SHARE)

        self._source, self._on_progress = source, on_progress
        self._spill = Spill(
            scratch / "numbers", batches(), len(source.columns.channels), source.label
        )
        self.annotations: list[tuple[int, Annotation]] = []  # each with its sample's index
        self._unplaced = sorted(source.annotations, key=lambda it: it.place)
        self._channels = self._filled_channels()

    def write(self, folder: Path, options: ImportOptions) -> None:
        channels = {at: it for at, it in self._channels.items() if it.type != "time"}
        volts, assumed = self._settle_voltages(channels, options.volts)
        steady = [channel for channel, _ in assumed]
        rails = used_rails([*channels.values(), *steady], volts, self._source.label)
        if next(self._spill.complete_rows(self._channels), None) is None:
            raise BadInput(f"Every row of {self._source.label} has an empty cell. Export it again.")
        layout = RowLayout(self._source, self._spill, self._channels, options)
        channels |= layout.stored_time
        manifest = Manifest.plan(
            layout.period_s,
            channels=[*channels.values(), *steady],
            used_rails=rails,
            fixed_volts=volts,
            row_s=layout.row_s,
        )
        writer = TraceWriter(folder, manifest)
        try:
            for indices, batch in layout.indexed():
                samples = np.empty(len(indices), sample_dtype(manifest.channels))
                for at, channel in channels.items():
                    samples[channel.column] = batch.values[at]
                for channel, value in assumed:
                    samples[channel.column] = value
                cuts = [0, *(np.flatnonzero(np.diff(indices) > 1) + 1), len(indices)]
                for start, stop in itertools.pairwise(cuts):
                    writer.append(int(indices[start]), samples[start:stop])
                self._place_annotations(indices, batch.places)
                share = writer.rows / layout.samples
                self._on_progress(_READING_SHARE + (1 - _READING_SHARE) * share)
        finally:
            writer.close()

    def _settle_voltages(
        self, channels: dict[int, Channel], volts: float | None
    ) -> tuple[float | None, list[tuple[Channel, float]]]:
        """Returns --volts if it is of use, and the voltages that are taken from rails' names."""
        if volts is None:
            pair_bus_voltage(channels)
        lacking = rails_without_voltage(list(channels.values()))
        if volts is not None and len(lacking) == 1:
            return volts, []
        has_total = any(map(is_total, channels.values()))
        assumed = [] if has_total else assumed_voltages(list(channels.values()))
        if volts is not None:
            self._source.add_finding(
                "file_columns", "--volts was not used: the file has its own voltage or power."
            )
        for channel, value in assumed:
            self._source.add_finding(
                "assumed_voltage",
                f"The {channel.rail} rail's voltage is not in the file but taken as {value:g} V, "
                "so its power is off by as much as its voltage is.",
            )
        return None, assumed

    def _place_annotations(self, indices: NDArray[np.int64], places: NDArray[np.int64]) -> None:
        if not self._unplaced:
            return
        order = np.argsort(places, kind="stable")  # they fall where the newest row is first
        rising = places[order]
        lowest = rising[0] if places[0] > places[-1] else 0
        here = [it for it in self._unplaced if lowest <= it.place <= rising[-1]]
        self._unplaced = [it for it in self._unplaced if not lowest <= it.place <= rising[-1]]
        rows = order[np.searchsorted(rising, [it.place for it in here])]
        placed = zip(indices[rows].tolist(), here, strict=True)
        self.annotations += sorted(placed, key=lambda it: it[0])

    def _filled_channels(self) -> dict[int, Channel]:
        """Returns the channels that have values, by their place in a batch."""
        spill, source = self._spill, self._source
        found = dict(enumerate(source.columns.channels.values()))
        if not spill.rows:
            raise BadInput(f"{self._source.label} has a header but no rows. Export it again.")
        non_zero = [channel for at, channel in found.items() if spill.non_zero[at]]
        rails_draw = any(it.rail and it.type != "voltage" for it in non_zero)
        channels = {}
        for at, channel in found.items():
            name, filled = channel.name, spill.filled[at]
            live = {it.type for it in non_zero if it.rail == channel.rail}
            if not filled or (channel.type == "digital" and filled < spill.rows):
                source.add_finding("file_columns", f"`{name}` lacks values and is left out.")
            elif is_total(channel) and not spill.non_zero[at] and rails_draw:
                source.add_finding(
                    "file_columns", f"`{name}` is all zeros, so the rails are summed."
                )
            elif channel.type == "power" and live == {"voltage", "current"}:
                source.add_finding("file_columns", f"`{name}` is all zeros, so V x I is used.")
            else:
                dtype = "<f8" if spill.fractional[at] else "<i4"
                channels[at] = channel.model_copy(update={"dtype": dtype})
        holed = [at for at in channels if spill.filled[at] < spill.rows]
        for count, same in itertools.groupby(holed, key=lambda at: spill.filled[at]):
            names = ", ".join(f"`{channels[at].name}`" for at in same)
            self._source.add_finding(
                "rows_left_out",
                f"{spill.rows - count:,} of {spill.rows:,} rows have no value for {names}, and are "
                "left out.",
            )
        if not any(map(is_total, channels.values())):
            source.findings += source.columns.doubtful_heading_findings
        return channels

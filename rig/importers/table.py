"""A text table into a capture folder. Numbers wait in a scratch file, so memory stays flat."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from rig.errors import BadInput
from rig.importers.columns import Header, find_header, used_rails
from rig.importers.rows import Batch, RowReader
from rig.importers.timing import Timing, measure_timing, slots
from rig.models.run import Channel
from rig.text import open_text
from rig.trace.manifest import Manifest, sample_dtype
from rig.trace.writer import TraceWriter

_HEADER_LINES = 200
_MAX_LINE = 65_536
_BATCH_ROWS = 65_536
_NOTABLE_JITTER = 0.05
_PERIOD_RANGE_S = (5e-7, 86_400)


class TableImport:
    def __init__(
        self, path: Path, label: str, scratch: Path, on_progress: Callable[[float], None]
    ) -> None:
        self.warnings: list[str] = []
        self._label = label
        self._numbers_path = scratch / "numbers"
        with open_text(path, label) as file:
            head = [file.readline(_MAX_LINE) for _ in range(_HEADER_LINES)]
            header = find_header(head, label)
            reader = RowReader(header, label)
            lines = itertools.chain(filter(None, head[header.line_number :]), file)
            size_bytes = path.stat().st_size

            def batches() -> Iterator[Batch]:
                for batch in reader.batches(lines):
                    yield batch
                    on_progress(os.lseek(file.fileno(), 0, os.SEEK_CUR) / size_bytes)

            self._width = len(header.channels) + 1
            self._channels = self._spill(header, batches())
        self._quarch = any(cell.lower().startswith("status") for cell in header.cells)
        self.warnings += reader.warnings

    def write(self, folder: Path, volts: float | None, period_s: float | None) -> None:
        time_at = next((at for at, c in self._channels.items() if c.type == "time"), None)
        channels = {at: channel for at, channel in self._channels.items() if at != time_at}
        rails = used_rails(list(channels.values()), volts, self._label)
        if volts is not None and not any(_lacks_voltage(rail, channels) for rail in rails):
            self.warnings.append("--volts was not used: the file has its own voltage or power.")
            volts = None
        timing = None if time_at is None else self._timing(time_at, period_s)
        if time_at is not None and timing:
            time = self._channels[time_at]
            if period_s is None:
                period_s = float(f"{timing.mean_step * time.scale:.9g}")
                if timing.jitter > 1e-6:
                    offset_s = -timing.origin * time.scale
                    channels[time_at] = time.model_copy(update={"offset": offset_s})
        if period_s is None:
            raise BadInput(
                f"{self._label} has no time column with a unit. Head it like `Time (ms)`, "
                "or give --period.",
                "period",
            )
        if not _PERIOD_RANGE_S[0] <= period_s <= _PERIOD_RANGE_S[1]:
            raise BadInput(
                f"A period of {period_s:g} s is outside 0.5 µs to a day. Check the time column's "
                "unit, or --period.",
                "period",
            )
        manifest = Manifest.plan(
            period_s, channels=list(channels.values()), used_rails=rails, fixed_volts=volts
        )
        writer = TraceWriter(folder, manifest)
        try:
            for indices, batch in self._indexed(time_at, timing):
                samples = np.empty(len(batch), sample_dtype(manifest.channels))
                for at, channel in channels.items():
                    samples[channel.column] = batch[:, at]
                cuts = [0, *(np.flatnonzero(np.diff(indices) > 1) + 1), len(batch)]
                for start, stop in itertools.pairwise(cuts):
                    writer.append(int(indices[start]), samples[start:stop])
        finally:
            writer.close()

    def _spill(self, header: Header, batches: Iterator[Batch]) -> dict[int, Channel]:
        """Returns the channels that have values, by their place in a batch."""
        rows = 0
        filled, non_zero, fractional = np.zeros((3, self._width), np.int64)
        with self._numbers_path.open("wb") as file:
            for batch in batches:
                file.write(batch.tobytes())
                rows += len(batch)
                filled += (~np.isnan(batch)).sum(axis=0)
                non_zero += (np.abs(batch) > 0).sum(axis=0)
                fractional += ((batch % 1 > 0) | (np.abs(batch) >= 2**31)).sum(axis=0)
        if not rows:
            raise BadInput(f"{self._label} has a header but no rows. Export it again.")
        if not any(c.type == "power" and not c.rail for c in header.channels.values()):
            self.warnings += header.unread_warnings
        found = dict(enumerate(header.channels.values(), 1))
        rails_draw = any(c.rail and c.type != "voltage" and non_zero[at] for at, c in found.items())
        channels = {}
        for at, channel in found.items():
            if not filled[at] or (channel.type == "digital" and filled[at] < rows):
                self.warnings.append(f"`{channel.name}` lacks values and is left out.")
            elif channel.type == "power" and not channel.rail and not non_zero[at] and rails_draw:
                self.warnings.append(f"`{channel.name}` is all zeros, so the rails are summed.")
            else:
                dtype = "<f8" if fractional[at] else "<i4"
                channels[at] = channel.model_copy(update={"dtype": dtype})
                if filled[at] < rows:
                    self.warnings.append(
                        f"`{channel.name}` has no value in {rows - filled[at]:,} of {rows:,} rows. "
                        "Those rows are left out."
                    )
        return channels

    def _complete_rows(self) -> Iterator[tuple[Batch, Batch]]:
        """Rows with every value, and their positions among all rows."""
        first, any_complete = 0, False
        with self._numbers_path.open("rb") as file:
            while data := file.read(_BATCH_ROWS * self._width * 8):
                batch = np.frombuffer(data).reshape(-1, self._width)
                complete = np.flatnonzero(~np.isnan(batch[:, list(self._channels)]).any(axis=1))
                if len(complete):
                    any_complete = True
                    yield (first + complete).astype(np.float64), batch[complete]
                first += len(batch)
        if not any_complete:
            raise BadInput(f"Every row of {self._label} has an empty cell. Export it again.")

    def _timing(self, time_at: int, period_s: float | None) -> Timing | None:
        """None if --period overrules a time column that makes no sense."""
        time = self._channels[time_at]
        try:
            times = ((batch[:, 0], batch[:, time_at]) for _, batch in self._complete_rows())
            timing = measure_timing(times, self._label)
        except BadInput as error:
            if period_s is None:
                raise
            self.warnings.append(f"The time column is ignored in favour of --period. {error}")
            return None
        step_s = timing.mean_step * time.scale
        counts_rows = self._quarch and timing.usual_step == 1 and time.scale == 1e-6
        if counts_rows and period_s is None:
            raise BadInput(
                f"The time column of {self._label} counts 0, 1, 2, as a Quarch XLC's does whatever "
                "its rate. Give the real period, like --period 4us.",
                "period",
            )
        if period_s and not counts_rows and abs(step_s / period_s - 1) > 1e-3:
            self.warnings.append(
                f"--period overrules the time column, which steps by {step_s:g} s."
            )
        if timing.jitter > _NOTABLE_JITTER and period_s is None:
            self.warnings.append(
                f"Time steps vary by up to {timing.jitter:.0%}. Windows follow the time column, "
                "but every row has the same weight in a mean."
            )
        return timing

    def _indexed(
        self, time_at: int | None, timing: Timing | None
    ) -> Iterator[tuple[np.ndarray, Batch]]:
        last_index, last_place = -1, None
        for positions, batch in self._complete_rows():
            places, step = (batch[:, time_at], timing.usual_step) if timing else (positions, 1.0)
            steps = np.diff(places, prepend=places[0] if last_place is None else last_place)
            indices = last_index + np.cumsum(slots(steps, step))
            last_index, last_place = indices[-1], places[-1]
            yield indices, batch


def _lacks_voltage(rail: str, channels: dict[int, Channel]) -> bool:
    return {channel.type for channel in channels.values() if channel.rail == rail} == {"current"}

"""A source's numbers into a capture folder."""

import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rig.errors import BadInput
from rig.importers.columns import used_rails
from rig.importers.source import Annotation, Batch, Source
from rig.importers.spill import Spill
from rig.importers.timing import Timing, measure_timing, slots
from rig.models.run import Channel
from rig.trace.manifest import Manifest, sample_dtype
from rig.trace.writer import TraceWriter

_NOTABLE_JITTER = 0.05
_PERIOD_RANGE_S = (5e-7, 86_400)
_READING_SHARE = 0.8  # of the whole import's time
_MAX_GAPS = 100_000


class TableImport:
    def __init__(self, source: Source, scratch: Path, on_progress: Callable[[float], None]) -> None:
        def batches() -> Iterator[Batch]:
            for batch in source.batches():
                yield batch
                on_progress(source.share_read * _READING_SHARE)

        self._source, self._label, self._on_progress = source, source.label, on_progress
        self._spill = Spill(
            scratch / "numbers", batches(), len(source.columns.channels), self._label
        )
        self.warnings = source.columns.warnings + source.warnings
        self.annotations: list[tuple[int, Annotation]] = []  # each with its sample's index
        self._channels = self._filled_channels()

    def write(self, folder: Path, volts: float | None, period_s: float | None) -> None:
        time_at = next((at for at, c in self._channels.items() if c.type == "time"), None)
        channels = {at: channel for at, channel in self._channels.items() if at != time_at}
        rails = used_rails(list(channels.values()), volts, self._label)
        if volts is not None and not any(_lacks_voltage(rail, channels) for rail in rails):
            self.warnings.append("--volts was not used: the file has its own voltage or power.")
            volts = None
        if next(self._spill.complete_rows(self._channels), None) is None:
            raise BadInput(f"Every row of {self._label} has an empty cell. Export it again.")
        timing = None if time_at is None else self._timing(time_at, period_s)
        if time_at is not None and timing and timing.rounded_step:
            period_s = period_s or float(
                f"{timing.rounded_step * self._channels[time_at].scale:.9g}"
            )
            timing = None
            self.warnings.append(
                f"Its times look rounded, with a long step at a regular beat, so the rows are read "
                f"as {period_s:.6g} s apart and with no gaps."
            )
        if time_at is not None and timing and period_s is None:
            time = self._channels[time_at]
            period_s = float(f"{timing.mean_step * time.scale:.9g}")
            if timing.jitter > 1e-6:
                update = {"offset": -timing.origin * time.scale, "dtype": "<f8"}
                channels[time_at] = time.model_copy(update=update)
        manifest = Manifest.plan(
            self._checked_period(period_s or self._source.period_s),
            channels=list(channels.values()),
            used_rails=rails,
            fixed_volts=volts,
        )
        writer = TraceWriter(folder, manifest)
        try:
            for indices, batch in self._indexed(time_at, timing):
                samples = np.empty(len(indices), sample_dtype(manifest.channels))
                for at, channel in channels.items():
                    samples[channel.column] = batch.values[at]
                cuts = [0, *(np.flatnonzero(np.diff(indices) > 1) + 1), len(indices)]
                for start, stop in itertools.pairwise(cuts):
                    writer.append(int(indices[start]), samples[start:stop])
                share = writer.rows / self._spill.rows
                self._on_progress(_READING_SHARE + (1 - _READING_SHARE) * share)
        finally:
            writer.close()

    def _checked_period(self, period_s: float | None) -> float:
        if period_s is None:
            raise BadInput(
                f"{self._label} has no time column with a unit. Name one, like --column 1=ms, "
                "or give --period.",
                "period",
            )
        if not _PERIOD_RANGE_S[0] <= period_s <= _PERIOD_RANGE_S[1]:
            raise BadInput(
                f"{self._label} has a period of {period_s:g} s, and powerrig takes 0.5 µs to a "
                "day. Check the time column's unit and --period, or save it at a lower rate.",
                "period",
            )
        return period_s

    def _filled_channels(self) -> dict[int, Channel]:
        """The channels that have values, by their place in a batch."""
        spill, found = self._spill, dict(enumerate(self._source.columns.channels.values()))
        if not spill.rows:
            raise BadInput(f"{self._label} has a header but no rows. Export it again.")
        rails_draw = any(
            it.rail and it.type != "voltage" and spill.non_zero[at] for at, it in found.items()
        )
        channels = {}
        for at, channel in found.items():
            is_total = channel.type == "power" and not channel.rail
            filled = spill.filled[at]
            if not filled or (channel.type == "digital" and filled < spill.rows):
                self.warnings.append(f"`{channel.name}` lacks values and is left out.")
            elif is_total and not spill.non_zero[at] and rails_draw:
                self.warnings.append(f"`{channel.name}` is all zeros, so the rails are summed.")
            elif self._is_dead_power(at, found):
                self.warnings.append(f"`{channel.name}` is all zeros, so V x I is used.")
            else:
                dtype = "<f8" if spill.fractional[at] else "<i4"
                channels[at] = channel.model_copy(update={"dtype": dtype})
        holed = [at for at in channels if spill.filled[at] < spill.rows]
        for count, same in itertools.groupby(holed, key=lambda at: spill.filled[at]):
            names = ", ".join(f"`{channels[at].name}`" for at in same)
            self.warnings.append(
                f"{spill.rows - count:,} of {spill.rows:,} rows have no value for {names}, and are "
                "left out."
            )
        if not any(it.type == "power" and not it.rail for it in channels.values()):
            self.warnings += self._source.columns.unread_warnings
        return channels

    def _is_dead_power(self, at: int, channels: dict[int, Channel]) -> bool:
        channel, non_zero = channels[at], self._spill.non_zero
        live = {it.type for n, it in channels.items() if it.rail == channel.rail and non_zero[n]}
        return channel.type == "power" and live == {"voltage", "current"}

    def _timing(self, time_at: int, period_s: float | None) -> Timing | None:
        """None if --period overrules a time column that makes no sense."""
        scale = self._channels[time_at].scale
        rows = self._spill.complete_rows(self._channels)
        times = ((batch.places, batch.values[time_at]) for _, batch in rows)
        try:
            timing = measure_timing(times, self._source.where)
        except BadInput as error:
            if period_s is None:
                raise
            cause = str(error).partition(". ")[0]
            self.warnings.append(f"The time column is ignored in favour of --period. {cause}.")
            return None
        if any(self._spill.filled[at] < self._spill.rows for at in self._channels):
            timing.rounded_step = None  # empty cells may keep a beat too
        if timing.rounded_step:
            return timing
        step_s = timing.mean_step * scale
        counts_rows = self._source.columns.is_quarch and timing.usual_step == 1 and scale == 1e-6
        if counts_rows and period_s is None:
            raise BadInput(
                f"The time column of {self._label} counts 0, 1, 2, as a Quarch XLC's does whatever "
                "its rate. Give the real period, like --period 4us.",
                "period",
            )
        if self._source.columns.is_an023:
            self._check_an023(timing.usual_step, period_s)
        if period_s and not counts_rows and abs(step_s / period_s - 1) > 1e-3:
            self.warnings.append(
                f"--period overrules the time column, which steps by {step_s:g} s."
            )
        for place, fall in timing.wraps.items():
            self.warnings.append(
                f"{self._source.where(place)}: time jumps back by "
                f"{(fall - timing.usual_step) * scale:,.6g} s, as when a counter wraps. The rows "
                "are taken to follow on with no pause, so check any window after it."
            )
        if timing.jitter > _NOTABLE_JITTER and period_s is None:
            self.warnings.append(
                f"Time steps vary by up to {timing.jitter:.0%}. Windows follow the time column, "
                "but every row has the same weight in a mean."
            )
        return timing

    def _check_an023(self, step_us: float, period_s: float | None) -> None:
        """That script steps by 4 µs times the averaging code squared, not times 2 to the code."""
        code = math.sqrt(step_us / 4)
        if period_s is None and code.is_integer() and 2 < code < 16 and code != 4:
            raise BadInput(
                f"{self._label} is laid out like Quarch's AN-023 script, which writes steps of "
                f"{step_us:g} µs for a true {4 * 2**code:g} µs. If that made it, give --period "
                f"{4 * 2**code:g}us; if not, --period {step_us:g}us.",
                "period",
            )
        times = " At an averaging of 2, its period is really 8 µs." * (code == 1 and not period_s)
        self.warnings.append(
            "The file is laid out like Quarch's AN-023 script, which can misread the 12 V "
            f"current of an HD Plus.{times}"
        )

    def _indexed(
        self, time_at: int | None, timing: Timing | None
    ) -> Iterator[tuple[NDArray[np.int64], Batch]]:
        last_index, last_time, gaps = -1, None, 0
        waiting = sorted(self._source.annotations, key=lambda it: it.place)[::-1]
        for positions, batch in self._spill.complete_rows(self._channels):
            times, step = positions.astype(np.float64), 1.0
            if timing and time_at is not None:
                times = timing.unwrapped(batch.places, batch.values[time_at])
                batch.values[time_at], step = times, timing.usual_step
            taken = slots(
                np.diff(times, prepend=times[0] if last_time is None else last_time), step
            )
            if (gaps := gaps + int((taken > 1).sum())) > _MAX_GAPS:
                raise BadInput(
                    f"{self._label} has over {_MAX_GAPS:,} holes in time. If a slow column has "
                    "empty cells, leave it out with --column NAME=ignore; if the times are "
                    "rounded, give --column 1=ignore and --period."
                )
            indices = last_index + np.cumsum(taken)
            last_index, last_time = indices[-1], times[-1]
            while waiting and waiting[-1].place <= batch.places[-1]:
                row = np.searchsorted(batch.places, waiting[-1].place)
                self.annotations.append((int(indices[row]), waiting.pop()))
            yield indices, batch


def _lacks_voltage(rail: str, channels: dict[int, Channel]) -> bool:
    return {channel.type for channel in channels.values() if channel.rail == rail} == {"current"}

"""Which sample indices an imported table's rows get, going by its time column and the options."""

import math
from collections.abc import Iterator
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from rig.errors import BadInput
from rig.importers.columns import DRAWN
from rig.importers.options import ImportOptions
from rig.importers.row_times import Placement, RowTimes
from rig.importers.source import Batch, Source
from rig.importers.spill import Spill
from rig.importers.timing import Grid, find_grid, last_digit, slots, usual_step
from rig.models.run import Channel

Indexed = Iterator[tuple[NDArray[np.int64], Batch]]

_PERIOD_RANGE_S = (5e-7, 86_400)
_MAX_GAPS = 100_000
_MAX_UNEVEN_VALUES = 50_000_000  # they are held in memory
_SAMPLES_PER_BATCH = 1 << 20


class RowLayout:
    """`channels` are keyed by their place in a batch. Findings go to the source."""

    def __init__(
        self, source: Source, spill: Spill, channels: dict[int, Channel], options: ImportOptions
    ) -> None:
        self._source, self._spill, self._channels = source, spill, channels
        self._time_at = next((at for at, it in channels.items() if it.type == "time"), None)
        self._grid: Grid | None = None
        self._placed: tuple[Placement, Batch] | None = None
        self.stored_time: dict[int, Channel] = {}  # if windows need it to find their rows
        period_s = options.period_s
        if self._time_at is not None:
            period_s = self._follow_times(self._time_at, period_s, options.hold_s)
        self.period_s = self._checked_period_s(period_s or source.period_s)
        self.row_s = self._placed[0].row_s if self._placed else None
        self.samples = int(self._placed[0].counts.sum()) if self._placed else spill.rows

    def indexed(self) -> Indexed:
        gaps, last_index = 0, -1
        for indices, batch in (
            self._repeated(*self._placed) if self._placed else self._one_sample_each()
        ):
            gaps += int(np.count_nonzero(np.diff(indices, prepend=last_index) > 1))
            last_index = indices[-1]
            if gaps > _MAX_GAPS:
                raise BadInput(
                    f"{self._source.label} has over {_MAX_GAPS:,} holes in time. If a slow column "
                    "has empty cells, leave it out with --column NAME=ignore; if the times are "
                    "rounded, give --column 1=ignore and --period."
                )
            yield indices, batch

    def _follow_times(self, time_at: int, period_s: float | None, hold_s: float | None) -> float:
        time, spill = self._channels[time_at], self._spill
        rows = spill.complete_rows([time_at])
        self._grid = grid = find_grid((it.places, it.values[time_at]) for _, it in rows)
        if grid:
            self._check_known_faults(grid, time.scale, period_s)
        elif period_s:
            self._source.add_finding(
                "file_times", "The times are uneven, and are ignored in favour of --period."
            )
        if period_s:
            return period_s
        self._check_unit(time_at)
        fits = spill.rows * len(spill.filled) <= _MAX_UNEVEN_VALUES
        if grid and (grid.wraps or not (grid.has_holes and fits)):
            if grid.jitter > 1e-6:
                first = next(spill.complete_rows(self._channels))[1].values[time_at][0]
                update = {"offset": -float(first) * time.scale, "dtype": "<f8"}
                self.stored_time = {time_at: time.model_copy(update=update)}
            return float(f"{grid.mean_step * time.scale:.9g}")
        if not fits:
            raise BadInput(
                f"{self._source.label} has uneven times and over {_MAX_UNEVEN_VALUES:,} values. "
                "Split it or, if its rows are evenly spaced, give --period.",
                "period",
            )
        return self._place(time_at, hold_s)

    def _place(self, time_at: int, hold_s: float | None) -> float:
        source, scale_s = self._source, self._channels[time_at].scale
        rows = Batch.joined([batch for _, batch in self._spill.complete_rows([time_at])])
        steps = np.diff(rows.values[time_at])
        if np.count_nonzero(steps < 0) > 2 * np.count_nonzero(steps > 0):  # the newest is first
            rows = rows.at(slice(None, None, -1))
            if source.started_at:
                source.started_at += timedelta(seconds=float(steps.sum()) * scale_s)
        times = np.asarray(rows.values[time_at], np.float64)
        drawn = [at for at, it in self._channels.items() if it.type in DRAWN]
        levels = np.sum([rows.values[at] * self._channels[at].scale for at in drawn], axis=0)
        row_times = RowTimes(times, scale_s, lambda at: source.where(int(rows.places[at])))
        placement = row_times.place(levels, hold_s)
        source.findings += placement.findings
        self._placed = placement, rows
        return placement.period_s

    def _check_unit(self, time_at: int) -> None:
        """Some scripts write their clock's seconds under a heading that says ms."""
        columns, position = self._source.columns, self._source.columns.time_position
        if self._channels[time_at].scale != 1e-3 or position is None or position in columns.given:
            return
        times = np.asarray(next(self._spill.complete_rows([time_at]))[1].values[time_at], float)
        steps = np.abs(np.diff(times))
        usual, digit = usual_step(steps), last_digit(times)
        jitters = len(steps) > 2 and np.median(np.abs(steps - usual)) > max(2 * digit, usual * 1e-5)
        if columns.is_monsoon or (jitters and usual < 5 and digit < 1e-3):
            raise BadInput(
                f"`{columns.cells[position]}` says milliseconds, but its values look like a "
                f"computer's seconds. If they are, add --column {position + 1}=s. If not, write "
                f"{position + 1}=ms instead.",
                "column",
            )

    def _check_known_faults(self, grid: Grid, scale_s: float, period_s: float | None) -> None:
        source, step_s = self._source, grid.mean_step * scale_s
        counts_rows = source.columns.is_quarch and grid.usual_step == 1 and scale_s == 1e-6
        if counts_rows and period_s is None:
            raise BadInput(
                f"The time column of {source.label} counts 0, 1, 2, as a Quarch XLC's does "
                "whatever its rate. Give the real period, like --period 4us.",
                "period",
            )
        if source.columns.is_an023:
            self._check_an023(grid.usual_step, period_s)
        if period_s and not counts_rows and abs(step_s / period_s - 1) > 1e-3:
            source.add_finding(
                "file_times", f"--period overrules the time column, which steps by {step_s:g} s."
            )
            if grid.has_holes and step_s < period_s < 2 * step_s:  # then they are its rounding
                self._grid = None
        for place, fall in grid.wraps.items():
            self._source.add_finding(
                "file_times",
                f"{source.where(place)}: time jumps back by "
                f"{(fall - grid.usual_step) * scale_s:,.6g} s, as when a counter wraps. The rows "
                "are taken to follow on with no pause, so check any window after it.",
            )

    def _check_an023(self, step_us: float, period_s: float | None) -> None:
        """That script steps by 4 µs times the averaging code squared, not times 2 to the code."""
        code = math.sqrt(step_us / 4)
        if period_s is None and code.is_integer() and 2 < code < 16 and code != 4:
            raise BadInput(
                f"{self._source.label} is laid out like Quarch's AN-023 script, which writes steps "
                f"of {step_us:g} µs for a true {4 * 2**code:g} µs. If that made it, give --period "
                f"{4 * 2**code:g}us; if not, --period {step_us:g}us.",
                "period",
            )
        is_doubled = code == 1 and not period_s
        times = " At an averaging of 2, its period is really 8 µs." if is_doubled else ""
        self._source.add_finding(
            "file_columns",
            "The file is laid out like Quarch's AN-023 script, which can misread the 12 V "
            f"current of an HD Plus.{times}",
        )

    def _checked_period_s(self, period_s: float | None) -> float:
        if period_s is None:
            raise BadInput(
                f"{self._source.label} has no time column with a unit. Name one, like --column "
                "1=ms or, for dates, --column 1=time. Or give --period.",
                "period",
            )
        if not _PERIOD_RANGE_S[0] <= period_s <= _PERIOD_RANGE_S[1]:
            raise BadInput(
                f"{self._source.label} has a period of {period_s:g} s, and powerrig takes 0.5 µs "
                "to a day. Check the time column's unit and --period, or save it at a lower rate.",
                "period",
            )
        return period_s

    def _one_sample_each(self) -> Indexed:
        grid, time_at, last_index, last_time = self._grid, self._time_at, -1, None
        for positions, batch in self._spill.complete_rows(self._channels):
            times, step = positions.astype(np.float64), 1.0
            if grid and time_at is not None:
                times = grid.unwrapped(batch.places, batch.values[time_at])
                batch.values[time_at], step = times, grid.usual_step
            steps = np.diff(times, prepend=times[0] if last_time is None else last_time)
            indices = last_index + np.cumsum(slots(steps, step))
            last_index, last_time = indices[-1], times[-1]
            yield indices, batch

    def _repeated(self, placement: Placement, rows: Batch) -> Indexed:
        """A row that lacks a value leaves a gap for as long as it holds."""
        is_whole = ~np.any([np.isnan(rows.values[at]) for at in self._channels], axis=0)
        rows, starts = rows.at(is_whole), placement.starts[is_whole]
        ends = np.cumsum(counts := placement.counts[is_whole])
        shifts = starts - starts[0] - (ends - counts)
        for first in range(0, int(ends[-1]), _SAMPLES_PER_BATCH):
            samples = np.arange(first, min(first + _SAMPLES_PER_BATCH, ends[-1]))
            row_of_sample = np.searchsorted(ends, samples, "right")
            yield samples + shifts[row_of_sample], rows.at(row_of_sample)

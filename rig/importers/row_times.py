"""Laying rows with uneven times on an even grid, so that each counts for the time that it holds.

Times are in the column's own unit. docs/imports.md states the rules.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rig.errors import BadInput
from rig.importers.timing import MOST_JITTER, last_digit, slots, usual_step
from rig.models.finding import Finding
from rig.protocols import Floats
from rig.units import format_seconds

Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]

_PAUSE_STEPS, _SLIP_STEPS, _STALL_STEPS = 5, 10, 20
_FASTEST_ON_CHANGE_S = 0.001
_COMMON, _FEWEST_BEATS, _JUMP, _ROWS_BEFORE = 0.1, 4, 5, 30
_SAMPLES_PER_STEP, _MOST_SAMPLES = 20, 20_000_000
_MOST_STRETCHES = 1000
_SLOWEST_UNPACKING_S = 0.0005
_EVEN_FIX = "If the rows are evenly spaced, give --period"


@dataclass(frozen=True)
class Placement:
    period_s: float
    starts: Counts  # each row's first index
    counts: Counts  # and how many samples it fills
    findings: list[Finding]
    row_s: float | None = None  # the usual time between rows, if that is not the period


class RowTimes:
    def __init__(self, times: Floats, scale_s: float, where: Callable[[int], str]) -> None:
        """`where` names a row by its position."""
        self._scale_s, self._digit = scale_s, last_digit(times)
        self._times = _never_falling(times, scale_s, where) - times[0]
        if self._times[-1] == 0:
            problem = "has one row" if len(times) == 1 else "has the same time in every row"
            raise BadInput(
                f"The file {problem}, so its period is unknown. Give --period.", "period"
            )
        self._times = _by_packet(self._times, scale_s)
        self._spread = self._with_repeats_spread()
        self._steps = np.diff(self._spread)
        self._usual = usual_step(self._steps)
        if self._times[-1] > self._usual * 2**40:
            raise BadInput(f"{where(int(self._steps.argmax()) + 1)}: time leaps. Correct it.")

    def place(self, levels: Floats, hold_s: float | None) -> Placement:
        """`levels` follow each row's power. `hold_s` is the longest that a row is to hold."""
        multiples = self._steps / self._usual
        is_short = multiples <= _PAUSE_STEPS
        whole = slots(self._steps, self._usual)
        is_grid = bool((np.abs(multiples / whole - 1)[is_short] <= MOST_JITTER).all())
        is_pause = whole > 1 if is_grid else multiples > _STALL_STEPS
        if hold_s is not None:
            is_gap = self._steps * self._scale_s > hold_s * (1 + MOST_JITTER)
            is_gap &= whole > 1
        else:
            is_gap = is_pause & (not self._is_written_on_change(is_pause, levels))
        if (is_gap | is_short).all() and (even := self._rounded(~is_short)):
            return even
        doubts, is_instrument = [], is_grid and is_gap.any() and not self._is_slow
        if hold_s is None and is_pause.any() and not is_instrument:
            doubts.append(Finding("file_times", self._about_pauses(is_pause, is_gap)))
        if is_grid and not (is_pause & ~is_gap).any():
            period_s = float(f"{self._steps[whole == 1].mean() * self._scale_s:.9g}")
            starts = np.cumsum(np.append(0, whole))
            return Placement(period_s, starts, np.ones_like(starts), doubts)
        return self._held(is_gap, doubts)

    @property
    def _is_slow(self) -> bool:
        """Rows come slowly enough that a program may be choosing which ones to write."""
        return self._usual * self._scale_s >= _FASTEST_ON_CHANGE_S * (1 - MOST_JITTER)

    def _with_repeats_spread(self) -> Floats:
        """Spreads equal times over the last digit or, if neighbours repeat too, over the step."""
        distinct, firsts, counts = np.unique(self._times, return_index=True, return_counts=True)
        steps = np.pad(np.diff(distinct), (1, 2), "edge")
        repeats = np.pad(counts > 1, 1)
        widths = np.where(
            repeats[:-2] | repeats[2:], np.maximum(steps[:-2], steps[2:]), self._digit
        )
        shares = np.minimum(steps[1:-1], widths) / counts
        turns = np.arange(len(self._times)) - np.repeat(firsts, counts)
        return np.asarray(self._times + turns * np.repeat(shares, counts))

    def _is_written_on_change(self, is_pause: Flags, levels: Floats) -> bool:
        """A logger that stalls does so seldom and at no special reading, and it repeats values."""
        pauses = np.flatnonzero(is_pause)
        in_a_row = np.count_nonzero(np.diff(pauses) == 1)
        if len(pauses) > 2 and (is_pause.mean() >= _COMMON or 2 * in_a_row >= len(pauses)):
            return True
        if not (len(pauses) and self._is_slow):
            return False
        levels = np.nan_to_num(levels)
        changes = np.abs(np.diff(levels))[~is_pause]
        repeats, counts = np.count_nonzero(changes == 0), np.unique(levels, return_counts=True)[1]
        if repeats > 0.05 * len(changes):
            return False
        by_chance = (counts * (counts - 1.0)).sum() / len(levels)
        long_pauses = np.count_nonzero(self._steps[pauses] > _PAUSE_STEPS * self._usual)
        if long_pauses > 2 and not repeats and by_chance > _JUMP:
            return True
        noise, settled = _JUMP * np.median(changes), 0
        for at in pauses[:_MOST_STRETCHES]:
            earlier = np.median(levels[max(at - _ROWS_BEFORE, 0) : at] if at else levels)
            settled += abs(levels[at] - earlier) > max(noise, _COMMON * abs(earlier))
        return bool(2 * settled >= min(len(pauses), _MOST_STRETCHES))

    def _rounded(self, is_hole: Flags) -> Placement | None:
        """Places the rows at an even pace, if rounding explains how far they are from one."""
        stretches = np.split(self._times, np.flatnonzero(is_hole)[:_MOST_STRETCHES] + 1)
        steps = np.diff(self._times)[~is_hole]
        if np.count_nonzero(np.abs(steps - np.median(steps)) > self._digit / 2) < _FEWEST_BEATS:
            return None
        paces, weights = [], []
        for times in (it for it in stretches if len(it) > 1):
            rows = np.arange(len(times)) - (len(times) - 1) / 2
            paces.append(rows @ (times - times.mean()) / (rows @ rows))
            weights.append(len(times) ** 3.0)
            if np.ptp(times - rows * paces[-1]) > 1.1 * self._digit:
                return None
        pace = float(np.average(paces, weights=weights))
        spans = np.array([len(it) for it in stretches])
        if (np.abs(np.array(paces) - pace) * spans[spans > 1] > 2 * self._digit).any() or pace <= 0:
            return None
        starts = np.concatenate([round(it[0] / pace) + np.arange(len(it)) for it in stretches])
        period_s = float(f"{pace * self._scale_s:.6g}")
        note = Finding(
            "held_rows",
            f"Its times look rounded, so the rows are read as {format_seconds(period_s)} apart.",
        )
        return Placement(period_s, _strictly_rising(starts), np.ones_like(starts), [note])

    def _held(self, is_gap: Flags, doubts: list[Finding]) -> Placement:
        holds = np.where(is_gap, self._usual, self._steps)
        holds = np.append(holds, holds[-1])
        most_samples = max(_MOST_SAMPLES, 5 * len(holds))
        period = max(
            self._digit if np.array_equal(self._spread, self._times) else 0,
            10.0 ** math.floor(math.log10(self._usual * self._scale_s / _SAMPLES_PER_STEP))
            / self._scale_s,
            holds.sum() / most_samples,
        )
        if period > self._usual * (1 + MOST_JITTER):
            raise BadInput(
                f"Its rows hold for over {most_samples:,} usual steps in all. Split the file, or "
                "make its pauses gaps with a shorter --hold.",
                "hold",
            )
        period_s = float(f"{period * self._scale_s:.6g}")
        ideal = np.array([self._spread, self._spread + holds]) * (self._scale_s / period_s)
        starts, ends = np.round(ideal).astype(np.int64)
        starts = _strictly_rising(starts)
        counts = np.maximum(ends - starts, 1)
        counts[:-1] = np.where(is_gap, np.minimum(counts[:-1], np.diff(starts)), np.diff(starts))
        note = Finding(
            "held_rows",
            f"Its {len(starts):,} rows are unevenly spaced, so each holds until the next. They are "
            f"stored as samples {format_seconds(period_s)} apart.",
        )
        return Placement(period_s, starts, counts, [note, *doubts], self._usual * self._scale_s)

    def _about_pauses(self, is_pause: Flags, is_gap: Flags) -> str:
        longest_s = self._steps[is_pause].max() * self._scale_s
        found = f"Its times pause for up to {longest_s:.4g} s"
        if is_gap.any():
            return (
                f"{found}, which is read as a gap. If rows are written only when the power "
                f"changes, give --hold {math.ceil(longest_s)}s."
            )
        return (
            f"{found}, and the last value is taken to hold meanwhile. If the logger was stopped, "
            f"give --hold {2 * self._usual * self._scale_s:.2g}s."
        )


def _never_falling(times: Floats, scale_s: float, where: Callable[[int], str]) -> Floats:
    """A row that is stamped a little before the last one still comes after it."""
    highest = np.maximum.accumulate(times)
    slip = max(_SLIP_STEPS * usual_step(np.diff(times)), min(2 / scale_s, np.ptp(times) / 100))
    starts_again = (times == times[0]) & (highest > times[0])
    is_behind = times < highest
    is_no_clock = is_behind & (is_behind.mean() > 0.5)
    if (is_wrong := (highest - times > slip) | starts_again | is_no_clock).any():
        raise BadInput(
            f"{where(int(is_wrong.argmax()))}: time jumps back. Split the file there, or sort it. "
            f"{_EVEN_FIX}.",
            "period",
        )
    return highest


def _by_packet(times: Floats, scale_s: float) -> Floats:
    """Rows that come in packets may be stamped as they are unpacked. They get the packet's time."""
    steps = np.diff(times)
    is_wait = steps > _PAUSE_STEPS * usual_step(steps)
    sizes, within = np.diff(np.flatnonzero(is_wait)), steps[~is_wait]
    if len(sizes) < _FEWEST_BEATS or steps[is_wait].sum() < 0.8 * times[-1]:
        return times
    is_regular = np.mean(sizes == np.median(sizes)) > 0.9 and np.median(sizes) > 1
    # An instrument that records in bursts keeps an exact pace within each.
    is_unpacking = (
        np.median(within) * scale_s < _SLOWEST_UNPACKING_S
        and np.ptp(within) > MOST_JITTER * within.max()
    )
    if not (is_regular and is_unpacking):
        return times
    return np.maximum.accumulate(np.where(np.append(True, is_wait), times, 0))


def _strictly_rising(starts: Counts) -> Counts:
    """Gives each row a sample of its own, as its peak would otherwise be lost."""
    rows = np.arange(len(starts))
    return np.maximum.accumulate(starts - rows) + rows

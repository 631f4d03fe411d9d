"""Mapping host time to sample index, for a stream with no timestamps. See docs/figures.md."""

import itertools
import math
import time
from dataclasses import dataclass

import numpy as np

from rig.errors import InstrumentError
from rig.models.run import ClockFit
from rig.protocols import ARRIVAL, Floats, Records

MAX_DRIFT = 300e-6
"""Crystals stay well inside this. A steeper slope is delay building up, not drift."""

_LOCAL_S = 30
_WIDE_S = 300
_NEARBY_POINTS = 8
_SLIP_SLOT_S, _SLIP_REACH_SLOTS = 0.25, 40


def suspended_s() -> float:
    """Returns how long this computer has been suspended, which CLOCK_MONOTONIC leaves out."""
    readings_s = (time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic() for _ in range(3))
    return max(readings_s)  # being preempted between the two clocks only lowers one


class ArrivalFilter:
    """Keeps the least delayed arrival of each interval. The others say nothing about the clock."""

    def __init__(self, period_s: float) -> None:
        self._period_ns = period_s * 1e9
        self._best: tuple[float, int, int] | None = None
        self._interval_end_ns = 0.0

    def feed(self, arrivals: Records) -> Records:
        kept = []
        for samples, host_ns in arrivals.tolist():
            meter_ns = samples * self._period_ns
            if meter_ns >= self._interval_end_ns:
                kept += self.flush().tolist()
                # Short intervals at first, so that a short run has enough points too.
                self._interval_end_ns = meter_ns + (50e6 if meter_ns < 10e9 else 250e6)
            if self._best is None or host_ns - meter_ns < self._best[0]:
                self._best = host_ns - meter_ns, samples, host_ns
        return np.array(kept, ARRIVAL)

    def flush(self) -> Records:
        best, self._best = self._best, None
        return np.array([best[1:]] if best else [], ARRIVAL)


@dataclass(frozen=True)
class _Line:
    offset_s: float
    slope: float

    def at(self, meter_s: float) -> float:
        return self.offset_s + self.slope * meter_s


class ClockMap:
    """Delay is only ever added, so the true clock lies just under the earliest arrivals."""

    def __init__(
        self,
        arrivals: Records,
        period_s: float,
        start_command_ns: int,
        delay_bound_s: float = math.inf,
    ) -> None:
        if not len(arrivals):
            raise InstrumentError("The meter has sent no samples yet. Check its connection.")
        self._period_s = period_s
        self._origin_ns = start_command_ns
        self._meter_s = arrivals["samples"] * period_s
        self._host_s = (arrivals["monotonic_ns"] - start_command_ns) / 1e9
        self._lag_s = self._host_s - self._meter_s
        # The first sample is no older than the start command, which bounds the fixed delay.
        self._first = self._local_line(0)
        # After a slow start, a later arrival and the most drift until then may bound it better.
        self.fixed_delay_s = min(
            delay_bound_s,
            abs(self._first.offset_s) + self._scatter_s(self._first, 0),
            abs(float((self._lag_s + MAX_DRIFT * self._meter_s).min())),
        )

    def locate(self, monotonic_ns: int) -> tuple[float, float]:
        """Returns the meter's time at a host time, and its uncertainty, both in seconds."""
        host_s = (monotonic_ns - self._origin_ns) / 1e9
        rough_s = host_s - float(np.interp(host_s, self._host_s, self._lag_s))
        line = self._local_line(rough_s)
        meter_s = (host_s - line.offset_s) / (1 + line.slope)
        # A delay that lasts through the local fit shows against the wide one.
        wander_s = abs(line.at(meter_s) - self._wide_line(rough_s).at(meter_s))
        # One that outlasts the wide fit too shows as more lag than drift can have built up.
        wander_s = max(wander_s, line.at(meter_s) - self._first.offset_s - MAX_DRIFT * abs(meter_s))
        unheard_s = float(np.abs(self._meter_s - meter_s).min())
        return meter_s, (
            self.fixed_delay_s
            + self._scatter_s(line, meter_s)
            + wander_s
            + unheard_s * MAX_DRIFT
            + self._period_s
        )

    def host_ns(self, meter_s: float) -> int:
        """Returns the host time at one of the meter's times."""
        return self._origin_ns + round((meter_s + self._local_line(meter_s).at(meter_s)) * 1e9)

    def slip(self) -> tuple[float, float]:
        """Returns the largest lasting rise in lag that drift cannot explain, and its time."""
        slots, firsts = np.unique(self._meter_s // _SLIP_SLOT_S, return_index=True)
        if len(slots) < 3:
            return 0, 0
        least_s, reach = np.minimum.reduceat(self._lag_s, firsts), _SLIP_REACH_SLOTS
        padded = np.pad(least_s, reach, "edge")
        lows_s = np.lib.stride_tricks.sliding_window_view(padded, reach).min(axis=1)
        times_s = np.pad(slots * _SLIP_SLOT_S, reach, "edge")
        # The last slot alone is no evidence: it may hold only what was drained at the stop.
        later = np.arange(1, len(slots) - 1)
        rises_s = lows_s[later + reach] - lows_s[later]
        rises_s -= MAX_DRIFT * (times_s[later + 2 * reach] - times_s[later])
        worst = int(rises_s.argmax())
        return float(rises_s[worst]), float(times_s[later[worst] + reach])

    def fit(self) -> ClockFit:
        return ClockFit(
            first_sample_monotonic_s=self._origin_ns / 1e9 + self._first.offset_s,
            drift_ppm=_lower_envelope(self._meter_s, self._lag_s).slope * 1e6,
            uncertainty_s=self.locate(self._origin_ns)[1],
        )

    def _local_line(self, meter_s: float) -> _Line:
        x, y = self._points_near(meter_s, _LOCAL_S)
        return _line_under(x, y, _lower_envelope(x, y).slope)

    def _wide_line(self, meter_s: float) -> _Line:
        """Fits a long span by the median slope of its pieces, which a step cannot tilt."""
        x, y = self._points_near(meter_s, _WIDE_S)
        count = min(max(int((x[-1] - x[0]) / _LOCAL_S), 1), len(x))
        pieces = zip(np.array_split(x, count), np.array_split(y, count), strict=True)
        return _line_under(x, y, float(np.median([_lower_envelope(*p).slope for p in pieces])))

    def _points_near(self, meter_s: float, reach_s: float) -> tuple[Floats, Floats]:
        distance_s = np.abs(self._meter_s - meter_s)
        near = distance_s <= distance_s.min() + reach_s
        return self._meter_s[near], self._lag_s[near]

    def _scatter_s(self, line: _Line, meter_s: float) -> float:
        """Returns how far the nearest arrivals lie above the line, as its uncertainty."""
        nearest = np.argsort(np.abs(self._meter_s - meter_s))[:_NEARBY_POINTS]
        above_s = self._lag_s[nearest] - line.offset_s - line.slope * self._meter_s[nearest]
        return float(np.median(above_s))


def _line_under(x: Floats, y: Floats, slope: float) -> _Line:
    slope = min(max(slope, -MAX_DRIFT), MAX_DRIFT)
    return _Line(float((y - slope * x).min()), slope)


def _lower_envelope(x: Floats, y: Floats) -> _Line:
    """Returns the closest line under all points: the convex hull's edge below their middle."""
    hull: list[tuple[float, float]] = []
    for x3, y3 in zip(x.tolist(), y.tolist(), strict=True):
        while len(hull) >= 2:
            (x1, y1), (x2, y2) = hull[-2:]
            if (x2 - x1) * (y3 - y1) > (y2 - y1) * (x3 - x1):
                break
            hull.pop()
        hull.append((x3, y3))
    middle = float(x.mean())
    for (x1, y1), (x2, y2) in itertools.pairwise(hull):
        if x1 <= middle < x2:
            slope = (y2 - y1) / (x2 - x1)
            return _Line(y1 - slope * x1, slope)
    return _Line(float(y.min()), 0)

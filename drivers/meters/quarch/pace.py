"""Choosing the wait between reads. Each read costs CPU, but a long wait may overrun a module."""

import math

from rig.capture.clock import MAX_DRIFT
from rig.meters.blocks import BLOCK_S
from rig.protocols import Records

_INTERVALS_S = 0, 0.001, 0.002, 0.005, 0.01, 0.02
_LONGEST_WATCHED_S = 0.005
_LONGEST_EARLY_S, _EARLY_S = 0.01, 10  # the clock map starts from many arrivals
_READS_PER_BLOCK = 20
_SHORTEST_BLOCK_S = 0.05
_BEHIND_S = 0.005
_WARY_S = 30


class ReadPace:
    """The wait starts at zero, and grows by a step each block while the samples stay on time."""

    def __init__(self, fixed_s: float | None, is_watched: bool) -> None:
        offered_s = [it for it in _INTERVALS_S if it <= _LONGEST_WATCHED_S or not is_watched]
        self._intervals_s = [fixed_s] if fixed_s else offered_s
        self._step = self._wary_step = 0
        self._wary_until_s = self._meter_s = 0.0
        self._least_lag_s = math.inf

    @property
    def interval_s(self) -> float:
        return self._intervals_s[self._step]

    @property
    def block_s(self) -> float:
        """Long blocks are cheaper to decode, but short ones show sooner that a wait is too long."""
        return min(max(self.interval_s * _READS_PER_BLOCK, _SHORTEST_BLOCK_S), BLOCK_S)

    def note(self, arrivals: Records, period_s: float) -> None:
        """Adjusts the wait from one block's arrival times."""
        if not len(arrivals):
            return
        meter_s = arrivals["samples"] * period_s
        lag_s = float((arrivals["monotonic_ns"] / 1e9 - meter_s).min())
        drift_s, self._meter_s = (meter_s[-1] - self._meter_s) * MAX_DRIFT, meter_s[-1]
        self._least_lag_s = min(self._least_lag_s + drift_s, lag_s)
        if lag_s <= self._least_lag_s + _BEHIND_S:
            top_step = len(self._intervals_s) - 1
            if self._meter_s < self._wary_until_s:
                top_step = self._wary_step
            if self._meter_s < _EARLY_S:
                top_step = min(top_step, _INTERVALS_S.index(_LONGEST_EARLY_S))
            self._step = min(self._step + 1, top_step)
        elif self._step:
            self._wary_step, self._wary_until_s = self._step - 1, self._meter_s + _WARY_S
            self._step = 0

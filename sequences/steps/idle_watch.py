"""Watching a drive's power while it is left alone."""

import time

import numpy as np

from rig.analysis.levels import is_steady
from rig.analysis.profile import PowerProfile
from rig.errors import InstrumentError
from rig.kinds.step import StepContext
from rig.protocols import Floats

_LOOK_EVERY_S, _TICK_S = 0.5, 0.05
READING_S, _READING_BINS = 0.15, 4
_LATE_S = 15
_TELL_AFTER_S = 2


class IdleWatch:
    """Its times are those of the capture."""

    def __init__(self, context: StepContext, longest_s: float) -> None:
        self._context = context
        self.profile = PowerProfile(context.meter.trace(), longest_s)
        self.reading_s = max(READING_S, _READING_BINS * self.profile.bin_s)
        self.others: list[PowerProfile] = []  # more profiles to keep up to date
        self._next_look_s = 0.0

    def now_s(self) -> float:
        meter = self._context.meter
        return meter.clock(meter.trace()).locate(time.monotonic_ns())[0]

    def checkpoint(self) -> None:
        self._context.checkpoint()
        if time.monotonic() >= self._next_look_s:
            self._look()

    def wait(self, duration_s: float) -> None:
        end_s = time.monotonic() + duration_s
        while (left_s := end_s - time.monotonic()) > 0:
            self.checkpoint()
            time.sleep(min(left_s, _TICK_S))

    def wait_until(self, time_s: float) -> None:
        """Until the profile reaches it."""
        self.wait(time_s - self.now_s())
        deadline_s = time.monotonic() + _LATE_S + 2 * self.profile.bin_s
        self._look()
        while self.profile.end_s < time_s:
            if time.monotonic() > deadline_s:
                raise InstrumentError(f"The meter's samples are {_LATE_S} s late. Check its link.")
            self._context.checkpoint()
            time.sleep(_TICK_S / 2)
            self._look()

    def reading_w(self, after_s: float) -> float:
        """The usual power, from so long after now."""
        start_s = self.now_s() + after_s
        self.wait_until(start_s + self.reading_s)
        return float(np.median(self.watts(start_s, start_s + self.reading_s)))

    def watts(self, start_s: float, end_s: float) -> Floats:
        if not len(watts := self.profile.between(start_s, end_s)):
            raise InstrumentError("The trace has a gap where the drive idled. Check the meter.")
        return watts

    def settle(
        self, least_s: float, limit_s: float, steady_s: float, busy_w: float, awake_w: float
    ) -> bool:
        """Until the last `steady_s` is steady, with its mean and its median under those."""
        start_s = self.now_s()
        end_s = start_s + least_s + (steady_s if limit_s else 0)
        last_s = start_s + least_s + limit_s
        while True:
            self.wait_until(min(end_s, last_s))
            end_s = self.profile.end_s
            watts = self.profile.between(max(end_s - steady_s, start_s), end_s)
            if is_steady(watts) and watts.mean() < busy_w and np.median(watts) < awake_w:
                return True
            if end_s >= last_s:
                return False
            if end_s > start_s + least_s + steady_s + _TELL_AFTER_S:
                self._context.set_phase("waiting to settle")
            end_s += min(max(steady_s / 4, _TICK_S), _LOOK_EVERY_S)

    def _look(self) -> None:
        self._next_look_s = time.monotonic() + _LOOK_EVERY_S
        trace = self._context.meter.trace()
        for profile in (self.profile, *self.others):
            profile.catch_up(trace)

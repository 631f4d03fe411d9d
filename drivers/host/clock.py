"""Mapping another computer's CLOCK_MONOTONIC to ours, from timed round trips."""

import bisect
from array import array

import numpy as np

from rig.capture.clock import MAX_DRIFT
from rig.models.run import HostClock

_REACH_NS = 60_000_000_000
_WANDER = 20e-6  # how far the drift may stray from its mean over that reach
_MOST_READINGS = 3_000_000  # more than the longest step has


class RemoteClock:
    """Maps a remote clock to ours. Half of a reading's round trip bounds its error."""

    def __init__(self) -> None:
        self._theirs_ns, self._offsets_ns, self._doubts_ns = (array("q") for _ in range(3))

    def note(self, asked_ns: int, theirs_ns: int, answered_ns: int) -> None:
        offset_ns = theirs_ns - (asked_ns + answered_ns) // 2
        values = theirs_ns, offset_ns, (answered_ns - asked_ns) // 2 + 1
        columns = self._theirs_ns, self._offsets_ns, self._doubts_ns
        for column, value in zip(columns, values, strict=True):
            column.append(value)
            if len(column) > _MOST_READINGS:
                del column[: _MOST_READINGS // 10]

    def ours(self, theirs_ns: int) -> tuple[int, float]:
        """Returns our time at one of the far computer's times, and its uncertainty in seconds."""
        offset_ns, doubt_ns, _ = self._at(theirs_ns)
        return theirs_ns - offset_ns, doubt_ns / 1e9

    def fit(self) -> HostClock:
        offset_ns, doubt_ns, drift = self._at(self._theirs_ns[-1])
        return HostClock(
            offset_s=offset_ns / 1e9,
            drift_ppm=None if drift is None else drift * 1e6,
            uncertainty_s=doubt_ns / 1e9,
        )

    def _at(self, theirs_ns: int) -> tuple[int, float, float | None]:
        first = max(bisect.bisect_left(self._theirs_ns, theirs_ns - _REACH_NS) - 1, 0)
        near = slice(first, bisect.bisect_right(self._theirs_ns, theirs_ns + _REACH_NS) + 1)
        base_ns = self._offsets_ns[first]
        ages_ns = theirs_ns - np.array(self._theirs_ns[near])
        offsets_ns = np.array(self._offsets_ns[near]) - base_ns
        doubts_ns = np.array(self._doubts_ns[near])
        third = max(len(ages_ns) // 3, 1)
        early = doubts_ns[:third].argmin()
        late = len(ages_ns) - third + doubts_ns[-third:].argmin()
        span_ns = max(ages_ns[early] - ages_ns[late], 1)
        drift = float((offsets_ns[late] - offsets_ns[early]) / span_ns)
        drift_doubt = (doubts_ns[early] + doubts_ns[late]) / span_ns + _WANDER
        known = drift_doubt < MAX_DRIFT and abs(drift) < 3 * MAX_DRIFT
        guesses_ns = offsets_ns + ages_ns * (drift if known else 0)
        errors_ns = doubts_ns + np.abs(ages_ns) * (drift_doubt if known else MAX_DRIFT)
        best = errors_ns.argmin()
        # Readings that cannot both be true show a clock that stopped, as in a suspend.
        conflict_ns = np.abs(guesses_ns - guesses_ns[best]) - errors_ns - errors_ns[best]
        beside = np.argsort(np.abs(ages_ns))[:4]
        doubt_ns = errors_ns[best] + max(conflict_ns[beside].max(), 0)
        return base_ns + round(guesses_ns[best]), float(doubt_ns), drift if known else None

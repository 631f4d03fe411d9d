"""The drive's behaviour: when each I/O completes, and what power that takes."""

import bisect
import heapq
import random
import time

import numpy as np
from numpy.typing import NDArray

from drivers.sim.options import Profile, SleepState
from drivers.sim.truth import TruthLog

_READS, _WRITES, _READING, _WRITING, _READ_SPIKES, _WRITE_SPIKES = range(6)


class SimulatedDrive:
    def __init__(self, profile: Profile, truth: TruthLog) -> None:
        self.profile = profile
        self.powered = True
        self.broken = False
        self._link_policy = "max_performance"
        self._truth = truth
        self._random = random.Random(0)
        self._sleep: SleepState | None = None
        self._quiet_since_s = self._awake_at_s = time.monotonic()
        self._channel_free_s = [0.0] * profile.channels
        # Power follows six counters. Their coming changes wait in a heap.
        self._counts = [0] * 6
        self._changes: list[tuple[float, int, int]] = []
        self._step_times_s: list[float] = []
        self._step_watts: list[float] = []
        self._step(self._quiet_since_s)

    @property
    def watts(self) -> float:
        return self._step_watts[-1]

    @property
    def asleep(self) -> bool:
        return self._sleep is not None and self._sleep is self.profile.sleep[-1]

    @property
    def link_policy(self) -> str:
        return self._link_policy

    def set_link_policy(self, policy: str) -> None:
        self._link_policy = policy
        self._truth.note("link_policy", time.monotonic(), policy=policy)
        self._restart_idle_timer()

    def set_powered(self, powered: bool) -> None:
        self.advance(time.monotonic())
        self.powered = powered
        self._restart_idle_timer()

    def submit(self, now_s: float, is_write: bool, size_bytes: int) -> float:
        """Queue an I/O on the first free channel. Returns when it completes."""
        profile = self.profile
        operation = profile.write if is_write else profile.read
        if self._sleep:
            self._awake_at_s = now_s + self._sleep.exit_s
            self._enter(None, now_s)
        start_s = max(now_s, self._awake_at_s, self._channel_free_s[0])
        service_s = operation.service_s + size_bytes / (operation.channel_mb_per_s * 1e6)
        end_s = start_s + service_s * self._random.uniform(0.9, 1.1)
        heapq.heapreplace(self._channel_free_s, end_s)
        self._quiet_since_s = max(self._quiet_since_s, end_s)
        self._hold(_WRITES if is_write else _READS, start_s, end_s)
        self._hold(_WRITING if is_write else _READING, start_s, end_s + profile.linger_s)
        if self._random.random() < operation.spike_chance:
            self._hold(
                _WRITE_SPIKES if is_write else _READ_SPIKES, start_s, start_s + profile.spike_s
            )
        return end_s

    def advance(self, now_s: float) -> None:
        self._apply_changes(now_s)
        allowed = [
            state
            for state in self.profile.sleep
            if self._link_policy in state.policies and now_s - self._quiet_since_s >= state.after_s
        ]
        if allowed and allowed[-1] is not self._sleep:
            self._enter(allowed[-1], now_s)

    def mean_watts(self, edges_s: NDArray[np.float64]) -> NDArray[np.float64]:
        """The mean power between each two edges, which all lie in the past."""
        times_s = np.array([*self._step_times_s, max(edges_s[-1], self._step_times_s[-1])])
        times_s[0] = min(edges_s[0], times_s[1])
        joules = np.concatenate([[0], np.cumsum(np.diff(times_s) * self._step_watts)])
        return np.asarray(np.diff(np.interp(edges_s, times_s, joules)) / np.diff(edges_s))

    def forget(self, before_s: float) -> None:
        old = max(bisect.bisect_right(self._step_times_s, before_s) - 1, 0)
        del self._step_times_s[:old], self._step_watts[:old]

    def _restart_idle_timer(self) -> None:
        now_s = time.monotonic()
        self._quiet_since_s = max(self._quiet_since_s, now_s)
        self._enter(None, now_s)

    def _enter(self, state: SleepState | None, now_s: float) -> None:
        self._apply_changes(now_s)
        self._sleep = state
        name = state.name if state else "awake" if self.powered else "off"
        self._truth.note("state", now_s, state=name)
        self._step(now_s)

    def _hold(self, counter: int, start_s: float, end_s: float) -> None:
        heapq.heappush(self._changes, (start_s, counter, 1))
        heapq.heappush(self._changes, (end_s, counter, -1))

    def _apply_changes(self, now_s: float) -> None:
        while self._changes and self._changes[0][0] <= now_s:
            at_s, counter, change = heapq.heappop(self._changes)
            self._counts[counter] += change
            self._step(at_s)

    def _step(self, at_s: float) -> None:
        read, write, counts = self.profile.read, self.profile.write, self._counts
        watts = self.powered * (
            (self._sleep.watts if self._sleep else self.profile.idle_w)
            + (write.active_w if counts[_WRITING] else read.active_w if counts[_READING] else 0)
            + counts[_READS] * read.channel_w
            + counts[_WRITES] * write.channel_w
            + (
                write.spike_w
                if counts[_WRITE_SPIKES]
                else read.spike_w * bool(counts[_READ_SPIKES])
            )
        )
        if not self._step_watts or watts != self.watts:
            self._step_times_s.append(at_s)
            self._step_watts.append(watts)
            self._truth.note("power", at_s, watts=watts)

"""The drive's behaviour: when each I/O completes, and what power that takes."""

import bisect
import heapq
import math
import mmap
import random
import time

import numpy as np
from numpy.typing import NDArray

from drivers.sim.flash import Flash
from drivers.sim.profile import LINES, Profile, SleepState
from drivers.sim.truth import TruthLog
from drivers.sim.write_buffer import WriteBuffer

_READS, _WRITES, _READING, _WRITING, _READ_SPIKES, _WRITE_SPIKES, _OTHER_MW = range(7)
_BACKGROUND_AFTER_S = 0.05
_COMMAND_S = 0.001
_THROTTLED_SPEED = 0.5
_BURST = 16  # small reads that may come together without a wait


class SimulatedDrive:
    def __init__(self, profile: Profile, truth: TruthLog, seed: int = 0) -> None:
        self.profile = profile
        self.data = mmap.mmap(-1, profile.capacity_bytes, mmap.MAP_PRIVATE)
        self.powered = True
        self.broken = self._is_dead = False
        self.power_ups = self.requests = self.written_bytes = self.throttlings = 0
        self.buffer = WriteBuffer(self.data, profile.power_loss, truth)
        self.power_state, self.limit_w = 0, 0.0
        self.held_timer_s: float | None = None  # names the sleep state that the host has set
        self.outages: list[tuple[float, bool]] = []  # when a dip takes its power, or returns it
        self.last_second_w, self._second_j = profile.idle_w, 0.0
        self.celsius = profile.heat.ambient_c + profile.heat.c_per_w * profile.idle_w
        self.throttled = False
        self.sleep: SleepState | None = None
        self._allowed: set[str] = set()
        self._truth = truth
        self._random = random.Random(seed)
        self._flash = Flash(profile, truth)
        self._small_read_free_s = 0.0
        now_s = time.monotonic()
        self.ready_at_s = self._awake_at_s = self._advanced_s = now_s
        self._quiet_since_s = self._io_until_s = self._housekept_s = self._second_s = now_s
        self._background_left_s = 0.0
        self._in_background = False
        self._channel_free_s = [0.0] * profile.channels
        # Power follows a few counters. Their coming changes wait in a heap.
        self._counts = [0] * 7
        self._changes: list[tuple[float, int, int]] = []
        self._step_times_s: list[float] = []
        self._step_watts: list[float] = []
        self._record_power(now_s)

    @property
    def watts(self) -> float:
        return self._step_watts[-1]

    @property
    def used_percent(self) -> int:
        endurance_bytes = self.profile.endurance_bytes
        return min(100 * self.written_bytes // endurance_bytes, 255) if endurance_bytes else 0

    @property
    def lines(self) -> int:
        """Has a bit set for each of LINES that is high."""
        return 1 << LINES.index(self.sleep.line) if self.sleep and self.sleep.line else 0

    def allow(self, savings: set[str]) -> None:
        """Sets the power savings that the host permits. Changing them wakes the drive."""
        self._allowed = savings
        self._wake(time.monotonic())

    def hold(self, timer_s: float | None) -> None:
        self.held_timer_s = timer_s
        self._wake(time.monotonic())

    def set_powered(self, powered: bool) -> None:
        self.advance(now_s := time.monotonic())
        if powered != self.powered:
            self._switch(powered, now_s, is_dip=False)

    def _switch(self, powered: bool, now_s: float, is_dip: bool) -> None:
        fault = self.profile.power_loss.fault
        if not powered:
            self._is_dead |= fault == "dies" and self.buffer.is_in_use
            self.buffer.lose_power(now_s)
        self.powered, self.power_state, self.limit_w, self.held_timer_s = powered, 0, 0, None
        self._wake(now_s)
        if powered:
            start = self.profile.start
            self.power_ups += 1
            self._housekept_s = now_s
            self.ready_at_s = self._awake_at_s = now_s + start.ready_s
            if self._is_dead or (fault == "hangs" and is_dip):
                self.ready_at_s = math.inf
            self.work(now_s, start.ready_s, start.watts)
            self._raise_counter(
                _OTHER_MW, now_s, now_s + start.inrush_s, round(start.inrush_w * 1000)
            )
            self._truth.note("ready", self._awake_at_s, on_s=now_s)

    def command(self, name: str) -> None:
        """Takes a command that is neither a read nor a write."""
        self.requests += 1
        self._truth.note("drive_command", now_s := time.monotonic(), command=name)
        self.work(now_s, _COMMAND_S, 0)

    def work(self, now_s: float, duration_s: float, extra_w: float) -> None:
        self._wake(now_s)
        self._quiet_since_s = max(self._quiet_since_s, now_s + duration_s)
        self._raise_counter(_OTHER_MW, now_s, now_s + duration_s, round(extra_w * 1000))

    def clear(self) -> None:
        self.data.madvise(mmap.MADV_DONTNEED)
        self._background_left_s = 0
        self._flash.clear()
        self.buffer.shut_down()

    def submit(self, now_s: float, is_write: bool, size_bytes: int) -> float:
        """Queues an I/O on the first free channel. Returns when it completes."""
        profile = self.profile
        operation = profile.write if is_write else profile.read
        self.held_timer_s = None
        if self.sleep:
            self._awake_at_s = now_s + self.sleep.exit_s
            self._enter(None, now_s)
        self._set_background(False, now_s)
        service_s = operation.service_s + size_bytes / (operation.channel_mb_per_s * 1e6)
        if (small := profile.small_reads) and not is_write and size_bytes == 1536:
            start_s = max(now_s, self._awake_at_s, self._small_read_free_s)
            gap_s = 1 / small.most_per_s / self._speed
            self._small_read_free_s = max(self._small_read_free_s, now_s - _BURST * gap_s) + gap_s
            end_s = start_s + small.service_s
        else:
            speed = self._speed * (self._flash.write(now_s, size_bytes) if is_write else 1)
            start_s = max(now_s, self._awake_at_s, self._channel_free_s[0])
            end_s = start_s + service_s * self._random.uniform(0.9, 1.1) / speed
            heapq.heapreplace(self._channel_free_s, end_s)
        self._io_until_s = max(self._io_until_s, end_s)
        self._quiet_since_s = max(self._quiet_since_s, end_s)
        self._raise_counter(_WRITES if is_write else _READS, start_s, end_s)
        self._raise_counter(_WRITING if is_write else _READING, start_s, end_s + profile.linger_s)
        if self._random.random() < operation.spike_chance:
            spikes = _WRITE_SPIKES if is_write else _READ_SPIKES
            self._raise_counter(spikes, start_s, start_s + profile.spike_s)
        self.requests += 1
        if is_write:
            self.written_bytes += size_bytes
        if is_write and (background := profile.background):
            owed_s = self._background_left_s + background.share * service_s
            self._background_left_s = min(owed_s, background.longest_s)
        return end_s

    def advance(self, now_s: float) -> None:
        while self.outages and self.outages[0][0] <= now_s:
            at_s, powered = self.outages.pop(0)
            self._switch(powered, max(at_s, self._step_times_s[-1]), is_dip=True)
        self._apply_changes(now_s)
        elapsed_s, self._advanced_s = now_s - self._advanced_s, now_s
        self._update_temperature(elapsed_s)
        self._meter_second(now_s, self._advanced_s - elapsed_s)
        if not self.powered:
            return
        if self._in_background:
            self._background_left_s -= elapsed_s
            self._quiet_since_s = max(self._quiet_since_s, now_s)
        is_free = now_s > self._io_until_s + _BACKGROUND_AFTER_S
        if is_free:
            self._flash.rest(elapsed_s)
        self._set_background(is_free and self._background_left_s > 0, now_s)
        chore = self.profile.housekeeping if self.held_timer_s is None else None
        if chore and now_s >= self._housekept_s + chore.every_s:
            self._housekept_s = now_s
            self._truth.note("housekeeping", now_s)
            self.work(now_s, chore.lasts_s, chore.watts)
        allowed = [state for state in self.profile.sleep if self._may_sleep(state, now_s)]
        if allowed and allowed[-1] is not self.sleep and not self._in_background:
            self._enter(allowed[-1], now_s)

    def mean_watts(self, edges_s: NDArray[np.float64]) -> NDArray[np.float64] | float:
        """Returns the mean power between each two edges, which must all lie in the past."""
        if self._step_times_s[-1] <= edges_s[0]:
            return self._step_watts[-1]
        times_s = np.array([*self._step_times_s, max(edges_s[-1], self._step_times_s[-1])])
        times_s[0] = min(edges_s[0], times_s[1])
        joules = np.concatenate([[0], np.cumsum(np.diff(times_s) * self._step_watts)])
        return np.asarray(np.diff(np.interp(edges_s, times_s, joules)) / np.diff(edges_s))

    def forget(self, before_s: float) -> None:
        old = max(bisect.bisect_right(self._step_times_s, before_s) - 1, 0)
        del self._step_times_s[:old], self._step_watts[:old]

    @property
    def _speed(self) -> float:
        profile = self.profile
        speed = profile.power_states[self.power_state].speed
        if self.limit_w:
            full_load_w = profile.write.active_w + profile.channels * profile.write.channel_w
            speed = min(speed, max(0.95 * (self.limit_w - profile.idle_w) / full_load_w, 0.01))
        return speed * _THROTTLED_SPEED if self.throttled else speed

    def _may_sleep(self, state: SleepState, now_s: float) -> bool:
        quiet_s = now_s - self._quiet_since_s
        if self.held_timer_s is None:
            return self._allowed.issuperset(state.needs) and quiet_s >= state.after_s
        is_held = state.after_s == self.held_timer_s and quiet_s >= 0
        return is_held and (self._allowed | {"apst"}).issuperset(state.needs)

    def _meter_second(self, now_s: float, since_s: float) -> None:
        if not self.profile.own_meter or now_s <= since_s:
            return
        self._second_j += np.sum(self.mean_watts(np.array([since_s, now_s]))) * (now_s - since_s)
        if now_s >= self._second_s + 1:
            self.last_second_w = self._second_j / (now_s - self._second_s)
            self._second_s, self._second_j = now_s, 0

    def _update_temperature(self, elapsed_s: float) -> None:
        heat = self.profile.heat
        towards_c = heat.ambient_c + heat.c_per_w * self.watts
        self.celsius += (towards_c - self.celsius) * -math.expm1(-elapsed_s / heat.time_s)
        throttled = self.celsius >= (heat.throttle_c - 2 if self.throttled else heat.throttle_c)
        if throttled and not self.throttled:
            self.throttlings += 1
        self.throttled = throttled

    def _set_background(self, working: bool, now_s: float) -> None:
        if working != self._in_background:
            self._apply_changes(now_s)
            self._in_background = working
            self._truth.note("background", now_s, working=working)
            self._enter(None, now_s)

    def _wake(self, now_s: float) -> None:
        self._quiet_since_s = max(self._quiet_since_s, now_s)
        self._enter(None, now_s)

    def _enter(self, state: SleepState | None, now_s: float) -> None:
        self._apply_changes(now_s)
        self.sleep = state
        name = state.name if state else "awake" if self.powered else "off"
        self._truth.note("state", now_s, state=name)
        self._record_power(now_s)

    def _raise_counter(self, counter: int, start_s: float, end_s: float, amount: int = 1) -> None:
        heapq.heappush(self._changes, (start_s, counter, amount))
        heapq.heappush(self._changes, (end_s, counter, -amount))

    def _apply_changes(self, now_s: float) -> None:
        while self._changes and self._changes[0][0] <= now_s:
            at_s, counter, change = heapq.heappop(self._changes)
            self._counts[counter] += change
            self._record_power(at_s)

    def _record_power(self, at_s: float) -> None:
        profile, counts = self.profile, self._counts
        read, write = profile.read, profile.write
        load_w = (
            (write.active_w if counts[_WRITING] else read.active_w if counts[_READING] else 0)
            + counts[_READS] * read.channel_w
            + counts[_WRITES] * write.channel_w
        )
        watts = (self.sleep.watts if self.sleep else profile.idle_w) + load_w * self._speed
        if counts[_WRITE_SPIKES]:
            watts += write.spike_w
        elif counts[_READ_SPIKES]:
            watts += read.spike_w
        if profile.background and self._in_background:
            watts += profile.background.watts * self._speed
        watts = watts + counts[_OTHER_MW] / 1000 if self.powered else 0.0
        if not self._step_watts or watts != self.watts:
            self._step_times_s.append(at_s)
            self._step_watts.append(watts)
            self._truth.note("power", at_s, watts=watts)

"""Sampling on an instrument's own clock, with late delivery, and the fault that strikes it."""

import random
import time
from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from drivers.sim.options import Options, parse_fault
from drivers.sim.outputs import MAX_READ, Outputs
from drivers.sim.reference import looped_rows
from drivers.sim.truth import TruthLog

Rows = NDArray[np.int64]

_SKIPPED_S, _BACKLOG_S = 0.2, 0.3


class Fault:
    """Holds the fault that the options ask for, and gives it out once, when it is due."""

    def __init__(self, options: Options) -> None:
        self._waiting = parse_fault(options.fault, options.meter) if options.fault else None

    def strike(self, elapsed_s: float) -> str | None:
        if not self._waiting or elapsed_s < self._waiting[1]:
            return None
        kind, self._waiting = self._waiting[0], None
        return kind


class Sampler:
    """A row is mV and µA for each rail in turn, and then a bit for each digital line."""

    def __init__(
        self,
        outputs: Outputs,
        rails: list[str],
        period_s: float,
        unsigned: bool,
        options: Options,
        truth: TruthLog,
    ) -> None:
        self.running = True
        self._outputs, self._rails, self._unsigned = outputs, rails, unsigned
        self.truth, self._is_reference = truth, options.reference_signal
        self._averaged = max(round(period_s / 4e-6, 6), 1.0)
        self._period_s = period_s * (1 + options.drift_ppm * 1e-6)
        self._start_s = time.monotonic() + options.start_delay_s
        self._jitter_s = options.jitter_s
        self._delay_s, self._skip_until_s = options.fixed_delay_s, 0.0
        self._random = random.Random(1)
        self._samples = self._microamps_sum = 0
        self._delayed: deque[tuple[float, int, Rows]] = deque()
        truth.note("stream_start", self._start_s, period_s=self._period_s, nominal_s=period_s)

    @property
    def sampled_until_s(self) -> float:
        return self._start_s + self._samples * self._period_s

    @property
    def drained(self) -> bool:
        return not (self.running or self._delayed)

    def tick(self, now_s: float, fault: Fault) -> str | None:
        """Returns a fault that strikes now, unless it is one of the sampling itself."""
        if self.running:
            self._sample(now_s)
        kind = fault.strike(now_s - self._start_s)
        if kind == "skip":
            self._skip_until_s = now_s + _SKIPPED_S
        elif kind == "backlog":
            self._delay_s = _BACKLOG_S
        elif kind == "drive-error":
            self._outputs.drive.broken = True
        else:
            return kind
        return None

    def due(self, everything: bool = False) -> Iterator[tuple[int, Rows]]:
        """Yields each block's first index and rows, once its delay is over."""
        while self._delayed and (everything or self._delayed[0][0] <= time.monotonic()):
            yield self._delayed.popleft()[1:]

    def stop(self) -> None:
        if self.running:
            self.running = False
            totals = {"samples": self._samples, "microamps_sum": self._microamps_sum}
            self.truth.note("stream_end", time.monotonic(), **totals)

    def _sample(self, now_s: float) -> None:
        count = min(int((now_s - self._start_s) / self._period_s) - self._samples, MAX_READ)
        if count <= 0:
            return
        if self._is_reference:
            rows = looped_rows(self._samples, count)
        else:
            edges_s = self._start_s + (self._samples + np.arange(count + 1)) * self._period_s
            rows = self._outputs.read(edges_s, self._rails, self._averaged)
        rows = np.maximum(rows, 0) if self._unsigned else rows
        self._microamps_sum += int(rows[:, 1::2].sum())
        rows = np.column_stack([rows, np.full(count, self._outputs.drive.lines)])
        if now_s >= self._skip_until_s:
            due_s = now_s + self._delay_s + self._random.uniform(0, self._jitter_s)
            self._delayed.append((due_s, self._samples, rows))
        self._samples += count

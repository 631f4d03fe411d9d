"""Short means of the power, gathered while a step runs, as thinning would lose them."""

import math
from array import array

import numpy as np

from rig.protocols import Floats
from rig.storage.trace.reader import Trace

_FINEST_S, _MOST_BINS = 0.001, 8_000_000
_READ_SAMPLES = 1 << 20


class PowerProfile:
    """Times are run time. A bin with no samples is NaN."""

    def __init__(self, trace: Trace, longest_s: float, finest_s: float = _FINEST_S) -> None:
        period_s = trace.manifest.period_s
        self._bin_samples = max(round(max(finest_s, longest_s / _MOST_BINS) / period_s), 1)
        self._first_index = trace.end_index
        self._watts = array("d")
        self.bin_s = self._bin_samples * period_s
        self.start_s = self._first_index * period_s

    @property
    def end_s(self) -> float:
        return self.start_s + len(self._watts) * self.bin_s

    def catch_up(self, trace: Trace) -> None:
        size = self._bin_samples
        while True:
            start = self._first_index + len(self._watts) * size
            count = min((trace.end_index - start) // size, max(_READ_SAMPLES // size, 1))
            if count <= 0:
                return
            rows = trace.gaps.row_at(start + size * np.arange(count + 1))
            sums = np.concatenate([[0], np.cumsum(trace.watts(int(rows[0]), int(rows[-1])))])
            samples = np.diff(rows)
            means = np.diff(sums[rows - rows[0]]) / np.where(samples, samples, np.nan)
            self._watts.frombytes(means.tobytes())

    def all_watts(self) -> Floats:
        return self._bins(0, len(self._watts))

    def cells(self, start_s: float, end_s: float) -> Floats:
        """Returns the whole bins between two times."""
        return self._bins(self._bin_at(start_s), self._bin_at(end_s - self.bin_s * (1 - 1e-6)))

    def between(self, start_s: float, end_s: float) -> Floats:
        """The same, without those in gaps."""
        watts = self.cells(start_s, end_s)
        return np.asarray(watts[~np.isnan(watts)])

    def energy_j(self, start_s: float, end_s: float, above_w: float) -> float:
        first = max(self._bin_at(start_s) - 1, 0)
        watts = np.nan_to_num(self._bins(first, self._bin_at(end_s)) - above_w)
        edges_s = self.start_s + (first + np.arange(len(watts) + 1)) * self.bin_s
        joules = np.concatenate([[0], np.cumsum(watts)]) * self.bin_s
        return float(np.diff(np.interp([start_s, end_s], edges_s, joules))[0])

    def first_rest_s(self, start_s: float, end_s: float, ceiling_w: float) -> float | None:
        """Returns the time from which the power first stays under `ceiling_w` for 10 ms."""
        first, length = self._bin_at(start_s), math.ceil(0.01 / self.bin_s)
        under = np.concatenate(
            [[0], np.cumsum(self._bins(first, self._bin_at(end_s)) <= ceiling_w)]
        )
        found = np.flatnonzero(under[length:] - under[:-length] == length)
        return self.start_s + (first + int(found[0])) * self.bin_s if len(found) else None

    def _bin_at(self, time_s: float) -> int:
        return max(math.ceil((time_s - self.start_s) / self.bin_s - 1e-9), 0)

    def _bins(self, first: int, stop: int) -> Floats:
        return np.array(self._watts[first:stop], np.float64)

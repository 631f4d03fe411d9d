"""From an engine's counts to I/O figures, the same way for every engine."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from rig.errors import WorkloadError
from rig.figures.io_errors import PERCENTILES, independent_ios
from rig.figures.scatter import share_interval
from rig.models.run import EngineInfo, IoFigures, IoSeries, Transfer

_MAX_SERIES_POINTS = 10_000


@dataclass
class Latencies:
    counts_by_ns: Counter[int] = field(default_factory=Counter)
    sum_ns: float = 0
    max_ns: int = 0

    def __iadd__(self, other: "Latencies") -> "Latencies":
        self.counts_by_ns.update(other.counts_by_ns)
        self.sum_ns += other.sum_ns
        self.max_ns = max(self.max_ns, other.max_ns)
        return self

    def share_over(self, limit_ns: float) -> float:
        slow = sum(count for value_ns, count in self.counts_by_ns.items() if value_ns >= limit_ns)
        return slow / max(self.counts_by_ns.total(), 1)

    def figures_us(self) -> dict[str, float]:
        if not self.counts_by_ns:
            return {}
        percentiles_us = dict(zip(PERCENTILES, self._at_us(*PERCENTILES.values()), strict=True))
        return {"mean": self._mean_ns / 1000, **percentiles_us, "max": self.max_ns / 1000}

    def ranges_us(self, iops: float) -> dict[str, tuple[float, ...]]:
        """Returns the 95% interval of the mean and of each percentile."""
        if not self.counts_by_ns:
            return {}
        mean_ns, ios = self._mean_ns, self.counts_by_ns.total()
        count = independent_ios(ios, iops, mean_ns / 1e9)
        squares = sum(n * (value_ns - mean_ns) ** 2 for value_ns, n in self.counts_by_ns.items())
        reach_ns = 1.96 * math.sqrt(squares / ios / count)
        return {"mean": ((mean_ns - reach_ns) / 1000, (mean_ns + reach_ns) / 1000)} | {
            name: self._at_us(*share_interval(share, count)) for name, share in PERCENTILES.items()
        }

    @property
    def _mean_ns(self) -> float:
        return self.sum_ns / self.counts_by_ns.total()

    def _at_us(self, *shares: float) -> tuple[float, ...]:
        values_ns, counts = zip(*sorted(self.counts_by_ns.items()), strict=True)
        running = np.cumsum(counts)
        ranks = np.searchsorted(running, np.round(running[-1] * np.array(shares), 6))
        return tuple(min(values_ns[rank], self.max_ns) / 1000 for rank in ranks)


@dataclass
class Direction:
    """Reads or writes inside the window."""

    ios_by_interval: list[float]
    latencies: Latencies
    mean_bytes: float

    @property
    def ios(self) -> int:
        return round(sum(self.ios_by_interval))


def series_points(duration_s: float) -> int:
    """Returns a series' length: ten points a second up to 30 s, else one, up to a limit."""
    return min(max(round(duration_s * (10 if duration_s <= 30 else 1)), 1), _MAX_SERIES_POINTS)


def io_figures(read: Direction, write: Direction, window_s: float, engine: EngineInfo) -> IoFigures:
    def transfer(*directions: Direction) -> Transfer | None:
        ios = sum(direction.ios for direction in directions)
        latencies = Latencies()
        for direction in directions:
            latencies += direction.latencies
        if not ios:
            return None
        return Transfer(
            ios=ios,
            iops=ios / window_s,
            mb_per_s=sum(it.ios * it.mean_bytes for it in directions) / window_s / 1e6,
            latency_us=latencies.figures_us(),
            latency_range_us=latencies.ranges_us(ios / window_s),
        )

    both = transfer(read, write)
    if both is None:
        raise WorkloadError("No I/O completed in the window. Check the drive; lengthen `duration`.")
    interval_s = window_s / len(read.ios_by_interval)
    series = IoSeries(
        interval_s=interval_s,
        read_iops=[round(ios / interval_s, 1) for ios in read.ios_by_interval],
        write_iops=[round(ios / interval_s, 1) for ios in write.ios_by_interval],
    )
    return IoFigures(
        **dict(both), read=transfer(read), write=transfer(write), series=series, engine=engine
    )

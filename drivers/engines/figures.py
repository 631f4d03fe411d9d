"""From an engine's counts to I/O figures, the same way for every engine."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from rig.errors import WorkloadError
from rig.models.run import EngineInfo, IoFigures, IoSeries, Transfer

_PERCENTILES = ("50", "99", "99.9", "99.99")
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
        values_ns, counts = zip(*sorted(self.counts_by_ns.items()), strict=True)
        running = np.cumsum(counts)
        figures_ns = {"mean": self.sum_ns / running[-1]}
        for name in _PERCENTILES:
            rank = np.searchsorted(running, running[-1] * float(name) / 100)
            figures_ns[f"p{name}"] = min(values_ns[rank], self.max_ns)
        figures_ns["max"] = self.max_ns
        return {name: float(value_ns) / 1000 for name, value_ns in figures_ns.items()}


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

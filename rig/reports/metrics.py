"""The quantities that reports compare."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    group: str  # what `metrics` in a report's file calls it
    title: str
    unit: str
    higher_is_better: bool
    uses_meter: bool = True

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})"


def _latency(title: str) -> Metric:
    return Metric("latency", title, "µs", False, uses_meter=False)


METRICS = {
    "iops": Metric("speed", "speed", "IOPS", True, uses_meter=False),
    "mb_per_s": Metric("speed", "data rate", "MB/s", True, uses_meter=False),
    "mean_w": Metric("power", "average power", "W", False),
    "kiops_per_w": Metric("efficiency", "work per watt", "kIOPS/W", True),
    "mb_per_s_per_w": Metric("efficiency", "data per watt", "MB/s/W", True),
    "peak_w": Metric("peak", "peak power", "W", False),
    "latency_mean": _latency("mean latency"),
    "latency_p99": _latency("p99 latency"),
    "latency_p99.9": _latency("p99.9 latency"),
    "latency_p99.99": _latency("p99.99 latency"),
    "latency_max": _latency("maximum latency"),
    "energy_j": Metric("energy", "energy", "J", False),
    "j_per_gb": Metric("energy", "energy per GB", "J/GB", False),
    "idle_mw": Metric("idle", "power", "mW", False),
    "wake_us": _latency("wake latency"),
    "score": Metric("speed", "score", "x", True, uses_meter=False),
    "score_per_w": Metric("efficiency", "score per watt", "x/W", True),
    "cache_gb": Metric("speed", "size", "GB", True, uses_meter=False),
    "ready_s": Metric("latency", "time until ready", "s", False),
}
GROUPS = list(dict.fromkeys(metric.group for metric in METRICS.values()))

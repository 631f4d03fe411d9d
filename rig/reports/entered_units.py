"""Working out an entered figure's test and metric from its unit and its title."""

import re

from rig.models.outcomes import EnteredFigure
from rig.reports.typed_titles import is_idle_title
from rig.units import fold_unit

_UNITS = {
    "IOPS": ("iops", 1), "kIOPS": ("iops", 1e3),
    "MB/s": ("throughput", 1), "GB/s": ("throughput", 1e3),
    "MiB/s": ("throughput", 2**20 / 1e6), "GiB/s": ("throughput", 2**30 / 1e6),
    "W": ("mean_power", 1), "mW": ("mean_power", 1e-3),
    "kIOPS/W": ("iops_per_watt", 1), "IOPS/W": ("iops_per_watt", 1e-3),
    "MB/s/W": ("throughput_per_watt", 1), "µs": ("latency_mean", 1e-6),
    "ms": ("latency_mean", 1e-3),
    "J": ("energy", 1), "kJ": ("energy", 1e3), "Wh": ("energy", 3600),
    "J/GB": ("energy_per_gb", 1),
    "x": ("act_score", 1), "x/W": ("act_score_per_watt", 1), "GB": ("cache_size", 1),
}  # fmt: skip
_SAID_BY_THE_UNIT = (
    r"\b(average|avg|mean|power(?!-up)|consumption|latency|speed|throughput|data rate|efficiency"
    r"|energy|score|iops|size|percentile|per watt)\b"
)
_PERCENTILE = r"\bp(9[\d.]*\d)\b|\b(9[\d.]*\d) ?(?:th\b|%(?! ?(?:read|comp|spare)))"


def standard_unit(text: str) -> str:
    """Returns our spelling of the unit, or raises ValueError."""
    if re.match(r"[MG]b(it|/|ps)", text):
        raise ValueError(f"the unit {text!r} may be bits or bytes. Give bytes, as MB/s")
    folded = re.sub(r"watts?", "w", fold_unit(text).replace(" per ", "/").replace(" ", ""))
    known = {fold_unit(unit): unit for unit in _UNITS} | {"mbps": "MB/s", "usec": "µs"}
    if folded not in known:
        raise ValueError(f"{text[:30]!r} is not a unit. Choose from: {', '.join(_UNITS)}")
    return known[folded]


def read_test(figure: EnteredFigure) -> tuple[str, str, float]:
    """Returns the test's title, the figure's key and its value, or raises ValueError."""
    (metric, factor), title = _UNITS[figure.unit], figure.test

    def take(pattern: str) -> re.Match[str] | None:
        nonlocal title
        found = re.search(pattern, title, re.IGNORECASE)
        title = re.sub(pattern, "", title, flags=re.IGNORECASE)
        return found

    if metric == "latency_mean" and (found := take(_PERCENTILE)):
        metric = f"latency_p{found[1] or found[2]}"
        if metric not in ("latency_p99", "latency_p99.9", "latency_p99.99"):
            raise ValueError(f"reports have no {found[0]} latency. Give p99, p99.9 or p99.99")
    elif metric == "latency_mean" and take(r"\bmax(imum)?\b"):
        metric = "latency_max"
    elif metric == "latency_mean" and take(r"\bwake(-?up)?\b"):
        metric = "wake_latency"
    elif metric == "mean_power" and take(r"\b(peak|max(imum)?) power\b|\bmax(imum)?\W*$"):
        metric = "peak_sample"
    elif metric == "mean_power" and is_idle_title(title):
        metric = "idle_power"
    take(_SAID_BY_THE_UNIT)
    title = " ".join(re.sub(r"\(\W*\)", "", title).split()).strip(" ,:;-")
    return title or figure.test, metric, figure.value * factor

"""From an entered figure's unit and words to a test and a metric."""

import re

from rig.models.outcomes import EnteredFigure
from rig.reports.titles import is_idle_title
from rig.units import fold_unit

_UNITS = {
    "IOPS": ("iops", 1), "kIOPS": ("iops", 1e3),
    "MB/s": ("mb_per_s", 1), "GB/s": ("mb_per_s", 1e3),
    "MiB/s": ("mb_per_s", 2**20 / 1e6), "GiB/s": ("mb_per_s", 2**30 / 1e6),
    "W": ("mean_w", 1), "mW": ("mean_w", 1e-3),
    "kIOPS/W": ("kiops_per_w", 1), "IOPS/W": ("kiops_per_w", 1e-3),
    "MB/s/W": ("mb_per_s_per_w", 1), "µs": ("latency_mean", 1), "ms": ("latency_mean", 1e3),
    "J": ("energy_j", 1), "kJ": ("energy_j", 1e3), "Wh": ("energy_j", 3600),
    "J/GB": ("j_per_gb", 1),
    "x": ("score", 1), "x/W": ("score_per_w", 1), "GB": ("cache_gb", 1),
}  # fmt: skip
_SAID_BY_THE_UNIT = (
    r"\b(average|avg|mean|power(?!-up)|consumption|latency|speed|throughput|data rate|efficiency"
    r"|energy|score|iops|size|percentile|per watt)\b"
)
_PERCENTILE = r"\bp(9[\d.]*\d)\b|\b(9[\d.]*\d) ?(?:th\b|%(?! ?(?:read|comp|spare)))"


def standard_unit(text: str) -> str:
    """Raises ValueError."""
    if re.match(r"[MG]b(it|/|ps)", text):
        raise ValueError(f"the unit {text!r} may be bits or bytes. Give bytes, as MB/s")
    folded = re.sub(r"watts?", "w", fold_unit(text).replace(" per ", "/").replace(" ", ""))
    known = {fold_unit(unit): unit for unit in _UNITS} | {"mbps": "MB/s", "usec": "µs"}
    if folded not in known:
        raise ValueError(f"{text[:30]!r} is not a unit. Choose from: {', '.join(_UNITS)}")
    return known[folded]


def read_test(figure: EnteredFigure) -> tuple[str, str, float]:
    """The test's title, the metric, and the value in that metric's unit. Raises ValueError."""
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
        metric = "wake_us"
    elif metric == "mean_w" and take(r"\b(peak|max(imum)?) power\b|\bmax(imum)?\W*$"):
        metric = "peak_w"
    elif metric == "mean_w" and is_idle_title(title):
        metric, factor = "idle_mw", factor * 1e3
    take(_SAID_BY_THE_UNIT)
    title = " ".join(re.sub(r"\(\W*\)", "", title).split()).strip(" ,:;-")
    return title or figure.test, metric, figure.value * factor

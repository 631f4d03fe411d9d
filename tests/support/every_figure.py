"""A stored run with figures of every sort: plain, with an error, only a bound, and withheld."""

from rig.models.drive import PowerUpFigures
from rig.models.error_sources import ErrorSources
from tests.support import reviews
from tests.support.figures import rated, segment
from tests.support.stored import stored

# Worked out from the numbers below. A dash is a withheld figure.
EXPECTED = {
    "4k random read QD1": {
        "mean_power": "4.250 ± 0.085 W",
        "peak_1s": "-",
        "iops": "2,000 ± 1+? IOPS",
        "latency_mean": "500.0 ± ? µs",
        "latency_max": "-",
        "iops_per_watt": "0.47 ± 0.01+? kIOPS/W",
        "energy_per_gb": "520 ± 20+? J/GB",
    },
    "4k random read QD2": {"iops": "3,000 ± 1+? IOPS", "iops_per_watt": "-", "energy_per_gb": "-"},
    "slumber": {"mean_power": "45.12 ± 0.13 mW", "wake_latency": "8.0 ± 1.0 ms"},
    "DevSleep": {"mean_power": "< 2.2 mW", "energy": "< 2.2 mJ", "wake_latency": "< 300 µs"},
    "partial": dict.fromkeys(["mean_power", "peak_sample", "peak_100us", "energy"], "-"),
    "power-up": {"ready_time": "270 ± 110 ms", "peak_sample": "9.000 ± ? W"},
    "clipped": {"mean_power": "-", "iops": "1,000 ± 1+? IOPS", "iops_per_watt": "-"},
}


def run_with_every_figure(store):
    cached = reviews.load(3000, 5, queue_depth=2)
    cached.io.cached = True
    cached.add_finding("page_cache", "It used the cache.")
    clipped = segment(name="clipped", test={"kind": "fio", "title": "clipped"})
    clipped.power.mean_w, clipped.power.overloaded = None, ["5V current"]
    start = segment(name="power-up", kind="window", io=None, efficiency=None)
    start.test = start.test.changed(kind="power-up", title="power-up")
    start.power_up = PowerUpFigures(
        inrush_w=9, inrush_a={}, ready_s=0.266, ready_uncertainty_s=0.101, energy_j=4
    )
    segments = [
        rated(reviews.load(2000, 4.25), gain=0.02),
        cached,
        _asleep("slumber", 0.04512, 0.000121, (0.008, 0.001)),
        _asleep("devsleep", 0.0009, 0.00121, (0.0001, 0.0002)),
        reviews.idle("partial", None),
        start,
        clipped,
    ]
    for each, name in zip(segments, EXPECTED, strict=True):
        each.name, each.power.errors = name, each.power.errors or ErrorSources()
    return stored(store, name="every figure", segments=segments)


def _asleep(condition, mean_w, bound_w, wake_s):
    asleep = rated(reviews.idle(condition, mean_w), offset_w=bound_w)
    asleep.idle.wake = reviews.woken(*wake_s, count=9).idle.wake
    return asleep

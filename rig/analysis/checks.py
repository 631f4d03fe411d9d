"""Reasons not to trust a segment's figures. Each check yields warnings."""

import statistics
from collections.abc import Iterator

from rig.analysis.power import power_figures
from rig.models.bench import NOMINAL_VOLTS, BenchConfig
from rig.models.run import Segment
from rig.models.sequence import Workload
from rig.trace.reader import Trace

_DROOP = 0.03  # under load, a rail reads lower than it is set
_IDLE_RAIL_W = 0.05
_UNSETTLED_SHARE, _UNSETTLED_W = 0.1, 0.002


def check_rails(segment: Segment, bench: BenchConfig) -> Iterator[str]:
    for name, rail in segment.power.rails.items():
        if rail.used and rail.mean_v is not None and name in NOMINAL_VOLTS:
            low_v, high_v = bench.range_v(name)
            if not low_v * (1 - _DROOP) <= rail.mean_v <= high_v * (1 + _DROOP):
                yield (
                    f"The {name} rail averaged {rail.mean_v:.2f} V, outside {low_v:g} to "
                    f"{high_v:g} V. Check that the outputs were on."
                )
        if not rail.used and (rail.mean_w or 0) > _IDLE_RAIL_W:
            yield (
                f"The {name} rail drew {rail.mean_w:.3f} W, which is left out of the total. "
                "If the drive uses it, add it to `rails` in the bench file."
            )


def check_workload(segment: Segment, workload: Workload) -> Iterator[str]:
    io = segment.io
    assert io
    series = [
        read + write for read, write in zip(io.series.read_iops, io.series.write_iops, strict=True)
    ]
    working = [iops for iops in series if iops > 0]
    usual_iops = statistics.median(working) if working else 0
    stalled = sum(iops < usual_iops / 20 for iops in series)
    if stalled and usual_iops * io.series.interval_s >= 10:
        yield (
            f"I/O all but stopped for {stalled * io.series.interval_s:.1f} s of the window, which "
            "the means include. See io.series."
        )
    if workload.rate_iops and io.iops < 0.95 * workload.rate_iops:
        yield f"It reached {io.iops:,.0f} IOPS, short of the {workload.rate_iops:,.0f} asked for."
    under_way = workload.threads * workload.queue_depth
    if under_way > 1 and not workload.rate and under_way > 0.01 * io.ios:
        yield (
            f"{under_way} I/Os were under way at each edge, against {io.ios} counted, so IOPS can "
            "be off by that share. Measure for longer."
        )


def check_idle(segment: Segment, trace: Trace, earlier: list[Segment]) -> Iterator[str]:
    start, stop = trace.index_at(segment.start_s), trace.index_at(segment.end_s)
    middle = (start + stop) // 2
    if start < middle:
        first_w = power_figures(trace, start, middle).mean_w or 0
        second_w = power_figures(trace, middle, stop).mean_w or 0
        if abs(first_w - second_w) > max(_UNSETTLED_SHARE * max(first_w, second_w), _UNSETTLED_W):
            yield (
                f"Power had not settled: {first_w:.3f} W in the first half and {second_w:.3f} W "
                "in the second. Lengthen `settle`."
            )
    awake_w = [other.power.mean_w or 0 for other in earlier if other.test_key == "idle/active"]
    slumber_w = segment.power.mean_w if segment.test_key == "idle/slumber" else None
    if awake_w and slumber_w and slumber_w > 0.9 * awake_w[-1]:
        yield (
            "Slumber was not reached: power is no lower than in active idle. The link took "
            "the policy, but the drive or the chipset does not act on it."
        )

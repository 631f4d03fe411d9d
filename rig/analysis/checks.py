"""Reasons not to trust a segment's figures. Each check yields findings."""

import statistics
from collections.abc import Iterator

from rig.analysis.band_use import NEAR_FLOOR_A
from rig.models.actions import Workload
from rig.models.bench import BenchConfig
from rig.models.finding import Finding
from rig.models.run import Channel, Segment

_DROOP = 0.03  # under load, a rail reads lower than it is set
_IDLE_RAIL_W = 0.05
_NEGLIGIBLE_W = 0.0001


def check_rails(segment: Segment, bench: BenchConfig) -> Iterator[Finding]:
    for name, rail in segment.power.rails.items():
        if rail.used and rail.mean_v is not None and (allowed_v := bench.range_v(name)):
            low_v, high_v = allowed_v
            if segment.power_loss:  # the rail was meant to fall
                low_v = -1
            if not low_v * (1 - _DROOP) <= rail.mean_v <= high_v * (1 + _DROOP):
                fix = (
                    "That can destroy the drive: switch off, and check its setpoint and wiring"
                    if rail.mean_v > high_v
                    else "Check that the outputs were on, and not in a current limit"
                )
                yield Finding(
                    "rail_voltage",
                    f"The {name} rail averaged {rail.mean_v:.2f} V, outside {low_v:g} to "
                    f"{high_v:g} V. {fix}.",
                )
        if not rail.used and (rail.mean_w or 0) > _IDLE_RAIL_W:
            yield Finding(
                "rail_left_out",
                f"The {name} rail drew {rail.mean_w:.3f} W, which is left out of the total. "
                "If the drive uses it, add it to `rails` in the bench file.",
            )


def check_floor(segment: Segment, channels: list[Channel]) -> Iterator[Finding]:
    """Noise around a small current is cut off at zero, and what is left adds up."""
    for channel in channels:
        rail = segment.power.rails.get(channel.rail or "")
        if not (channel.clips_at_zero and channel.type == "current" and rail and rail.used):
            continue
        if rail.min_a is None or rail.mean_a is None:
            continue
        raw_mean_a = rail.mean_a - channel.offset
        at_floor = rail.min_a <= channel.offset + channel.scale / 2 and raw_mean_a < NEAR_FLOOR_A
        doubt_w = raw_mean_a * (rail.mean_v or 0)
        if at_floor and doubt_w > max(0.01 * (segment.power.mean_w or 0), _NEGLIGIBLE_W):
            yield Finding(
                "current_floor",
                f"The {channel.rail} current touches the meter's floor of zero, so that rail "
                f"may read up to {doubt_w * 1e3:.1f} mW high. If the drive does not use it, "
                "leave it out of `rails`; if it does, raise `averaging` to lower the noise.",
            )


def find_shortfalls(segment: Segment, workload: Workload) -> Iterator[Finding]:
    """Reports stalls and missed rates. The drive causes them, so the figures still hold."""
    io = segment.io
    assert io
    series = [
        read + write for read, write in zip(io.series.read_iops, io.series.write_iops, strict=True)
    ]
    working = [iops for iops in series if iops > 0]
    usual_iops = statistics.median(working) if working else 0
    stalled_s = sum(iops < usual_iops / 20 for iops in series) * io.series.interval_s
    longest_s = io.latency_us["max"] / 1e6
    # fio's log can spread a stall over the wait for its next row. One slow I/O still shows it.
    if workload.total_depth == 1 and longest_s > 3 * io.series.interval_s:
        stalled_s = max(stalled_s, longest_s)
    # Threads under a rate cap fire together, and may be due less often than once an interval.
    fewest_ios = max(10, 2 * workload.threads) if workload.rate else 10
    usual_iops = min(usual_iops, workload.rate_iops or usual_iops)
    if stalled_s and usual_iops * io.series.interval_s >= fewest_ios:
        yield Finding(
            "stall",
            f"I/O all but stopped for {stalled_s:.1f} s of the window, which "
            "the means include. See io.series.",
        )
    window_s = segment.end_s - segment.start_s
    if workload.rate_iops and io.ios + workload.threads < 0.95 * workload.rate_iops * window_s:
        reached, asked = (
            f"{iops:,.0f} IOPS ({iops * workload.block_bytes / 1e6:,.4g} MB/s)"
            for iops in (io.iops, workload.rate_iops)
        )
        yield Finding(
            "rate_short",
            f"It reached {reached}, short of the {asked} asked for.",
        )


def check_workload(segment: Segment, workload: Workload) -> Iterator[Finding]:
    io, under_way = segment.io, workload.total_depth
    assert io
    if under_way > max(1, 0.01 * io.ios) and not (workload.rate or workload.is_one_pass):
        yield Finding(
            "few_ios",
            f"{under_way} I/Os were under way at each edge, against {io.ios} counted, so IOPS "
            "can be off by that share. Measure for longer.",
        )

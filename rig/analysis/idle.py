"""An idle segment's figures, and the reasons to doubt them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rig.analysis.error_sources import copy_error_bar
from rig.analysis.levels import find_levels, in_intervals, noise_w, rest_ceiling_w, wakeup_starts
from rig.analysis.periodic import find_periodic
from rig.analysis.profile import PowerProfile
from rig.analysis.verdict import judge
from rig.analysis.wake import Wake, wake_figures
from rig.figures.scatter import mean_scatter, median_scatter
from rig.models.actions import Idle
from rig.models.drive import IdleCondition
from rig.models.finding import Finding
from rig.models.idle import IdleFigures
from rig.models.run import Segment
from rig.protocols import Floats

_UNEVEN_SHARE, _UNEVEN_W = 0.1, 0.002
_COMMON_OFFSET_A, _TOLERATED_OFFSET_SHARE = 0.001, 0.2
_COARSEST_WAKEUP_BIN_S = 0.05


@dataclass(frozen=True)
class IdleObservations:
    idle: Idle
    allows_devsleep: bool
    profile: PowerProfile
    watts: Floats  # the window's bins
    settled: bool
    waited_s: float
    fall_asleep_s: float | None  # from the change of settings
    references_w: dict[IdleCondition, float]
    foreign_commands: int | None
    wakes: list[Wake]
    wake_gap_s: float
    awake_latencies_s: list[float]


def add_idle_figures(segment: Segment, seen: IdleObservations) -> None:
    """A state that was not reached gets another name and test id, so nothing lists it as one."""
    power, watts, bin_s = segment.power, seen.watts, seen.profile.bin_s
    found = judge(
        seen.idle.condition,
        seen.allows_devsleep,
        watts,
        seen.references_w,
        power.lines,
        bool(seen.foreign_commands),
    )
    mean_w = None if found.verdict == "not reached" else power.mean_w
    slept, levels = found.verdict in ("reached", "ambiguous"), find_levels(watts)
    if mean_w is not None:
        cells_w = seen.profile.cells(segment.start_s, segment.end_s)
        segment.periodic = find_periodic(cells_w, bin_s)
    rises_per_min = wakeup_starts(watts) * (60 / bin_s)
    wakeups_per_min = float(rises_per_min.mean())
    segment.idle = figures = IdleFigures(
        condition=seen.idle.condition,
        verdict=found.verdict,
        label=found.label,
        mean_w=mean_w,
        bound_w=None,
        bound_from=None,
        text="out of range" if power.overloaded else "not reached",
        floor_w=levels[0].watts if levels and mean_w is not None else None,
        levels=levels,
        resolution_s=bin_s,
        wakeups_per_min=wakeups_per_min if bin_s <= _COARSEST_WAKEUP_BIN_S else None,
        wakeups_scatter_per_min=mean_scatter(in_intervals(rises_per_min)),
        fall_asleep_s=seen.fall_asleep_s if slept else None,
        settled=seen.settled,
        waited_s=seen.waited_s,
        references_w=seen.references_w,
        evidence=found.evidence,
        foreign_commands=seen.foreign_commands,
    )
    copy_error_bar(segment)
    if slept and seen.awake_latencies_s:
        levels_w = float(np.median(watts)), rest_ceiling_w(watts)
        if woken := wake_figures(
            seen.profile, seen.wakes, seen.awake_latencies_s, seen.wake_gap_s, *levels_w
        ):
            figures.wake, falls_s = woken
            if falls_s:
                figures.fall_asleep_s = float(np.median(falls_s))
                figures.fall_asleep_scatter_s = median_scatter(falls_s)
    if found.verdict in ("not reached", "ambiguous"):
        doubt = found.label if found.verdict == "ambiguous" else "not reached"
        segment.name = f"{segment.name} ({doubt})"
        segment.test = segment.test.changed(part=found.verdict.replace(" ", "-"))
    segment.add_findings(filter(None, [found.finding, *_idle_findings(segment, figures, seen)]))


def _idle_findings(
    segment: Segment, figures: IdleFigures, seen: IdleObservations
) -> Iterator[Finding]:
    if figures.foreign_commands:
        yield Finding(
            "foreign_commands",
            f"Something else sent the drive {figures.foreign_commands} commands in the window. "
            "Stop smartd, udisks and anything that reads its temperature.",
        )
    if figures.mean_w is None:
        return
    if unsettled := _unsettled(seen):
        yield unsettled
    wake = figures.wake
    if seen.idle.wakes and wake is None:
        yield Finding(
            "wake_reads",
            "Too few reads found the drive asleep, so it has no wake figures. Raise `wakes`.",
        )
    if wake and wake.latency_s is None:
        yield Finding(
            "wake_reads",
            "Reads were slower awake than asleep, so it has no wake latency. Quieten the host.",
        )
    elif wake and (wake.latency_s or 0) / 4 < wake.latency_uncertainty_s < (wake.latency_s or 0):
        yield Finding(
            "wake_reads", "Its wake latency is uncertain by over a quarter. Raise `wakes`."
        )
    volts = sum(abs(rail.mean_v or 0) for rail in segment.power.rails.values() if rail.used)
    offset_w = volts * _COMMON_OFFSET_A
    if figures.bound_w is None and offset_w > _TOLERATED_OFFSET_SHARE * figures.mean_w:
        yield Finding(
            "no_zero",
            f"The meter has no zero, and an offset of 1 mA would be {offset_w * 1e3:.2g} mW "
            "here. Run `rig zero`.",
        )


def _unsettled(seen: IdleObservations) -> Finding | None:
    if not seen.settled and seen.idle.settle_limit_s:
        return Finding(
            "unsettled",
            f"Power had not settled after {seen.waited_s:.1f} s: it was still changing, or above "
            "its earlier idle level, as in work left over from writes. Lengthen `settle_limit`.",
        )
    if len(seen.watts) < 2:
        return None
    halves = np.array_split(seen.watts, 2)
    slack_w = _UNEVEN_W + 4 * noise_w(seen.watts) / len(halves[1]) ** 0.5
    unsettled = "unsettled", "Power had not settled", "settle"
    few_wakeups = "few_wakeups", "The mean rests on a few wake-ups", "duration"
    by_mean = few_wakeups if wakeup_starts(seen.watts).any() else unsettled
    for average, (code, problem, fix) in ((np.median, unsettled), (np.mean, by_mean)):
        first_w, second_w = (float(average(half)) for half in halves)
        if abs(first_w - second_w) > max(_UNEVEN_SHARE * max(first_w, second_w), slack_w):
            return Finding(
                code,
                f"{problem}: {first_w * 1e3:.4g} mW in the first half and {second_w * 1e3:.4g} mW "
                f"in the second. Lengthen `{fix}`.",
            )
    return None

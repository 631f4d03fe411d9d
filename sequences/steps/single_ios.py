"""The `single_ios` step."""

import dataclasses
from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from rig.analysis.levels import rest_ceiling_w
from rig.analysis.profile import PowerProfile
from rig.analysis.single_ios import add_single_ios
from rig.analysis.verdict import LOWER
from rig.analysis.wake import Wake
from rig.errors import BadInput
from rig.figures.figure import Measurement
from rig.kinds.step import PlanState, StepContext, StepKind
from rig.language.naming import CAP_KEYS
from rig.models.actions import OverSpan
from rig.models.drive import CONDITION_TITLES
from rig.models.fields import BlockBytes, Count, Seconds
from rig.models.run import Segment
from rig.models.test_id import TestId
from rig.units import format_block_size
from sequences.bench.drive_setup import applied, idle_policy, wanted_cap
from sequences.steps.idle import usual_fall_s
from sequences.steps.idle_watch import IdleWatch

_FINEST_S, _WAKING_S, _SETTLE_LIMIT_S = 20e-6, 0.05, 60
_SHORTEST_GAP_S, _GAP_PER_FALL, _LONGEST_FALL_S = 0.1, 1.4, 10


class SingleIos(OverSpan):
    """Lone I/Os at random places, with a rest after each."""

    operation: Literal["read", "write"] = Field("read", description="A write is not flushed.")
    block_bytes: BlockBytes = Field(
        4096,
        alias="block_size",
        le=16 * 1024**2,
        description="The size of each I/O, in bytes or like `4k`.",
    )
    count: Count = Field(50, ge=3, le=10_000, description="How many are averaged.")
    gap_s: Seconds | None = Field(
        None,
        alias="gap",
        ge=0.01,
        le=600,
        description="The rest after each. By default, enough to fall asleep again.",
    )

    @property
    def writes(self) -> bool:
        return self.operation == "write"

    @property
    def measures(self) -> set[Measurement]:
        return {"power", "single_ios"}

    @property
    def planned_s(self) -> float:
        is_awake = self.condition == "active"
        return 1 + (self.count + 1) * (self.gap_s or (_SHORTEST_GAP_S if is_awake else 0.6))

    @property
    def test_id(self) -> TestId:
        title = f"one {format_block_size(self.block_bytes)} {self.operation}"
        title += f" from {CONDITION_TITLES[self.condition]}" if self.condition else ""
        settings = [self.operation, f"bs{self.block_bytes}", self.condition or "as-is"]
        return TestId(kind="single-ios", settings=[*settings, *self._span_settings], title=title)


def plan(ios: SingleIos, state: PlanState) -> None:
    target = state.target(ios.writes)
    if ios.block_bytes % target.sector_bytes:
        raise BadInput(
            f"the drive's sectors are {target.sector_bytes} bytes. Use a multiple.", "block_size"
        )
    if not ios.block_bytes <= ios.used_bytes(target.capacity_bytes) <= target.capacity_bytes:
        raise BadInput("it must hold one block, and fit the target. Change it.", "span")
    fall_s = usual_fall_s(ios.condition, state.identity)
    gap_s = ios.gap_s or _GAP_PER_FALL * fall_s + _SHORTEST_GAP_S
    state.planned.planned_s = 1 + fall_s + (ios.count + 1) * gap_s


def run(ios: SingleIos, context: StepContext) -> Iterator[Segment]:
    control, cap = context.control, wanted_cap(context.identity, ios)
    watch, awake_w = IdleWatch(context, ios.planned_s + _SETTLE_LIMIT_S), None
    if idle_policy(control, ios.condition).lighter:
        with applied(control, "active", cap):
            awake_w = watch.reading_w(_WAKING_S)
    with context.claimed() as target, applied(control, ios.condition, cap) as settings:
        set_s = watch.now_s()
        is_settled = watch.settle(
            least_s=settings.timer_s + _WAKING_S,
            limit_s=_SETTLE_LIMIT_S,
            steady_s=3 * watch.reading_s,
            busy_w=np.inf,
            awake_w=np.inf,
        )
        context.set_phase(None)
        gap_s = ios.gap_s or _gap_s(watch, set_s, settings.timer_s)
        profile = PowerProfile(context.meter.trace(), (ios.count + 2) * 2 * gap_s, _FINEST_S)
        watch.others.append(profile)
        context.meter.expect_edge(0)
        span = dataclasses.replace(target, capacity_bytes=ios.used_bytes(target.capacity_bytes))
        done = context.engines.prober.timed_ios(
            span, ios.count, gap_s, ios.block_bytes, watch.checkpoint, ios.writes
        )
        end_ns = done[-1].issued_ns + round((done[-1].latency_s + 0.9 * gap_s) * 1e9)
        segment = context.measure((done[0].issued_ns - round(0.1 * gap_s * 1e9), end_ns))
        watch.wait_until(segment.end_s)
    segment.settings = settings.values
    clock = context.meter.clock(context.meter.trace())
    located = ((it, *clock.locate(it.issued_ns)) for it in done)
    timed = [Wake(at_s, it.latency_s, doubt_s + it.clock_doubt_s) for it, at_s, doubt_s in located]
    add_single_ios(segment, profile, timed, gap_s)
    if not is_settled:
        segment.add_finding("unsettled", "The power had not settled before the first I/O.")
    if awake_w and segment.single_ios and segment.single_ios.floor_w > LOWER * awake_w:
        segment.single_ios = None
        segment.add_finding("not_reached", "Not reached: the drive did not sleep between the I/Os.")
    yield segment


def _gap_s(watch: IdleWatch, set_s: float, timer_s: float) -> float:
    """Allows for the time that the drive took to come to rest, when its power saving was set."""
    end_s = watch.profile.end_s
    resting_w = watch.watts(end_s - 2 * watch.reading_s, end_s)
    asleep_s = watch.profile.first_rest_s(set_s, end_s, rest_ceiling_w(resting_w)) or set_s
    fall_s = min(max(asleep_s - set_s, timer_s), timer_s + _LONGEST_FALL_S)
    return _GAP_PER_FALL * fall_s + _SHORTEST_GAP_S


KIND = StepKind(
    SingleIos,
    run,
    plan=plan,
    title_keys={*CAP_KEYS, "condition", "operation", "block_size"},
    applies_settings=True,
)

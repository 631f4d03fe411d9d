"""The `sleep_states` step: each of an NVMe drive's sleep states, held by its number."""

import contextlib
import math
import time
from collections.abc import Iterator

import numpy as np
from pydantic import Field

from rig.analysis.idle import IdleObservations, add_idle_figures
from rig.analysis.levels import rest_ceiling_w
from rig.analysis.verdict import LOWER
from rig.analysis.wake import Wake, wake_figures
from rig.errors import Unsupported
from rig.figures.figure import Measurement
from rig.kinds.step import PlanState, StepContext, StepKind
from rig.models.actions import Idle, OnTarget
from rig.models.drive import DriveIdentity, IdleCondition, NvmePowerState, PowerCap
from rig.models.fields import MAX_DURATION_S, Count, Seconds
from rig.models.idle import WakeFigures
from rig.models.run import Segment
from rig.models.test_id import TestId
from rig.protocols import DriveControl
from sequences.bench.drive_setup import applied, nvme_features, whole_drive
from sequences.steps.idle import timed_wakes
from sequences.steps.idle_watch import IdleWatch

_LINK_CONDITIONS: list[IdleCondition] = ["apst-l1.2", "apst-l1", "active"]
_LEAST_REST_S, _STEADY_S, _MARGIN_S = 0.1, 0.5, 0.1
_READ_OVERHEAD_S, _STATE_OVERHEAD_S = 0.25, 3


class SleepStates(OnTarget):
    """Holds the drive in each of its sleep states in turn."""

    duration_s: Seconds = Field(
        30, alias="duration", ge=0.1, le=MAX_DURATION_S, description="The measured time in each."
    )
    settle_limit_s: Seconds = Field(
        300,
        alias="settle_limit",
        ge=0,
        le=MAX_DURATION_S,
        description="The longest wait for the power to settle.",
    )
    wakes: Count = Field(15, ge=3, le=1000, description="How many exits to time from each.")

    @property
    def measures(self) -> set[Measurement]:
        return {"power", "idle"}

    @property
    def test_id(self) -> TestId:
        return TestId(kind="sleep-state", title="held asleep")


def _sleep_states(drive: DriveIdentity | None) -> list[NvmePowerState]:
    if states := [it for it in nvme_features(drive).power_states if not it.operational]:
        return states
    raise Unsupported("The drive has no sleep state.")


def _rest_s(state: NvmePowerState) -> float:
    return _LEAST_REST_S + (state.entry_s or 0)


def plan(step: SleepStates, state: PlanState) -> None:
    state.target(writes=False)
    state.planned.planned_s = sum(
        step.duration_s + _STATE_OVERHEAD_S + 2 * step.wakes * (2 * _rest_s(it) + _READ_OVERHEAD_S)
        for it in _sleep_states(state.identity)
    )


def run(step: SleepStates, context: StepContext) -> Iterator[Segment]:
    for state in _sleep_states(context.identity):
        context.set_phase(f"PS{state.number}")
        segment = _measure(step, state, context)
        segment.name = f"{segment.name}, PS{state.number}"
        yield segment


@contextlib.contextmanager
def _with_deepest_link(
    control: DriveControl, held: PowerCap
) -> Iterator[tuple[IdleCondition, dict[str, str]]]:
    with contextlib.ExitStack() as stack:
        for condition in [*_LINK_CONDITIONS, None]:
            with contextlib.suppress(Unsupported):
                settings = stack.enter_context(applied(control, condition, held))
                break
        yield condition or "active", settings.values


def _measure(step: SleepStates, state: NvmePowerState, context: StepContext) -> Segment:
    """The power is read with the link asleep too, and the exit timed with the link awake."""
    control, held = whole_drive(context.control), PowerCap(state=state.number, max_w=state.max_w)
    watch, rest_s = IdleWatch(context, step.duration_s + step.settle_limit_s), _rest_s(state)
    with _with_deepest_link(control, held) as (link, settings):
        set_s = watch.now_s()
        is_settled = watch.settle(rest_s, step.settle_limit_s, _STEADY_S, math.inf, math.inf)
        commands = control.commands_seen()
        context.meter.expect_edge(0)
        start_ns = time.monotonic_ns()
        watch.wait(step.duration_s + _MARGIN_S)
        commands_after = control.commands_seen()
        segment = context.measure((start_ns, start_ns + round(step.duration_s * 1e9)))
        watch.wait_until(segment.end_s)
    watts = watch.watts(segment.start_s, segment.end_s)
    references_w: dict[IdleCondition, float] = {}
    if link == "apst-l1.2":
        with applied(control, "apst-l1", held):
            references_w["apst-l1"] = watch.reading_w(rest_s)
    idle = Idle.model_validate({"duration": step.duration_s, "settle_limit": step.settle_limit_s})
    observations = IdleObservations(
        idle=idle,
        allows_devsleep=False,
        profile=watch.profile,
        watts=watts,
        settled=is_settled,
        waited_s=segment.start_s - set_s,
        fall_asleep_s=None,
        references_w=references_w,
        foreign_commands=(commands_after or 0) - commands if commands is not None else None,
        wakes=[],
        wake_gap_s=rest_s,
        awake_latencies_s=[],
    )
    add_idle_figures(segment, observations)
    assert segment.idle
    segment.settings, segment.cap = settings, held
    with contextlib.suppress(Unsupported):
        segment.idle.wake = _exits(context, watch, held, step.wakes, rest_s)
    if np.median(watts) >= LOWER * references_w.get("apst-l1", 0):
        segment.add_finding(
            "link_unproved",
            "Nothing shows that the link reached L1.2, so the drive may sleep deeper in a laptop.",
        )
    return segment


def _exits(
    context: StepContext, watch: IdleWatch, held: PowerCap, count: int, rest_s: float
) -> WakeFigures | None:
    """A read ends the state, so it is set again for each. Every other read finds it awake."""
    with applied(context.control, "active", held):
        start_s = watch.now_s() + rest_s
        watch.wait_until(start_s + watch.reading_s)
    resting_w = watch.watts(start_s, start_s + watch.reading_s)
    asleep: list[Wake] = []
    awake: list[Wake] = []
    for reads, cap in [(asleep, held), (awake, None)] * count:
        with applied(context.control, "active", cap):
            reads += timed_wakes(context, watch, 1, rest_s)
    levels_w = float(np.median(resting_w)), rest_ceiling_w(resting_w)
    found = wake_figures(watch.profile, asleep, [it.latency_s for it in awake], rest_s, *levels_w)
    return found[0] if found else None


KIND = StepKind(
    SleepStates, run, plan=plan, title_keys=(), resumes=lambda _: "independent", reads_smart=True
)

"""The `idle` step: set it up, let it settle, measure, wake it, and measure what it must beat."""

import contextlib
import math
import time
from functools import partial

from rig.analysis.idle import IdleObservations, add_idle_figures
from rig.analysis.levels import rest_ceiling_w
from rig.analysis.precision import first_round_s, measure_for
from rig.analysis.verdict import LOWER
from rig.analysis.wake import Wake
from rig.errors import Unsupported
from rig.kinds.step import PlanState, StepContext, StepKind
from rig.language.naming import CAP_KEYS
from rig.models.actions import Idle
from rig.models.drive import DriveIdentity, IdleCondition
from rig.models.run import Segment
from sequences.bench.drive_setup import applied, awake, idle_policy, wanted_cap
from sequences.steps.idle_watch import READING_S, IdleWatch

_BUSY_SHARE, _BUSY_W = 1.15, 0.05
_LONGEST_STEADY_S = 10
_WAKING_S, _MARGIN_S = 0.05, 0.1
_LONGEST_FALL_S = 10  # beyond the known timers; any longer was background work
_AWAKE_GAP_S = 0.1  # enough for the host's own processor to doze, as it does in the longer gaps
_READ_BYTES, _PROBE_START_S = 4096, 0.15
_USUAL_FALLS_S, _USUAL_APST_S = {"partial": 0.02, "slumber": 0.2, "devsleep": 1}, 2


def plan(idle: Idle, state: PlanState) -> None:
    if idle.wakes:
        state.target(writes=False)
    planned, lighter = state.planned, idle_policy(state.control, idle.condition).lighter
    timer_s = usual_fall_s(idle.condition, state.identity)
    gap_s, reading_s = 1.25 * timer_s + _MARGIN_S, _WAKING_S + READING_S
    steady_s = max(min(first_round_s(idle) / 2, _LONGEST_STEADY_S), READING_S)
    planned.planned_s = max(idle.settle_s, timer_s) + idle.duration_s + _MARGIN_S
    planned.planned_s += steady_s if idle.settle_limit_s else 0
    if lighter:
        planned.planned_s += reading_s + sum(
            gap_s + READING_S + (timer_s + READING_S if it.startswith("apst") else 0)
            for it in lighter
        )
    if idle.wakes:
        planned.planned_s += (idle.wakes + 1) * (gap_s + _AWAKE_GAP_S) + 2 * _PROBE_START_S
    # After writes, a drive may stay busy for as long as the step will wait.
    waiting_s = idle.settle_limit_s if state.was_written else 0
    if waiting_s or idle.precision:
        saved_s = idle.duration_s - 3 * first_round_s(idle) if idle.precision else 0
        planned.range_s = planned.planned_s - saved_s, planned.planned_s + waiting_s


def usual_fall_s(condition: IdleCondition | None, drive: DriveIdentity | None) -> float:
    """Returns how soon a drive usually falls asleep. A plan cannot ask it."""
    if condition and condition.startswith("apst"):
        return (drive and drive.nvme and drive.nvme.apst_timer_s) or _USUAL_APST_S
    return _USUAL_FALLS_S.get(condition or "", 0)


def note_rest(context: StepContext) -> None:
    with awake(context.control):
        _note_awake(context, None, IdleWatch(context, 1).reading_w(_WAKING_S))


def _measure(idle: Idle, context: StepContext) -> Segment:
    context.meter.check()
    control = context.control
    policy, cap = idle_policy(control, idle.condition), wanted_cap(context.identity, idle)
    watch = IdleWatch(context, idle.planned_s + idle.settle_limit_s)
    cap_name = cap.label if cap else None
    references_w: dict[IdleCondition, float] = {}
    if policy.lighter:
        with applied(control, "active", cap):
            references_w["active"] = _note_awake(context, cap_name, watch.reading_w(_WAKING_S))
    awake_w = min(context.memory.get(key, math.inf) for key in (None, cap_name))
    with applied(control, idle.condition, cap) as settings:
        set_s = watch.now_s()
        settled = watch.settle(
            least_s=max(idle.settle_s, settings.timer_s),
            limit_s=idle.settle_limit_s,
            steady_s=max(min(first_round_s(idle) / 2, _LONGEST_STEADY_S), watch.reading_s),
            busy_w=_BUSY_SHARE * awake_w + _BUSY_W,
            awake_w=LOWER * awake_w if policy.lighter else math.inf,
        )
        context.set_phase(None)
        foreign: list[int | None] = []  # for each round
        segment = measure_for(idle, partial(_window, context, watch, foreign))
        end_s = max(segment.end_s, segment.start_s + 2 * watch.profile.bin_s)
        watch.wait_until(end_s)
        watts = watch.watts(segment.start_s, end_s)
        asleep_s = watch.profile.first_rest_s(set_s, end_s, rest_ceiling_w(watts))
        fall_s = (asleep_s or set_s) - set_s
        gap_s = 1.25 * min(fall_s, settings.timer_s + _LONGEST_FALL_S) + _MARGIN_S
        wakes = timed_wakes(context, watch, idle.wakes if settled else 0, gap_s)
    awake_reads: list[Wake] = []
    # After the window, when no background work is left to pass for a lighter state's power.
    for condition in policy.lighter:
        with contextlib.suppress(Unsupported), applied(control, condition, cap) as lighter:
            reading_w = watch.reading_w(max(gap_s, lighter.timer_s + _WAKING_S))
            if lighter.timer_s:  # the drive's own chores may have put it in a lighter state
                reading_w = min(reading_w, watch.reading_w(lighter.timer_s))
            references_w[condition] = min(reading_w, references_w.get(condition, math.inf))
            if condition == "active":
                _note_awake(context, cap_name, reading_w)
                awake_reads = timed_wakes(context, watch, len(wakes), _AWAKE_GAP_S)
    if idle.condition == "active" and settled:
        _note_awake(context, cap_name, float(watts.mean()))
    segment.settings = settings.values
    observations = IdleObservations(
        idle=idle,
        allows_devsleep=policy.allows_devsleep,
        profile=watch.profile,
        watts=watts,
        settled=settled,
        waited_s=segment.start_s - set_s,
        fall_asleep_s=fall_s if asleep_s else None,
        references_w=references_w,
        foreign_commands=foreign[-1],
        wakes=wakes,
        wake_gap_s=gap_s,
        awake_latencies_s=[read.latency_s for read in awake_reads],
    )
    add_idle_figures(segment, observations)
    return segment


def _window(
    context: StepContext, watch: IdleWatch, foreign: list[int | None], duration_s: float
) -> Segment:
    """Also notes how many commands other programs sent meanwhile, if that can be seen."""
    control = context.control
    before = control.commands_seen() if control else None
    context.meter.expect_edge(0)
    start_ns = time.monotonic_ns()
    # A little longer, so that nothing of ours can wake the drive inside the window.
    watch.wait(duration_s + _MARGIN_S)
    after = control.commands_seen() if control else None
    foreign.append(None if before is None or after is None else after - before)
    return context.measure((start_ns, start_ns + round(duration_s * 1e9)))


def _note_awake(context: StepContext, cap_name: str | None, watts: float) -> float:
    """Keeps the run's lowest awake power under each cap. Background work exceeds it."""
    context.memory[cap_name] = min(context.memory.get(cap_name, math.inf), watts)
    return watts


def timed_wakes(context: StepContext, watch: IdleWatch, count: int, gap_s: float) -> list[Wake]:
    if not count:
        return []
    with context.claimed() as target:
        prober = context.engines.prober
        reads = prober.timed_ios(target, count, gap_s, _READ_BYTES, watch.checkpoint)
    watch.wait_until(watch.now_s())
    clock = context.meter.clock(context.meter.trace())
    located = (clock.locate(read.issued_ns) for read in reads)
    return [
        Wake(issued_s, read.latency_s, doubt_s + read.clock_doubt_s)
        for read, (issued_s, doubt_s) in zip(reads, located, strict=True)
    ]


KIND = StepKind(
    Idle,
    lambda idle, context: [_measure(idle, context)],
    plan=plan,
    title_keys={*CAP_KEYS, "condition"},
    resumes=lambda _: "independent",
    before_writes=note_rest,
    applies_settings=True,
)

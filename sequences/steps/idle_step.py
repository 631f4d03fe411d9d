"""An idle step: set it up, let it settle, measure, wake it, and measure what it must beat."""

import contextlib
import math
import time

from rig.analysis.idle import IdleObservations, add_idle_figures
from rig.analysis.levels import rest_ceiling_w
from rig.analysis.verdict import LOWER
from rig.analysis.wake import Wake
from rig.errors import Unsupported
from rig.models.actions import Idle
from rig.models.drive import IdleCondition
from rig.models.run import Segment, Sync
from rig.models.sequence import Step
from rig.protocols import Drive, TimedRead
from sequences.bench.drive_setup import applied, awake, idle_policy, power_state
from sequences.runner.execution import Execution
from sequences.runner.measuring import measure
from sequences.steps.idle_watch import IdleWatch
from sequences.steps.zero_lookup import find_zeros

_BUSY_SHARE, _BUSY_W = 1.15, 0.05
_LONGEST_STEADY_S = 10
_WAKING_S, _MARGIN_S = 0.05, 0.1
_LONGEST_FALL_S = 10  # beyond the known timers; any longer was background work
_AWAKE_GAP_S = 0.1  # enough for the host's own processor to doze, as it does in the longer gaps
_READ_BYTES = 4096


class IdleSteps:
    """A run's idle steps. They share the lowest awake power, which background work exceeds."""

    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._awake_w: dict[int | None, float] = {}  # by power state, as a cap may lower it

    def note_rest(self, drive: Drive | None) -> None:
        """Before anything is written."""
        with awake(drive):
            self._note_awake(None, IdleWatch(self._execution, 1).reading_w(_WAKING_S))

    def run(self, step: Step, idle: Idle, drive: Drive | None) -> Segment:
        execution, control = self._execution, drive.control if drive else None
        policy, state = idle_policy(drive, idle.condition), power_state(drive, idle)
        watch = IdleWatch(execution, idle.planned_s + idle.settle_limit_s)
        cap = state.number if state else None
        references_w: dict[IdleCondition, float] = {}
        if policy.lighter:
            with applied(drive, "active", state):
                references_w["active"] = self._note_awake(cap, watch.reading_w(_WAKING_S))
        awake_w = min(self._awake_w.get(key, math.inf) for key in (None, cap))
        with applied(drive, idle.condition, state) as settings:
            set_s = watch.now_s()
            settled = watch.settle(
                least_s=max(idle.settle_s, settings.timer_s),
                limit_s=idle.settle_limit_s,
                steady_s=max(min(idle.duration_s / 2, _LONGEST_STEADY_S), watch.reading_s),
                busy_w=_BUSY_SHARE * awake_w + _BUSY_W,
                awake_w=LOWER * awake_w if policy.lighter else math.inf,
            )
            execution.set_phase(None)
            before = control.commands_seen() if control else None
            execution.expect_edge(0)
            start_ns = time.monotonic_ns()
            # A little longer, so that nothing of ours can wake the drive inside the window.
            watch.wait(idle.duration_s + _MARGIN_S)
            after = control.commands_seen() if control else None
            window_ns = start_ns, start_ns + round(idle.duration_s * 1e9)
            segment = measure(
                execution, step, window_ns, Sync(method="host timer", uncertainty_s=0)
            )
            end_s = max(segment.end_s, segment.start_s + 2 * watch.profile.bin_s)
            watch.wait_until(end_s)
            watts = watch.watts(segment.start_s, end_s)
            asleep_s = watch.profile.first_rest_s(set_s, end_s, rest_ceiling_w(watts))
            fall_s = (asleep_s or set_s) - set_s
            gap_s = 1.25 * min(fall_s, settings.timer_s + _LONGEST_FALL_S) + _MARGIN_S
            wakes = self._reads(watch, drive, idle.wakes * settled, gap_s)
        awake_reads: list[Wake] = []
        # After the window, when no background work is left to pass for a lighter state's power.
        for condition in policy.lighter:
            with contextlib.suppress(Unsupported), applied(drive, condition, state) as lighter:
                reading_w = watch.reading_w(max(gap_s, lighter.timer_s + _WAKING_S))
                if lighter.timer_s:  # the drive's own chores may have put it in a lighter state
                    reading_w = min(reading_w, watch.reading_w(lighter.timer_s))
                references_w[condition] = min(reading_w, references_w.get(condition, math.inf))
                if condition == "active":
                    self._note_awake(cap, reading_w)
                    awake_reads = self._reads(watch, drive, len(wakes), _AWAKE_GAP_S)
        if idle.condition == "active" and settled:
            self._note_awake(cap, float(watts.mean()))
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
            foreign_commands=None if before is None or after is None else after - before,
            wakes=wakes,
            wake_gap_s=gap_s,
            awake_latencies_s=[read.latency_s for read in awake_reads],
        )
        assert execution.run.capture
        add_idle_figures(
            segment, observations, execution.run.capture.channels, find_zeros(execution)
        )
        return segment

    def _note_awake(self, cap: int | None, watts: float) -> float:
        self._awake_w[cap] = min(self._awake_w.get(cap, math.inf), watts)
        return watts

    def _reads(self, watch: IdleWatch, drive: Drive | None, count: int, gap_s: float) -> list[Wake]:
        if not (count and drive):
            return []
        execution = self._execution
        with drive.claimed(writes=False) as target:
            reads: list[TimedRead] = execution.bench.prober.timed_reads(
                target, count, gap_s, _READ_BYTES, watch.checkpoint
            )
        watch.wait_until(watch.now_s())
        clock = execution.clock(execution.captures.trace())
        located = (clock.locate(read.issued_ns) for read in reads)
        return [
            Wake(issued_s, read.latency_s, doubt_s + read.clock_doubt_s)
            for read, (issued_s, doubt_s) in zip(reads, located, strict=True)
        ]

"""Steps that run I/O. Each yields its segments as it measures them."""

from collections.abc import Callable, Iterator

from rig.analysis.checks import check_workload, find_shortfalls
from rig.analysis.methods import is_steady_state, meets_act_latency, next_act_load
from rig.models.actions import UnderSettings, Workload
from rig.models.fio_group import FioGroup
from rig.models.methods import MOST_ROUNDS, Act, Precondition, Replay
from rig.models.outcomes import ActTrial, ReplayFigures
from rig.models.run import Segment, Sync
from rig.models.sequence import Sequence, Step
from rig.protocols import ActRun, Checkpoint, Drive, IoResult, IoTarget
from rig.replays.records import fitted, load_replay, writes
from sequences.bench.drive_setup import applied, power_state
from sequences.runner.execution import Execution
from sequences.runner.measuring import measure
from sequences.runner.smart_log import SmartLog
from sequences.steps.conditioning import DriveCondition

Work = Callable[[IoTarget, Checkpoint], IoResult | None]


class IoSteps:
    def __init__(self, execution: Execution, sequence: Sequence, drive: Drive) -> None:
        self._execution, self._sequence, self._drive = execution, sequence, drive
        self._bench = execution.bench
        self._unsteady: Precondition | None = None
        self.condition = DriveCondition(drive.identity().capacity_bytes)

    def run(self, step: Step) -> Iterator[Segment]:
        match action := step.action:
            case Workload():
                yield self._test(step, action)
            case Precondition():
                yield from self._precondition(step, action)
            case Act():
                yield from self._act(step, action)
            case Replay():
                yield self._replay(step, action)
            case FioGroup():
                yield self._jobs(step, action)

    def _test(self, step: Step, workload: Workload) -> Segment:
        segment = self._workload(step, workload)
        segment.add_findings(find_shortfalls(segment, workload))
        if workload.read_percent and not self.condition.has_data_for(workload):
            segment.add_finding(
                "erased_blocks",
                "It read blocks that were erased and not filled again, which a drive answers "
                "without its flash. Put a `precondition` first.",
            )
        if self._unsteady and self._unsteady is self.condition.prepared:
            segment.add_finding(
                "no_steady_state", f"Steady state was not reached in {MOST_ROUNDS} rounds."
            )
        return segment

    def _workload(self, step: Step, workload: Workload) -> Segment:
        def work(target: IoTarget, checkpoint: Checkpoint) -> IoResult:
            engine = self._bench.engines[self._bench.engine_name(workload, target)]
            self._execution.expect_edge(workload.ramp_s)
            return engine.run(workload, target, checkpoint)

        segment = self._measure(step, workload, workload.writes, work)
        assert segment
        segment.add_findings(check_workload(segment, workload))
        return segment

    def _precondition(self, step: Step, wanted: Precondition) -> Iterator[Segment]:
        if self.condition.meets(wanted):
            return
        for number in range(1, wanted.passes + 1):  # each a new process, and so a new seed
            label = f"pass {number} of {wanted.passes}" if wanted.passes > 1 else "one pass"
            self._execution.set_phase(label)
            yield _part(self._workload(step, wanted.workload()), label, f"pass{number}")
        speeds: list[float] = []
        while wanted.steady_state and not is_steady_state(speeds):
            if len(speeds) == MOST_ROUNDS:
                self._unsteady = wanted
                return
            self._execution.set_phase(label := f"round {len(speeds) + 1}")
            segment = self._workload(step, wanted.workload(wanted.round_s))
            speeds.append(segment.io.iops if segment.io else 0)
            yield _part(segment, label, f"round{len(speeds)}")

    def _act(self, step: Step, act: Act) -> Iterator[Segment]:
        engine = self._bench.act_engine(act, self._drive.io_target(writes=True))
        trials: list[ActRun] = []
        passes: list[bool] = []

        def work(target: IoTarget, checkpoint: Checkpoint) -> IoResult | None:
            assert load
            self._execution.expect_edge(0)
            trials.append(engine.run(act, load, target, checkpoint))
            return trials[-1].result

        while (load := next_act_load(act, passes)) is not None:
            self._execution.set_phase(f"{load:g}x", planned_s=act.duration_s)
            segment = self._measure(step, act, True, work)
            lasted, shares = trials[-1].lasted, trials[-1].slow_shares
            passes.append(lasted and meets_act_latency(act, shares))
            if segment:
                segment.act = ActTrial(
                    label=engine.label,
                    load=load,
                    lasted=lasted,
                    slow_shares={f"{ms}ms": share for ms, share in shares.items()},
                    passed=passes[-1],
                )
                outcome = "passed" if passes[-1] else "too slow" if lasted else "overloaded"
                if engine.label != "ACT" and not step.name:
                    segment.name = segment.name.replace("ACT", engine.label, 1)
                yield _part(segment, f"{load:g}x, {outcome}", f"{engine.label}/{load:g}x")

    def _replay(self, step: Step, replay: Replay) -> Segment:
        assert replay.id
        recorded = load_replay(self._execution.store.replays_folder, replay.id)
        ios, notes = fitted(recorded, replay, self._drive.io_target(writes(recorded)))
        found: list[ReplayFigures] = []

        def work(target: IoTarget, checkpoint: Checkpoint) -> IoResult:
            self._execution.expect_edge(0)
            result, figures = self._bench.replayer.run(ios, replay.queue_depth, target, checkpoint)
            found.append(figures)
            return result

        segment = self._measure(step, replay, writes(ios), work)
        assert segment
        segment.replay = found[0]
        segment.add_findings(notes)
        return segment

    def _jobs(self, step: Step, group: FioGroup) -> Segment:
        def work(target: IoTarget, checkpoint: Checkpoint) -> IoResult:
            self._execution.expect_edge(min(job.seconds("ramp_time") for job in group.jobs))
            return self._bench.job_engine.run_group(group, target, checkpoint)

        segment = self._measure(step, group, group.writes, work)
        assert segment
        return segment

    def _measure(
        self, step: Step, action: UnderSettings, overwrites: bool, work: Work
    ) -> Segment | None:
        execution, drive = self._execution, self._drive
        smart = SmartLog(execution, self._sequence, step, drive)
        drive.prepare(execution.checkpoint)
        smart.read()
        with (
            drive.claimed(overwrites) as target,
            applied(drive, action.condition, power_state(drive, action)) as settings,
        ):
            result = work(target, smart.checkpoint)
            smart.read()  # while it is still warm
        if result is None:
            return None
        sync = Sync(method=result.method, uncertainty_s=result.uncertainty_s)
        segment = measure(execution, step, (result.start_ns, result.end_ns), sync, result.io)
        segment.settings, segment.drive_condition = settings.values, self.condition.label
        segment.add_findings(result.findings)
        smart.add_to(segment)
        return segment


def _part(segment: Segment, label: str, key: str) -> Segment:
    segment.name, segment.test = f"{segment.name}, {label}", segment.test.changed(part=key)
    return segment

"""What a run does while it captures: a sequence's steps, or a recording's wait."""

import math

from rig.analysis.checks import check_workload
from rig.analysis.health import cap_from, check_health
from rig.analysis.zero import add_zero_figures
from rig.errors import Unsupported
from rig.models.actions import Erase, Idle, PowerUp, Trim, Workload
from rig.models.requests import RecordingRequest, ZeroRequest
from rig.models.run import Segment, Sync, UnsupportedStep
from rig.models.sequence import Sequence, Step
from rig.protocols import Drive
from sequences.drive_setup import applied, power_state
from sequences.drive_steps import run_erase, run_power_up, run_trim
from sequences.execution import Execution, StreamEnded
from sequences.idle_step import IdleSteps
from sequences.measuring import measure
from sequences.planning import sequence_drive
from sequences.power import PowerControl
from sequences.smart_log import SmartLog
from sequences.sync_calibration import calibrate_sync
from sequences.wiring_check import check_wiring, wants_wiring_check

_STEP_OVERHEAD_S = 0.6


def run_recording(execution: Execution, request: RecordingRequest) -> None:
    duration_s = request.duration_s or math.inf
    execution.begin_step(0, 1, request.name, duration_s, 0)
    execution.start_capture(request.keep, request.duration_s)
    run = execution.run
    try:
        execution.wait(math.inf)
    except StreamEnded as ended:
        if not run.samples:
            raise
        if not execution.captures.full_length:
            run.warnings.append(str(ended))


def run_zero(execution: Execution, request: ZeroRequest) -> None:
    execution.finish_recording = add_zero_figures
    run_recording(execution, RecordingRequest.model_validate(request.model_dump()))


class SequenceRun:
    def __init__(self, execution: Execution, sequence: Sequence, power: PowerControl) -> None:
        self._execution, self._sequence, self._power = execution, sequence, power
        self._drive = sequence_drive(execution.bench, sequence)
        self._idle_steps = IdleSteps(execution)

    def run(self) -> None:
        execution, steps = self._execution, self._sequence.steps
        execution.start_capture(self._sequence.keep)
        later_s = self._sequence.planned_s + len(steps) * _STEP_OVERHEAD_S
        self._open(later_s)
        for number, step in enumerate(steps):
            planned_s = step.action.planned_s + _STEP_OVERHEAD_S
            later_s -= planned_s
            execution.begin_step(number, len(steps), step.title, planned_s, max(later_s, 0))
            execution.checkpoint()
            try:
                segment = self._run_step(step)
            except Unsupported as lack:
                key = step.action.test_key
                execution.run.unsupported.append(
                    UnsupportedStep(step=number, name=step.title, test_key=key, reason=str(lack))
                )
                execution.save()
                continue
            segment.step = number
            execution.add_segment(segment)
        execution.run.system = execution.bench.host_system()  # an ssh host's drift shows by now

    def _open(self, later_s: float) -> None:
        execution, sequence, drive = self._execution, self._sequence, self._drive
        steps = sequence.steps
        first_write = next((at for at, step in enumerate(steps) if step.overwrites), len(steps))
        if any(step.idle for step in steps[first_write:]):
            self._idle_steps.note_rest(drive)
        if drive and wants_wiring_check(execution.run, sequence):
            execution.begin_step(0, len(steps), "wiring check", 3, later_s)
            check_wiring(execution, drive)
        if drive and sequence.calibrate_sync:
            execution.begin_step(0, len(steps), "sync calibration", 2, later_s)
            calibrate_sync(execution, drive)

    def _run_step(self, step: Step) -> Segment:
        execution, action, drive = self._execution, step.action, self._drive
        is_left_alone = isinstance(action, Idle) and not (action.condition or action.is_capped)
        smart = SmartLog(execution, self._sequence, None if is_left_alone else drive)
        if drive and isinstance(action, Workload):
            drive.prepare(execution.checkpoint)
        smart.read()
        if isinstance(action, Idle):
            segment = self._idle_steps.run(step, action, drive)
        else:
            assert drive
            match action:
                case Workload():
                    segment = self._run_workload(step, action, drive, smart)
                case Trim():
                    segment = run_trim(execution, step, drive)
                case Erase():
                    segment = run_erase(execution, step, action, drive, self._power)
                case PowerUp():
                    segment = run_power_up(execution, step, action, drive, self._power)
        if not isinstance(action, Workload):
            smart.read()
        smart.add_to(segment)
        if isinstance(action, Workload | Idle) and (state := power_state(drive, action)):
            segment.cap = cap_from(state, segment.power)
        segment.warnings += check_health(segment)
        return segment

    def _run_workload(
        self, step: Step, workload: Workload, drive: Drive, smart: SmartLog
    ) -> Segment:
        execution, bench = self._execution, self._execution.bench
        with (
            drive.claimed(workload.writes) as target,
            applied(drive, workload.condition, power_state(drive, workload)) as settings,
        ):
            engine = bench.engines[bench.engine_name(workload, target)]
            execution.expect_edge(workload.ramp_s)
            result = engine.run(workload, target, smart.checkpoint)
            smart.read()  # while it is still warm
        sync = Sync(method=result.method, uncertainty_s=result.uncertainty_s)
        segment = measure(execution, step, (result.start_ns, result.end_ns), sync, result.io)
        segment.settings = settings.values
        segment.warnings += [*result.warnings, *check_workload(segment, workload)]
        return segment

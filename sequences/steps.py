"""What a run does while it captures: a sequence's steps, or a recording's wait."""

import contextlib
import math
import time

from rig.analysis.checks import check_idle, check_workload
from rig.analysis.segments import build_segment
from rig.analysis.zero import add_zero_figures
from rig.errors import InstrumentError
from rig.models.requests import RecordingRequest, ZeroRequest
from rig.models.run import IoFigures, Segment, Sync
from rig.models.sequence import Idle, Sequence, Step, Workload
from rig.protocols import Drive
from rig.trace.reader import Trace
from sequences.execution import Execution, StreamEnded
from sequences.wiring_check import LONG_RUN_S, check_wiring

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


def run_sequence(execution: Execution, sequence: Sequence) -> None:
    bench, steps = execution.bench, sequence.steps
    execution.start_capture(sequence.keep)
    later_s = sequence.planned_s + len(steps) * _STEP_OVERHEAD_S
    if checked := _drive_to_check(execution, sequence):
        execution.begin_step(0, len(steps), "wiring check", 3, later_s)
        check_wiring(execution, checked)
    for number, step in enumerate(steps):
        planned_s = step.planned_s + _STEP_OVERHEAD_S
        later_s -= planned_s
        execution.begin_step(number, len(steps), step.title, planned_s, max(later_s, 0))
        execution.checkpoint()
        action = step.action
        drive = bench.drives.get(bench.target_name(action) or "")
        if isinstance(action, Workload):
            assert drive
            segment = _run_workload(execution, step, action, drive)
        else:
            segment = _run_idle(execution, step, action, drive)
        segment.step = number
        execution.add_segment(segment)


def _drive_to_check(execution: Execution, sequence: Sequence) -> Drive | None:
    """None for a sequence with no I/O, whose drive is to be left asleep."""
    run, meter = execution.run, execution.run.sources[0].meter
    workload = next((step.workload for step in sequence.steps if step.workload), None)
    wanted = sequence.check_wiring
    if wanted is None:  # a half-simulated bench has its own warning
        alike = bool(meter and run.drive and meter.simulated == run.drive.simulated)
        wanted = alike and sequence.planned_s >= LONG_RUN_S
    if not (wanted and workload):
        return None
    return execution.bench.drives[execution.bench.target_name(workload) or ""]


def _run_workload(execution: Execution, step: Step, workload: Workload, drive: Drive) -> Segment:
    drive.prepare(execution.checkpoint)
    policy = drive.link_policy()
    with drive.claimed(workload.writes) as target:
        engine = execution.bench.engines[execution.bench.engine_name(workload, target)]
        execution.expect_edge(workload.ramp_s)
        result = engine.run(workload, target, execution.checkpoint)
    window_ns = result.start_ns, result.end_ns
    sync = Sync(method=result.method, uncertainty_s=result.uncertainty_s)
    segment, _ = _measure(execution, step, window_ns, sync, policy, result.io)
    segment.warnings += [*result.warnings, *check_workload(segment, workload)]
    return segment


def _run_idle(execution: Execution, step: Step, idle: Idle, drive: Drive | None) -> Segment:
    with drive.idle_in(idle.condition) if drive and idle.condition else contextlib.nullcontext():
        policy = drive.link_policy() if drive else None
        execution.expect_edge(idle.settle_s)
        start_ns = time.monotonic_ns() + round(idle.settle_s * 1e9)
        # A little longer, so that putting the policy back cannot wake the drive inside the window.
        execution.wait(idle.settle_s + idle.duration_s + 0.1)
    window_ns = start_ns, start_ns + round(idle.duration_s * 1e9)
    sync = Sync(method="host timer", uncertainty_s=0)
    segment, trace = _measure(execution, step, window_ns, sync, policy)
    segment.warnings += check_idle(segment, trace, execution.run.segments)
    return segment


def _measure(
    execution: Execution,
    step: Step,
    window_ns: tuple[int, int],
    host_sync: Sync,
    link_policy: str | None,
    io: IoFigures | None = None,
) -> tuple[Segment, Trace]:
    trace = execution.trace_until(window_ns[1])
    clock = trace.clock()
    (start_s, start_doubt_s), (end_s, end_doubt_s) = map(clock.locate, window_ns)
    start = trace.index_at(start_s)
    stop = max(trace.index_at(end_s), start + 1)
    if stop > trace.end_index + 1:
        execution.checkpoint()  # raises with the meter's own reason
        raise InstrumentError("The trace ends before the step does. Check the meter's link.")
    segment = build_segment(
        execution.run,
        trace,
        (start, stop),
        Sync(
            method=f"{host_sync.method}, through the clock map",
            uncertainty_s=host_sync.uncertainty_s + max(start_doubt_s, end_doubt_s),
        ),
        io,
        execution.captures.logic_trace(),
        name=step.title,
        kind="workload" if io else "idle",
        test_key=step.test_key,
        parameters=dict(step.action) | {"link_policy": link_policy},
    )
    return segment, trace

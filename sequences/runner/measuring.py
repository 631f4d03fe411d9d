"""From a stretch of host time to a segment."""

from rig.analysis.segments import build_segment
from rig.errors import InstrumentError
from rig.models.run import IoFigures, Segment, Sync
from rig.models.sequence import Step
from rig.storage.trace.reader import Trace
from sequences.runner.execution import Execution


def measure(
    execution: Execution,
    step: Step,
    window_ns: tuple[int, int],
    host_sync: Sync,
    io: IoFigures | None = None,
) -> Segment:
    trace = execution.trace_until(window_ns[1])
    (start_s, start_doubt_s), (end_s, end_doubt_s) = map(execution.clock(trace).locate, window_ns)
    sync = Sync(
        method=f"{host_sync.method}, through the clock map",
        uncertainty_s=host_sync.uncertainty_s + max(start_doubt_s, end_doubt_s),
    )
    indices = trace.index_at(start_s), trace.index_at(end_s)
    return step_segment(execution, step, trace, indices, sync, io)


def step_segment(
    execution: Execution,
    step: Step,
    trace: Trace,
    indices: tuple[int, int],
    sync: Sync,
    io: IoFigures | None = None,
) -> Segment:
    start, stop = indices[0], max(indices[1], indices[0] + 1)
    if stop > trace.end_index + 1:
        execution.check_meter()
        raise InstrumentError("The trace ends before the step does. Check the meter's link.")
    return build_segment(
        execution.run,
        trace,
        (start, stop),
        sync,
        io,
        execution.captures.logic_trace(),
        name=step.title,
        kind="workload" if io else "idle" if step.idle else "window",
        test=step.test_id,
        role=step.segment_role,
        parameters=step.action.model_dump(by_alias=False, exclude={"jobs"}),
    )

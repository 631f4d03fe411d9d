"""What a run does when it only captures."""

import math

from rig.analysis.segments import window_segment
from rig.errors import BadInput
from rig.models.requests import RecordingRequest, SegmentRequest
from rig.models.run import Segment, Sync
from sequences.runner.captures import StreamEnded
from sequences.runner.execution import Execution, Finish


def run_recording(
    execution: Execution, request: RecordingRequest, finish: Finish | None = None
) -> None:
    execution.finish_recording = finish
    duration_s = request.duration_s or math.inf
    execution.progress.begin_step(0, 1, request.name, duration_s, 0)
    execution.start_capture(request.keep, request.duration_s)
    run = execution.run
    try:
        execution.wait(math.inf)
    except StreamEnded as ended:
        if not run.samples:
            raise
        if not execution.captures.full_length:
            run.add_finding("gaps", str(ended))


def add_window(execution: Execution, request: SegmentRequest) -> Segment:
    """Adds a segment to a running recording. It is called from the caller's thread."""
    with execution.while_capturing():
        trace = execution.captures.trace_until(
            request.end_ns + round(min(request.uncertainty_s, 1) * 1e9)
        )
        edges = [trace.clock().locate(at_ns) for at_ns in (request.start_ns, request.end_ns)]
        doubt_s = request.uncertainty_s + max(doubt_s for _, doubt_s in edges)
        if edges[0][0] < -doubt_s:
            raise BadInput("It starts before the recording did. Wait until that runs.", "start_ns")
        start, stop = (trace.index_at(max(time_s, 0)) for time_s, _ in edges)
        sync = Sync(method="the caller's clock, through the clock map", uncertainty_s=doubt_s)
        indices, logic = (start, max(stop, start + 1)), execution.captures.logic_trace()
        segment = window_segment(execution.run, trace, request.name, indices, sync, logic)
        segment.meta = request.meta
        execution.add_segment(segment)
    return segment

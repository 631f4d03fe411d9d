"""Routes for captures with no sequence."""

from typing import Annotated

from api.rest.common import Live, RunId, examples, new_router
from api.rest.idempotency import Once
from rig.models.requests import (
    CalibrationRequest,
    MarkRequest,
    RecordingRequest,
    SegmentRequest,
    WriteBack,
    ZeroRequest,
)
from rig.models.run import Mark, Run, Segment

router = new_router("recordings")


@router.post("/recordings", status_code=202)
def start_recording(
    service: Live,
    once: Once,
    request: Annotated[
        RecordingRequest | None, examples(open={"name": "boot"}, timed={"duration": "30s"})
    ] = None,
) -> Run:
    """Queue a capture with no I/O. It is a run like any other."""
    return once(lambda: service.recordings.start(request or RecordingRequest()))


@router.post("/zeros", status_code=202)
def start_zero(
    service: Live,
    once: Once,
    request: Annotated[ZeroRequest | None, examples(zero={"duration": "5s"})] = None,
) -> Run:
    """Queue a capture with the outputs on and no drive. Its segment has each rail's `zero`."""
    return once(lambda: service.recordings.start_zero(request or ZeroRequest()))


@router.post("/calibrations", status_code=202)
def start_calibration(
    service: Live,
    once: Once,
    request: Annotated[
        CalibrationRequest, examples(resistor={"load": {"5V": "560ohm"}, "tolerance": "0.1%"})
    ],
) -> Run:
    """Queue a capture across known resistors. Its segment has each rail's `calibration`."""
    return once(lambda: service.recordings.start_calibration(request))


@router.post("/runs/{run_id}/marks", status_code=201)
def add_mark(
    service: Live, run_id: RunId, request: Annotated[MarkRequest, examples(mark={"name": "copy"})]
) -> Mark:
    """Name this moment. The stretch up to the next mark becomes a segment."""
    return service.recordings.mark(run_id, request)


@router.post("/runs/{run_id}/write-back")
def write_back(service: Live, run_id: RunId) -> WriteBack:
    """Flush cached writes to the targets. Call this before ending a segment that writes."""
    return service.recordings.write_back(run_id)


@router.post("/runs/{run_id}/stop")
def stop_recording(service: Live, run_id: RunId) -> Run:
    """End a recording, and return it with its figures."""
    return service.recordings.stop(run_id)


@router.post("/runs/{run_id}/segments", status_code=201)
def add_segment(service: Live, run_id: RunId, request: SegmentRequest) -> Segment:
    """Make a segment of a stretch that has just passed, and return its figures."""
    return service.recordings.add_segment(run_id, request)

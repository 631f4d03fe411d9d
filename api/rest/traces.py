"""Routes that read a run's trace."""

import itertools
from collections.abc import Iterator
from typing import Annotated

import pyarrow as pa
from fastapi import Query
from fastapi.responses import StreamingResponse

from api.rest.common import EndTime, Live, RunId, StartTime, content, new_router
from api.rest.downloads import Download
from rig.exports.streams import Sink
from rig.importers import saved_windows
from rig.models.events import EventRequest, Events, Stretch
from rig.models.explanation import Explanation
from rig.models.requests import WindowName, WindowRequest
from rig.models.run import Run, TraceView, WindowFigures
from rig.models.views import LinesView

router = new_router("traces")

_ARROW = "application/vnd.apache.arrow.stream"

Points = Annotated[int, Query(ge=1, le=10_000)]


@router.get("/runs/{run_id}/stats")
def get_stats(
    service: Live, run_id: RunId, start_s: StartTime = None, end_s: EndTime = None
) -> WindowFigures:
    """Get the power figures of any window, even while the run is in progress."""
    return service.runs.stats(run_id, start_s, end_s)


@router.get("/runs/{run_id}/events-above")
def get_events_above(
    service: Live, run_id: RunId, query: Annotated[EventRequest, Query()]
) -> Events:
    """Count the stretches above a level, and list a page of them."""
    return service.runs.events(run_id, query)


@router.get("/runs/{run_id}/explanation")
def get_explanation(
    service: Live, run_id: RunId, query: Annotated[Stretch, Query()]
) -> Explanation:
    """Say what makes up each segment's power, or one range's."""
    return service.runs.explain(run_id, query)


@router.get("/runs/{run_id}/view")
def get_view(
    service: Live,
    run_id: RunId,
    start_s: StartTime = None,
    end_s: EndTime = None,
    points: Points = 1000,
) -> TraceView:
    """Get minimum, mean and maximum power at `points` points. No spike is lost at any zoom."""
    return service.runs.view(run_id, start_s, end_s, points)


@router.get("/runs/{run_id}/lines")
def get_lines(
    service: Live,
    run_id: RunId,
    start_s: StartTime = None,
    end_s: EndTime = None,
    points: Points = 1000,
) -> list[LinesView]:
    """Get the digital lines of the meter and any logic analyser, on the meter's time axis."""
    return service.runs.lines(run_id, start_s, end_s, points)


@router.get(
    "/runs/{run_id}/samples", response_class=StreamingResponse, responses={200: content(_ARROW)}
)
def get_samples(
    service: Live, run_id: RunId, start_s: StartTime = None, end_s: EndTime = None
) -> StreamingResponse:
    """Download every sample of a window as an Arrow stream."""
    return Download(_stream(service.runs.samples(run_id, start_s, end_s)), media_type=_ARROW)


def _stream(batches: Iterator[pa.RecordBatch]) -> Iterator[bytes]:
    sink, first = Sink(), next(batches)
    with pa.ipc.new_stream(sink, first.schema) as writer:
        for batch in itertools.chain([first], batches):
            writer.write_batch(batch)
            yield sink.take()
    yield sink.take()


@router.post("/runs/{run_id}/windows", status_code=201)
def add_window(service: Live, run_id: RunId, request: WindowRequest) -> Run:
    """Save a stretch of an ended run as a segment. A name is taken over only with `replaces`."""
    return saved_windows.save_window(service.store, run_id, request)


@router.patch("/runs/{run_id}/windows/{segment_id}")
def rename_window(service: Live, run_id: RunId, segment_id: str, request: WindowName) -> Run:
    """Rename a segment that was added afterwards. It gets a new id."""
    return saved_windows.rename_window(service.store, run_id, segment_id, request.name)


@router.delete("/runs/{run_id}/windows/{segment_id}", status_code=204)
def remove_window(service: Live, run_id: RunId, segment_id: str) -> None:
    """Remove a segment that was added afterwards. The samples stay."""
    saved_windows.remove_window(service.store, run_id, segment_id)

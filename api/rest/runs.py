"""Routes on runs of any kind."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from api.rest.common import Live, MetaPairs, RunId, content, examples, new_router
from rig.analysis.diff import diff_runs
from rig.junit import junit_xml
from rig.models.diff import MOST_RUNS_A_SIDE, Diff
from rig.models.labels import RunChange, RunFilter
from rig.models.meta import meta_from
from rig.models.run import Run, RunSummary

router = new_router("runs")

_POLL_S = 0.25

RunIds = Annotated[list[str], Query(min_length=1, max_length=MOST_RUNS_A_SIDE)]


@router.get("/runs")
def list_runs(
    service: Live,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**12)] = 0,
    search: Annotated[str, Query(max_length=200, examples=["acme retest"])] = "",
    meta: MetaPairs = None,
    firmware: Annotated[str | None, Query(max_length=200)] = None,
    zone: Annotated[
        str | None,
        Query(max_length=60, description="Of dates in `search`. Default: the service's."),
    ] = None,
    resumable: bool = False,
) -> list[RunSummary]:
    """List newest first. `meta` and `firmware` must match exactly, and `search` takes words."""
    return service.runs.newest(
        limit, offset, RunFilter(search, meta_from(meta), firmware, zone, resumable)
    )


@router.get("/diff")
def get_diff(service: Live, first: RunIds, second: RunIds) -> Diff:
    """Say whether the second run really differs from the first. Give a side again for repeats."""
    return diff_runs(*([service.runs.get(it) for it in side] for side in (first, second)))


@router.get("/runs/{run_id}")
def get_run(service: Live, run_id: RunId, segments: bool = True) -> Run:
    """Get a run. With `segments=false` the answer is small enough to poll."""
    return service.runs.get(run_id, 0 if segments else None)


@router.get("/runs/{run_id}/revision")
def get_revision(service: Live, run_id: RunId) -> str:
    """Get a short text that changes whenever the run's labels, outcome or segments do."""
    return service.store.catalog.revision(run_id)


@router.patch("/runs/{run_id}")
def change_run(
    service: Live,
    run_id: RunId,
    change: Annotated[
        RunChange, examples(label={"add_tags": ["retest"], "meta": {"build": "1.10"}})
    ],
) -> Run:
    """Change a run's name, tags or metadata, even while it is going on."""
    return service.runs.change(run_id, change)


@router.delete("/runs/{run_id}", status_code=204)
def delete_run(service: Live, run_id: RunId) -> None:
    """Delete a run that has ended, with its figures and samples, for good."""
    service.runs.delete(run_id)


@router.post("/runs/{run_id}/cancel", status_code=202)
def cancel_run(service: Live, run_id: RunId, teardown: bool = True) -> Run:
    """Stop a queued or running run. Its figures are kept, and its teardown runs."""
    return service.cancel(run_id, teardown)


def _whole_id(service: Live, run_id: RunId) -> str:
    """Expands a run's id. As a dependency, it refuses an unknown run before the stream starts."""
    return service.runs.get(run_id, first_segment=None).id


@router.get(
    "/runs/{run_id}/events",
    response_class=EventSourceResponse,
    responses={200: content("text/event-stream")},
)
async def watch_run(
    service: Live, whole_id: Annotated[str, Depends(_whole_id)], request: Request
) -> AsyncIterator[ServerSentEvent]:
    """Stream events: `progress` and `end` carry a RunSummary, and `segment` a Segment."""
    # Each stream starts with the segments so far, so a caller who reconnects misses nothing.
    segments_sent, last_summary = 0, None
    while not request.app.state.shutting_down():
        run = await run_in_threadpool(service.runs.get, whole_id, segments_sent)
        for segment in run.segments:
            yield ServerSentEvent(event="segment", data=segment)
        segments_sent += len(run.segments)
        summary = RunSummary.model_validate(dict(run))
        if run.ended:
            yield ServerSentEvent(event="end", data=summary)
            return
        if summary != last_summary:
            yield ServerSentEvent(event="progress", data=summary)
        last_summary = summary
        await asyncio.sleep(_POLL_S)


@router.get(
    "/runs/{run_id}/junit", response_class=Response, responses={200: content("application/xml")}
)
def get_junit(service: Live, run_id: RunId) -> Response:
    """Get a run's checks as JUnit XML."""
    return Response(junit_xml(service.runs.get(run_id, None)), media_type="application/xml")

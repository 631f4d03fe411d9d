"""A run's progress as server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Callable

from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from rig.models.run import RunSummary
from sequences.runs import Results

_POLL_S = 0.25
_KEEP_ALIVE_POLLS = 40


async def run_events(
    results: Results, run_id: str, shutting_down: Callable[[], bool]
) -> AsyncIterator[str]:
    """Each stream starts with the segments so far, so a caller who reconnects misses nothing."""
    segments_sent, quiet_polls, last_summary = 0, 0, None
    while not shutting_down():
        run = await run_in_threadpool(results.run, run_id, segments_sent)
        for segment in run.segments:
            yield _event("segment", segment)
        segments_sent += len(run.segments)
        summary = RunSummary.model_validate(dict(run))
        if run.ended:
            yield _event("end", summary)
            return
        quiet_polls += 1
        if summary != last_summary or quiet_polls >= _KEEP_ALIVE_POLLS:
            quiet_polls, last_summary = 0, summary
            yield _event("progress", summary)
        await asyncio.sleep(_POLL_S)


def _event(name: str, content: BaseModel) -> str:
    return f"event: {name}\ndata: {content.model_dump_json()}\n\n"

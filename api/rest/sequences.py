"""Routes that check and start sequences."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import anyio
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from api.rest.common import FileName, Live, RunId, content, examples, new_router
from api.rest.idempotency import Once
from api.rest.uploads import file_body, only, uploaded
from rig.errors import BadInput
from rig.language.expansion import Simulates, build_sequence
from rig.language.source import json_schema
from rig.models.documents import Document, parse_document
from rig.models.requests import Plan, RunRequest, StoredReplay, Suite
from rig.models.run import Run
from rig.models.sequence import Sequence
from sequences.library import LIBRARY, describe_suites, load_suite, suite_text

router = new_router("sequences")
ResultT = TypeVar("ResultT")

_PLANNERS = anyio.CapacityLimiter(2)
_READ = {"pattern": "random", "block_size": "4k", "read": "100%", "duration": "5s"}
RunBody = Annotated[
    RunRequest,
    examples(
        suite={"suite": "demo", "parameters": {"duration": "1s"}},
        sequence={"sequence": {"steps": [{"idle": {"duration": "2s"}}, {"workload": _READ}]}},
    ),
]


async def _in_turn(work: Callable[[], ResultT]) -> ResultT:
    """Planning has threads of its own, so that a rush of plans leaves the other routes theirs."""
    return await anyio.to_thread.run_sync(work, limiter=_PLANNERS)


def _sequence(request: RunRequest, simulates: Simulates) -> Sequence:
    written: object = request.sequence
    given = [it for it in (request.suite, written, request.yaml) if it is not None]
    if len(given) != 1 or not isinstance(written, dict | None):
        raise BadInput(
            "Give one of `suite`, a name, `sequence`, an object, and `yaml`.", "sequence"
        )
    if request.suite is not None:
        return load_suite(request.suite, request.parameters, simulates)
    if written is None:
        document = parse_document(request.yaml or "", "The YAML")
    else:
        document = Document("The sequence", written, root=("sequence",))
    return build_sequence(document, request.parameters, LIBRARY.suite, simulates)


@router.get("/suites")
def list_suites() -> list[Suite]:
    """The shipped suites, with their parameters."""
    return describe_suites()


@router.get("/suites/{name}")
def get_suite(name: str) -> dict[str, Any]:
    """A suite as it is written, to change and send back."""
    return dict(LIBRARY.suite(name).content)


@router.get(
    "/suites/{name}/yaml", response_class=Response, responses={200: content("application/yaml")}
)
def get_suite_text(name: str) -> Response:
    """The same as text, with its comments."""
    LIBRARY.suite(name)
    return Response(suite_text(name), media_type="application/yaml")


@router.get("/schemas/sequence")
def get_sequence_schema() -> dict[str, Any]:
    """The JSON Schema of a sequence."""
    return json_schema()


@router.post(
    "/replays", status_code=201, openapi_extra=file_body("application/octet-stream", "file")
)
async def add_replay(service: Live, request: Request, name: FileName = "upload") -> StoredReplay:
    """Store a fio iolog or a blktrace for a `replay` step. The body is the file itself."""
    async with uploaded(service, request, name, "file") as files:
        return await run_in_threadpool(service.add_replay, only(files["file"], "file").path, name)


@router.post("/plans")
async def plan_run(service: Live, request: RunBody) -> Plan:
    """A dry run: check a sequence against the bench, and list what it would do."""
    return await _in_turn(lambda: service.plan(_sequence(request, service.simulates)))


@router.post("/runs", status_code=202)
async def start_run(service: Live, request: RunBody, once: Once) -> Run:
    """Check a sequence in full, and queue it."""

    def start() -> Run:
        return service.start_sequence(_sequence(request, service.simulates))

    return await _in_turn(lambda: once(start))


@router.get("/runs/{run_id}/resume")
async def plan_resume(service: Live, run_id: RunId) -> Plan:
    """A dry run of resuming it."""
    return await _in_turn(lambda: service.plan_resume(run_id))


@router.post("/runs/{run_id}/resume", status_code=202)
async def resume_run(service: Live, run_id: RunId, once: Once) -> Run:
    """Queue the rest of a run that was interrupted, was cancelled or failed."""
    return await _in_turn(lambda: once(lambda: service.resume(run_id)))

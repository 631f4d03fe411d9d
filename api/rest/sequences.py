"""Routes that check and start sequences."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import anyio
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, GetJsonSchemaHandler, TypeAdapter

from api.rest.common import FileName, Live, RunId, content, examples, new_router
from api.rest.idempotency import Once
from api.rest.uploads import file_body, only, uploaded
from rig.errors import BadInput
from rig.language.kinds import StepKinds
from rig.language.source import json_schema, written_model
from rig.models.documents import Document, parse_document
from rig.models.meta import WithMeta
from rig.models.requests import Plan, StoredReplay, Suite
from rig.models.run import Run
from rig.models.sequence import Sequence
from sequences.bench.service import Service
from sequences.library import describe_suites, shipped_library, suite_text

router = new_router("sequences")
ResultT = TypeVar("ResultT")

_PLANNERS = anyio.CapacityLimiter(2)
_READ = {"pattern": "random", "block_size": "4k", "read": "100%", "duration": "5s"}


class _AsWritten:
    """Describes a sequence in the OpenAPI document, with the kinds of step that are installed."""

    def __get_pydantic_json_schema__(self, _: object, handler: GetJsonSchemaHandler) -> Any:
        written: Any = written_model(StepKinds().actions)
        return handler(TypeAdapter(written | None).core_schema)


class RunRequest(WithMeta):
    """Either a shipped suite or a whole sequence."""

    suite: str | None = None
    # Validated later, once its parameters are filled in.
    sequence: Annotated[Any, _AsWritten()] = None
    yaml: str | None = Field(
        None, max_length=200_000, description="A sequence as text. Errors then give its line."
    )
    parameters: dict[str, Any] = Field({}, description="Overrides for the sequence's own.")


RunBody = Annotated[
    RunRequest,
    examples(
        suite={"suite": "demo", "parameters": {"duration": "1s"}},
        sequence={"sequence": {"steps": [{"idle": {"duration": "2s"}}, {"workload": _READ}]}},
    ),
]


async def _in_planning_thread(work: Callable[[], ResultT]) -> ResultT:
    """Runs `work` in the planning threads, so that many plans cannot block other routes."""
    return await anyio.to_thread.run_sync(work, limiter=_PLANNERS)


def _sequence(request: RunRequest, service: Service) -> Sequence:
    written: object = request.sequence
    given = [it for it in (request.suite, written, request.yaml) if it is not None]
    if len(given) != 1 or not isinstance(written, dict | None):
        raise BadInput(
            "Give one of `suite`, a name, `sequence`, an object, and `yaml`.", "sequence"
        )
    library = shipped_library(service.sequences.kinds)
    if request.suite is not None:
        document = library.suite(request.suite)
    elif written is None:
        document = parse_document(request.yaml or "", "The YAML")
    else:
        document = Document("The sequence", written, root=("sequence",))
    return library.build(document, request.parameters, service.stations.simulates)


@router.get("/suites")
def list_suites() -> list[Suite]:
    """List the shipped suites, with their parameters."""
    return describe_suites()


@router.get("/suites/{name}")
def get_suite(service: Live, name: str) -> dict[str, Any]:
    """Get a suite as it is written, which you can change and send back as a sequence."""
    return dict(shipped_library(service.sequences.kinds).suite(name).content)


@router.get(
    "/suites/{name}/yaml", response_class=Response, responses={200: content("application/yaml")}
)
def get_suite_text(service: Live, name: str) -> Response:
    """Get a suite's YAML text, with its comments."""
    shipped_library(service.sequences.kinds).suite(name)
    return Response(suite_text(name), media_type="application/yaml")


@router.get("/schemas/sequence")
def get_sequence_schema(service: Live) -> dict[str, Any]:
    """Get the JSON Schema of a sequence."""
    return json_schema(service.sequences.kinds.actions)


@router.post(
    "/replays", status_code=201, openapi_extra=file_body("application/octet-stream", "file")
)
async def add_replay(service: Live, request: Request, name: FileName = "upload") -> StoredReplay:
    """Store a fio iolog or a blktrace for a `replay` step. The body is the file itself."""
    async with uploaded(service, request, name, "file") as files:
        return await run_in_threadpool(
            service.runs.add_replay, only(files["file"], "file").path, name
        )


@router.post("/plans")
async def plan_run(service: Live, request: RunBody) -> Plan:
    """Check a sequence against the bench and list what it would do, without running it."""
    return await _in_planning_thread(lambda: service.sequences.plan(_sequence(request, service)))


@router.post("/runs", status_code=202)
async def start_run(service: Live, request: RunBody, once: Once) -> Run:
    """Check a sequence in full, and queue it."""

    def start() -> Run:
        return service.sequences.start(_sequence(request, service), request.meta)

    return await _in_planning_thread(lambda: once(start))


@router.get("/runs/{run_id}/resume")
async def plan_resume(service: Live, run_id: RunId) -> Plan:
    """List what resuming a run would do, without running it."""
    return await _in_planning_thread(lambda: service.sequences.plan_resume(run_id))


@router.post("/runs/{run_id}/resume", status_code=202)
async def resume_run(service: Live, run_id: RunId, once: Once) -> Run:
    """Queue the rest of a run that was interrupted, was cancelled or failed."""
    return await _in_planning_thread(lambda: once(lambda: service.sequences.resume(run_id)))

"""The routes under /api/v1."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from api.rest.errors import PROBLEMS
from api.rest.events import run_events
from rig.errors import BadInput
from rig.importers.run import ImportOptions, import_file
from rig.models.bench import BenchState, Diagnosis, TargetReport
from rig.models.documents import Document, nearest_hint
from rig.models.power import PowerChange, PowerState
from rig.models.requests import MarkRequest, Plan, RecordingRequest, RunRequest, ZeroRequest
from rig.models.run import Mark, PowerFigures, Run, RunSummary, TraceView
from rig.models.sequence import Sequence, build_sequence
from sequences.library import SUITES, load_suite
from sequences.service import Service


async def _known_query(request: Request) -> None:
    """Or `?start=5` would quietly give the figures of the whole run."""
    known = [parameter.alias for parameter in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            raise BadInput(f"{name[:40]}: unknown parameter. {nearest_hint(name, known)}", name)


router = APIRouter(
    prefix="/api/v1",
    responses=PROBLEMS,
    dependencies=[Depends(_known_query)],
    generate_unique_id_function=lambda route: route.name,
)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def _examples(**values: object) -> Any:
    return Body(openapi_examples={name: {"value": value} for name, value in values.items()})


_READ = {"pattern": "random", "block_size": "4k", "read": "100%", "duration": "5s"}
_DIP = [{"at": "1ms", "offset": "-250mV", "ramp": True}, {"at": "10ms", "offset": 0}]

Live = Annotated[Service, Depends(_service)]
RunId = Annotated[str, Path(description="A run's id, or a start that only one id has.")]
StartTime = Annotated[float | None, Query(description="Run time; default the trace's start.")]
EndTime = Annotated[float | None, Query(description="Run time; default the trace's end.")]
RunBody = Annotated[
    RunRequest,
    _examples(
        suite={"suite": "demo", "parameters": {"duration": "1s"}},
        sequence={"sequence": {"steps": [{"idle": {"duration": "2s"}}, {"workload": _READ}]}},
    ),
]


def _sequence(request: RunRequest) -> Sequence:
    content: object = request.sequence
    if request.suite is not None and content is None:
        return load_suite(request.suite, request.parameters)
    if request.suite is None and isinstance(content, dict):
        document = Document("The sequence", content, root=("sequence",))
        return build_sequence(document, request.parameters)
    raise BadInput("Give either `suite`, a name, or `sequence`, an object.", "sequence")


def _located(run: Run, response: Response) -> Run:
    response.headers["Location"] = f"{router.prefix}/runs/{run.id}"
    return run


@router.get("/bench", tags=["bench"])
def get_bench(service: Live) -> BenchState:
    """The meter, its outputs, the targets and the queue."""
    return service.bench_state()


@router.get("/bench/power", tags=["bench"])
def get_power(service: Live) -> PowerState:
    """The outputs, and each rail's allowed range."""
    return service.change_power(PowerChange())


@router.post("/bench/power", tags=["bench"])
def change_power(
    service: Live,
    change: Annotated[
        PowerChange,
        _examples(
            off={"on": False},
            cycle={"cycle": "2s"},
            margin={"volts": {"5V": "4.75V"}},
            pattern={"pattern": {"rails": {"5V": _DIP}, "repeats": 3}},
        ),
    ],
) -> PowerState:
    """Change the outputs. Refused while a sequence runs, or outside a rail's range."""
    return service.change_power(change)


@router.get("/bench/targets", tags=["bench"])
def get_targets(service: Live) -> list[TargetReport]:
    """Ask each drive for its features and SMART. That wakes it, so it is refused during a run."""
    return service.targets()


@router.post("/bench/checks", tags=["bench"])
def check_bench(service: Live) -> Diagnosis:
    """Check the bench from end to end, with a short capture. No output changes."""
    return service.diagnose()


@router.get("/suites", tags=["runs"])
def list_suites() -> list[Sequence]:
    """The shipped suites, with their parameters at the defaults."""
    return [load_suite(name, {}) for name in SUITES]


@router.post("/plans", tags=["runs"])
def plan_run(service: Live, request: RunBody) -> Plan:
    """A dry run: check a sequence against the bench, and list what it would do."""
    return service.plan(_sequence(request))


@router.post("/runs", status_code=202, tags=["runs"])
def start_run(service: Live, request: RunBody, response: Response) -> Run:
    """Check a sequence in full, and queue it."""
    return _located(service.start_sequence(_sequence(request)), response)


@router.post("/recordings", status_code=202, tags=["recordings"])
def start_recording(
    service: Live,
    response: Response,
    request: Annotated[
        RecordingRequest | None, _examples(open={"name": "boot"}, timed={"duration": "30s"})
    ] = None,
) -> Run:
    """Queue a capture with no I/O. It is a run like any other."""
    return _located(service.start_recording(request or RecordingRequest()), response)


@router.post("/zeros", status_code=202, tags=["recordings"])
def start_zero(
    service: Live,
    response: Response,
    request: Annotated[ZeroRequest | None, _examples(zero={"duration": "5s"})] = None,
) -> Run:
    """Queue a capture with the outputs on and no drive. Its segment has each rail's `zero`."""
    return _located(service.start_zero(request or ZeroRequest()), response)


@router.post("/runs/{run_id}/marks", status_code=201, tags=["recordings"])
def add_mark(
    service: Live, run_id: RunId, request: Annotated[MarkRequest, _examples(mark={"name": "copy"})]
) -> Mark:
    """Name this moment. The stretch up to the next mark becomes a segment."""
    return service.mark(run_id, request.name)


@router.post("/runs/{run_id}/stop", tags=["recordings"])
def stop_recording(service: Live, run_id: RunId) -> Run:
    """End a recording, and return it with its figures."""
    return service.stop(run_id)


@router.post(
    "/imports",
    status_code=201,
    tags=["runs"],
    openapi_extra={"requestBody": {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
async def import_capture(
    service: Live,
    request: Request,
    response: Response,
    name: Annotated[str, Query(min_length=1, max_length=200)] = "upload.csv",
    window: Annotated[list[str] | None, Query(examples=[["load=1.5:4"]])] = None,
    volts: Annotated[str | None, Query(examples=["3.3"])] = None,
    period: Annotated[str | None, Query(examples=["4us"])] = None,
) -> Run:
    """Store a capture made elsewhere. The body is the file itself."""
    options = ImportOptions.parse(window or [], volts, period)
    with service.store.scratch() as scratch:
        with (scratch / "upload").open("wb") as file:
            async for chunk in request.stream():
                await run_in_threadpool(file.write, chunk)
        run = await run_in_threadpool(import_file, service.store, scratch / "upload", name, options)
    return _located(run, response)


@router.get("/runs", tags=["runs"])
def list_runs(
    service: Live,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**12)] = 0,
) -> list[RunSummary]:
    """Newest first."""
    return service.runs(limit, offset)


@router.get("/runs/{run_id}", tags=["runs"])
def get_run(service: Live, run_id: RunId, segments: bool = True) -> Run:
    """The run document. `segments=false` makes it light enough to poll."""
    return service.run(run_id, 0 if segments else None)


@router.post("/runs/{run_id}/cancel", status_code=202, tags=["runs"])
def cancel_run(service: Live, run_id: RunId) -> Run:
    """Stop a queued or running run. What it has measured is kept."""
    return service.cancel(run_id)


@router.get(
    "/runs/{run_id}/events",
    tags=["runs"],
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}},
)
def watch_run(service: Live, run_id: RunId, request: Request) -> StreamingResponse:
    """Server-sent events: `progress` and `end` carry a RunSummary, and `segment` a Segment."""
    run = service.run(run_id, first_segment=None)
    return StreamingResponse(
        run_events(service, run.id, request.app.state.shutting_down),
        media_type="text/event-stream",
        headers={"Cache-Control": "no-cache"},
    )


@router.get("/runs/{run_id}/stats", tags=["traces"])
def get_stats(
    service: Live, run_id: RunId, start_s: StartTime = None, end_s: EndTime = None
) -> PowerFigures:
    """The power figures of any window, also while the run is going on."""
    return service.stats(run_id, start_s, end_s)


@router.get("/runs/{run_id}/view", tags=["traces"])
def get_view(
    service: Live,
    run_id: RunId,
    start_s: StartTime = None,
    end_s: EndTime = None,
    points: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> TraceView:
    """Minimum, mean and maximum power at so many points. No spike is lost at any zoom."""
    return service.view(run_id, start_s, end_s, points)

"""What the routes share."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Path, Query, Request, Response

from api.rest.errors import PROBLEMS
from rig.errors import BadInput
from rig.models.documents import nearest_hint
from rig.models.run import Run
from sequences.bench.service import Service

_PREFIX = "/api/v1"


async def _refuse_unknown_query(request: Request) -> None:
    """Refuses unknown query keys, so that `?start=5` cannot give the whole run's figures."""
    known = [
        name
        for parameter in request.scope["route"].dependant.query_params
        for name in getattr(parameter.field_info.annotation, "model_fields", [parameter.alias])
    ]
    for name in request.query_params:
        if name not in known:
            raise BadInput(f"{name[:40]}: unknown parameter. {nearest_hint(name, known)}", name)


def new_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix=_PREFIX,
        tags=[tag],
        responses=PROBLEMS,
        dependencies=[Depends(_refuse_unknown_query)],
        generate_unique_id_function=lambda route: route.name,
    )


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def examples(**values: object) -> Any:
    return Body(openapi_examples={name: {"value": value} for name, value in values.items()})


def content(media_type: str) -> dict[str, Any]:
    """Describes for OpenAPI a response body that is not JSON."""
    return {"content": {media_type: {"schema": {"type": "string"}}}}


def located(run: Run, response: Response) -> Run:
    response.headers["Location"] = f"{_PREFIX}/runs/{run.id}"
    return run


Live = Annotated[Service, Depends(_service)]
RunId = Annotated[str, Path(description="A run's id, or a start that only one id has.")]
StartTime = Annotated[float | None, Query(description="Run time; default the trace's start.")]
EndTime = Annotated[float | None, Query(description="Run time; default the trace's end.")]
MetaPairs = Annotated[list[str] | None, Query(max_length=100, examples=[["build=1.10"]])]
FileName = Annotated[str, Query(min_length=1, max_length=200)]

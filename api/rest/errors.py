"""Every error as the same small document."""

import json
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from rig.client import HTTP_STATUS
from rig.errors import RigError, describe
from rig.models.documents import explain, field_path


class Problem(BaseModel):
    detail: str = Field(
        description="The cause and the fix.",
        examples=["sequence.steps[0].workload.blocksize: unknown key. Did you mean 'block_size'?"],
    )
    field: str | None = Field(None, examples=["sequence.steps[0].workload.blocksize"])


PROBLEMS: dict[int | str, dict[str, Any]] = {
    404: {"model": Problem, "description": "No such run"},
    409: {"model": Problem, "description": "Unsafe or impossible as things stand"},
    422: {"model": Problem, "description": "Bad input"},
    503: {"model": Problem, "description": "The meter or drive does not answer"},
}


def problem(status: int, detail: str, field: str | None = None) -> Response:
    # json.dumps escapes what UTF-8 cannot hold, such as a lone surrogate in a caller's text.
    body = json.dumps({"detail": detail, "field": field})
    return Response(body, status, media_type="application/json")


def add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(RigError)
    @app.exception_handler(OSError)
    def expected(_: Request, error: Exception) -> Response:
        status = next((code for kind, code in HTTP_STATUS.items() if isinstance(error, kind)), 500)
        return problem(status, describe(error), getattr(error, "field", None))

    @app.exception_handler(HTTPException)
    def routing(request: Request, error: HTTPException) -> Response:
        where = f"{request.method} {request.url.path}"
        return problem(error.status_code, f"{where}: {error.detail}. See /openapi.json.")

    @app.exception_handler(RequestValidationError)
    def invalid(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        field = field_path(first["loc"][1:])
        if first["type"] == "value_error" and not field:  # the keys contradict each other
            return problem(422, explain(first))
        if first["type"] == "json_invalid" or not field:
            return problem(
                422, "The body is not a JSON object. Send one, as Content-Type: application/json."
            )
        return problem(422, f"{field}: {explain(first)}", field)

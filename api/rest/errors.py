"""Turns every error into a JSON document with `detail` and `field`."""

import json
import logging
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from rig.client.http import HTTP_STATUS
from rig.errors import RigError, describe
from rig.models.documents import explain, field_path

log = logging.getLogger(__name__)


class Problem(BaseModel):
    detail: str = Field(
        description="The cause and the fix.",
        examples=["sequence.steps[0].workload.blocksize: unknown key. Did you mean 'block_size'?"],
    )
    field: str | None = Field(None, examples=["sequence.steps[0].workload.blocksize"])
    remedy: str | None = Field(
        None, description="Names a fix that a client may have a control for."
    )
    cause: str | None = Field(None, description="With a `remedy`, the detail without that fix.")


PROBLEMS: dict[int | str, dict[str, Any]] = {
    401: {"model": Problem, "description": "It needs a token"},
    403: {"model": Problem, "description": "The token may only read, or it is another user's"},
    404: {"model": Problem, "description": "No such run"},
    409: {"model": Problem, "description": "Unsafe or impossible as things stand"},
    422: {"model": Problem, "description": "Bad input"},
    503: {"model": Problem, "description": "The meter or drive does not answer"},
}


def problem(status: int, detail: str, field: str | None = None, **more: str) -> Response:
    # json.dumps escapes what UTF-8 cannot hold, such as a lone surrogate in a caller's text.
    body = json.dumps({"detail": detail, "field": field, **more})
    return Response(body, status, media_type="application/json")


def add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(RigError)
    @app.exception_handler(OSError)
    def expected(_: Request, error: Exception) -> Response:
        status = next((code for kind, code in HTTP_STATUS.items() if isinstance(error, kind)), 500)
        if status == 500:
            log.error("%s", describe(error))
        if isinstance(error, RigError) and error.remedy:
            return problem(status, str(error), error.field, remedy=error.remedy, cause=error.cause)
        return problem(status, describe(error), getattr(error, "field", None))

    @app.exception_handler(ClientDisconnect)
    def gone(*_: object) -> Response:
        return problem(400, "The body was cut short. Send it again.")

    @app.exception_handler(HTTPException)
    def routing(request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, RecursionError):
            return problem(422, "The body nests too deeply. Simplify it.")
        if error.status_code in (408, 413):
            return problem(error.status_code, error.detail)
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

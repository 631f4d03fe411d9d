"""The FastAPI app."""

import warnings
from collections.abc import Callable
from importlib.metadata import version

from fastapi import FastAPI, Security
from fastapi.security import HTTPBearer
from pydantic.warnings import UnsupportedFieldAttributeWarning

from api.rest import (
    bench,
    drives,
    exchange,
    figures,
    gates,
    recordings,
    runs,
    sequences,
    traces,
    upkeep,
)
from api.rest.access import Access
from api.rest.errors import add_error_handlers
from api.rest.limits import Limits
from api.rest.metrics import add_metrics
from api.rest.page import add_page
from api.rest.tokens import Tokens
from sequences.bench.service import Service

_ROUTES = bench, sequences, recordings, runs, gates, figures, traces, exchange, drives, upkeep
_BEARER = HTTPBearer(auto_error=False, description="Needed if the service has tokens.")


def create_app(
    service: Service, shutting_down: Callable[[], bool], tokens: Tokens, max_upload_bytes: int
) -> FastAPI:
    # FastAPI hides this about its own body fields, but not once a model's build is deferred.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    app = FastAPI(
        title="powerrig",
        version=version("powerrig"),
        summary="Power per workload on a drive bench. Units are in the field names.",
        # FastAPI's own pages load from a CDN, and benches are often offline.
        docs_url=None,
        redoc_url=None,
    )
    app.state.service = service
    app.state.shutting_down = shutting_down
    app.state.tokens = tokens
    for routes in _ROUTES:
        # Only for the OpenAPI document. `Access` guards every route, named here or not.
        app.include_router(routes.router, dependencies=[Security(_BEARER)])
    app.add_api_route("/health", upkeep.get_health, include_in_schema=False)
    app.add_middleware(Limits, max_upload_bytes)
    app.add_middleware(Access, tokens)
    add_error_handlers(app)
    add_metrics(app, service)
    add_page(app)
    return app

"""The FastAPI app, and serving it."""

import socket
import threading
import warnings
from collections.abc import Callable
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI
from pydantic.warnings import UnsupportedFieldAttributeWarning

from api.rest import bench, drives, exchange, recordings, runs, sequences, traces
from api.rest.access import LocalOnly, is_loopback
from api.rest.errors import add_error_handlers
from api.rest.page import add_page
from rig.errors import BadInput
from sequences.service import Service


def create_app(service: Service, shutting_down: Callable[[], bool]) -> FastAPI:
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
    for routes in (bench, sequences, recordings, runs, traces, exchange, drives):
        app.include_router(routes.router)
    app.add_middleware(LocalOnly)
    add_error_handlers(app)
    add_page(app)
    return app


def listen(host: str, port: int) -> socket.socket:
    if not is_loopback(host):
        raise BadInput(
            f"--host {host} is not a loopback address. The service has no logins, and it can cut "
            "power and overwrite data: use 127.0.0.1, and an ssh tunnel from elsewhere."
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise BadInput(f"Cannot listen on {host}:{port}: {cause}. Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    def __init__(self, service: Service, stop: threading.Event) -> None:
        app = create_app(service, lambda: self.should_exit)
        super().__init__(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=10))
        self._stop = stop

    async def on_tick(self, counter: int) -> bool:
        self.should_exit |= self._stop.is_set()
        return await super().on_tick(counter)


def serve(service: Service, listener: socket.socket, stop: threading.Event) -> None:
    """Until SIGINT, SIGTERM or `stop`."""
    _Server(service, stop).run([listener])

"""Keeping the service to this computer's own users, as it has no logins."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from api.rest.errors import problem


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class LocalOnly:
    """Refuses what a foreign web page can make a browser send to a loopback address."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and not _from_here(Headers(scope=scope)):
            app = problem(403, "Only requests from this computer are served. Use 127.0.0.1.")
        await app(scope, receive, send)


def _from_here(headers: Headers) -> bool:
    host = headers.get("host", "")
    try:
        named_locally = is_loopback(urlsplit(f"//{host}").hostname)
    except ValueError:
        return False
    return named_locally and headers.get("origin") in (None, f"http://{host}")

"""Admits only the service's own user or, if the service has tokens, their holders."""

import logging
from urllib.parse import parse_qsl, urlencode, urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from api.rest.errors import problem
from api.rest.local_users import socket_owner, trusted_uids, user_name
from api.rest.tokens import Caller, Tokens
from rig.storage import audit
from rig.tls import is_loopback

_HEALTH = "/health", "/api/v1/health"
# These need no token, as the page must load before it can ask for one.
_PAGES, _PAGE_FOLDERS = ("/", "/docs", "/openapi.json"), ("/page/", "/swagger/")
_READING_POSTS = tuple(f"/api/v1/{name}" for name in ("plans", "reports", "previews", "tickets"))

log = logging.getLogger(__name__)


class Access:
    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app, self._tokens = app, tokens
        self._trusted_uids = trusted_uids()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] != "lifespan" else None
        if refusal:
            address = (scope.get("client") or ["?"])[0]
            log.info("Refused %r from %s: %d", scope["path"][:80], address, refusal.status_code)
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers, path = Headers(scope=scope), scope["path"]
        only_reads = scope.get("method") in ("GET", "HEAD")
        is_page = path in _PAGES or path.startswith(_PAGE_FOLDERS)
        is_public = only_reads and (is_page or path in _HEALTH)
        if not self._tokens and not _is_named_locally(headers):  # DNS rebinding
            return problem(403, "Only requests from this computer are served. Use 127.0.0.1.")
        if _is_from_another_site(headers) and not is_public:
            return problem(403, "Another site's page may not call this service. Use its own page.")
        if is_public and (self._tokens or path in _HEALTH):
            return None
        if not self._tokens:
            return self._refusal_by_user(scope)
        if (caller := self._caller(scope, headers)) is None:
            refusal = problem(
                401,
                "This service needs a valid token. Set RIG_TOKEN, or send `Authorization: Bearer`.",
            )
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        if not (caller.may_operate or only_reads or path in _READING_POSTS):
            return problem(403, f"The token of {caller.name} may only read. Use an operator's.")
        audit.caller.set(caller.name)
        scope.setdefault("state", {})["may_operate"] = caller.may_operate
        return None

    def _refusal_by_user(self, scope: Scope) -> Response | None:
        client, server = scope.get("client"), scope.get("server")
        uid = socket_owner(client, server) if client and server else None
        if uid is not None and uid in self._trusted_uids:
            audit.caller.set(user_name(uid))
            return None
        served = " and ".join(map(user_name, sorted(self._trusted_uids, reverse=True)))
        stranger = "an unknown user" if uid is None else user_name(uid)
        return problem(
            403,
            f"This service has no tokens, so it serves only {served}, not {stranger}. To share it, "
            "start `rig serve` with --tokens and set RIG_TOKEN to yours. See docs/service.md.",
        )

    def _caller(self, scope: Scope, headers: Headers) -> Caller | None:
        query = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
        if scope.get("method") == "GET" and (ticket := dict(query).get("ticket")):
            scope["query_string"] = urlencode([it for it in query if it[0] != "ticket"]).encode()
            return self._tokens.redeem(ticket)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        return self._tokens.caller(token.strip()) if scheme.lower() == "bearer" else None


def _is_named_locally(headers: Headers) -> bool:
    try:
        return is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname)
    except ValueError:
        return False


def _is_from_another_site(headers: Headers) -> bool:
    """Checks Sec-Fetch-Site as well as Origin, which an image or a link does not send."""
    own = [None, *(f"{scheme}://{headers.get('host')}" for scheme in ("http", "https"))]
    fetched_from = headers.get("sec-fetch-site")
    return headers.get("origin") not in own or fetched_from in ("cross-site", "same-site")

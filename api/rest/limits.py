"""Refuses requests that are too large or too many at once. See docs/guarantees.md."""

import asyncio
import re

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.rest.errors import problem
from rig.units import rough_bytes

MAX_BODY_BYTES = 16_000_000
MAX_STREAMS = 32

_UPLOAD = re.compile(r"/api/v1/(imports|entered|replays|runs/[^/]+/analyses)")
_STREAM = re.compile(
    r"/api/v1/(reports|previews|table|runs/[^/]+/(events|events-above|explanation|samples|export))"
)
_BODY_SILENCE_S = 60


class Limits:
    def __init__(self, app: ASGIApp, max_upload_bytes: int) -> None:
        self._app, self._max_upload_bytes = app, max_upload_bytes
        self._streams = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_upload, is_stream = (bool(it.fullmatch(scope["path"])) for it in (_UPLOAD, _STREAM))
        most_bytes = self._max_upload_bytes if is_upload else MAX_BODY_BYTES
        too_large = f"The body is over {rough_bytes(most_bytes)}. " + (
            "Use `rig import` on the service's computer, or raise its --max-upload."
            if is_upload
            else "Send a smaller one."
        )
        length = Headers(scope=scope).get("content-length", "")
        if length.isdecimal() and int(length) > most_bytes:
            return await problem(413, too_large)(scope, receive, send)
        if is_stream and self._streams >= MAX_STREAMS:
            busy = f"{MAX_STREAMS} streams are open already. Close one, or try again shortly."
            return await problem(429, busy)(scope, receive, send)
        read_bytes, has_more = 0, True

        async def counted() -> Message:
            nonlocal read_bytes, has_more
            try:
                async with asyncio.timeout(_BODY_SILENCE_S if has_more else None):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "The body stopped coming. Send it again.") from None
            read_bytes, has_more = (
                read_bytes + len(message.get("body", b"")),
                message.get("more_body", False),
            )
            if read_bytes > most_bytes:
                raise HTTPException(413, too_large)
            return message

        self._streams += is_stream
        try:
            return await self._app(scope, counted, send)
        finally:
            self._streams -= is_stream

"""A streamed response that lets go of what it reads, also when its caller hangs up."""

from collections.abc import Generator, Iterator, Mapping

from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send


class Download(StreamingResponse):
    def __init__(
        self, chunks: Iterator[bytes], media_type: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(chunks, media_type=media_type, headers=headers)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            if isinstance(self._chunks, Generator):  # Starlette leaves it to the garbage collector
                await run_in_threadpool(self._chunks.close)

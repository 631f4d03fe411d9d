"""Keeps a request that is repeated after a lost answer from starting a second run."""

import hashlib
import threading
from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Header, Request, Response

from api.rest.common import Live, located
from rig.errors import Refused
from rig.models.run import Run
from rig.storage import audit

Starter = Callable[[Callable[[], Run]], Run]

_ONE_AT_A_TIME = threading.Lock()  # the first try may still be under way


async def _starter(
    service: Live,
    request: Request,
    response: Response,
    idempotency_key: Annotated[
        str | None,
        Header(max_length=200, description="Any text. The same again gives the same run."),
    ] = None,
) -> Starter:
    digest = hashlib.sha256(request.url.path.encode() + await request.body()).hexdigest()
    key, catalog = f"{audit.who()}\n{idempotency_key}", service.store.catalog

    def start_once(start: Callable[[], Run]) -> Run:
        if not idempotency_key:
            return located(start(), response)
        with _ONE_AT_A_TIME:
            if (earlier := catalog.request(key)) is None:
                catalog.save_request(key, digest, (run := start()).id)
                return located(run, response)
        if earlier[0] != digest:
            raise Refused(
                f"That Idempotency-Key started run {earlier[1]} by another request. Use a new one."
            )
        return located(service.runs.get(earlier[1]), response)

    return start_once


Once = Annotated[Starter, Depends(_starter)]

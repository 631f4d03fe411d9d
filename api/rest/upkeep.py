"""Routes for looking after a service: its health, its audit log and its stored data."""

import shutil
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic import BaseModel

from api.rest.common import Live, RunId, new_router
from rig.capture.recorder import RESERVE_BYTES
from rig.errors import RigError
from rig.models.fields import KeptBins
from rig.models.upkeep import AuditEntry, Pruning, ServiceHealth, Verification
from rig.storage import audit

router = new_router("upkeep")


@router.get("/health", responses={503: {"model": ServiceHealth}})
def get_health(service: Live, response: Response) -> ServiceHealth:
    """Check that the service can take and store a run. This needs no token and no meter."""
    problems = [] if service.is_working else ["The runner has stopped. Restart the service."]
    try:
        service.store.catalog.newest(1, 0)
        if shutil.disk_usage(service.store.folder).free < 2 * RESERVE_BYTES:
            problems.append("The disk has under 1 GiB free. See `rig prune`.")
    except (RigError, OSError):
        problems.append("The data directory cannot be read. Run `rig verify`.")
    response.status_code = 503 if problems else 200
    return ServiceHealth(ok=not problems, problems=problems)


@router.get("/audit")
def get_audit(
    service: Live, limit: Annotated[int, Query(ge=1, le=100_000)] = 100
) -> list[AuditEntry]:
    """List the latest changes of power and settings, and destructive steps, oldest first."""
    return service.runs.audit(limit)


@router.post("/verifications")
def verify_data(
    service: Live,
    run: Annotated[list[str] | None, Query(description="Default: all stored data.")] = None,
    repair: bool = True,
) -> Verification:
    """Check stored files against their checksums, and rebuild damaged summaries."""
    return service.runs.verify(run or [], repair, lambda _: None)


@router.post("/runs/{run_id}/prune")
def prune_run(
    service: Live, run_id: RunId, dry_run: bool = False, keep: KeptBins | None = None
) -> Pruning:
    """Delete a run's samples for good. Its figures and summaries stay."""
    return service.runs.prune(run_id, dry_run, keep)


class Caller(BaseModel):
    name: str
    role: Literal["operator", "reader"]


@router.get("/caller")
async def get_caller(request: Request) -> Caller:
    """Say who the service takes you for, and whether you may change anything."""
    may_operate = getattr(request.state, "may_operate", True)
    return Caller(name=audit.who(), role="operator" if may_operate else "reader")


@router.post("/tickets", status_code=201)
async def new_ticket(request: Request) -> str | None:
    """Get a `?ticket=` that replaces your token in one GET within a minute. Null if not needed."""
    tokens = request.app.state.tokens
    return tokens.new_ticket(audit.who()) if tokens else None

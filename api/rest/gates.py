"""Routes that keep baselines, and hold runs against them."""

from typing import Annotated

from fastapi import Response

from api.rest.common import Live, RunId, examples, new_router
from rig.models.baseline import Baseline, BaselineRequest, BaselineSummary, GateRequest
from rig.models.run import Run

router = new_router("gates")

_RUNS = ["bc6b7c5c", "e4715152", "0d1f22aa"]


@router.get("/baselines")
def list_baselines(service: Live) -> list[BaselineSummary]:
    """List the named baselines."""
    return service.runs.baselines()


@router.post("/baselines", status_code=201)
def add_baseline(
    service: Live,
    request: Annotated[BaselineRequest, examples(release={"name": "release", "runs": _RUNS})],
) -> BaselineSummary:
    """Store a baseline of some runs. The body may be a baseline's file."""
    return service.runs.add_baseline(request)


@router.get("/baselines/{name}", response_model=Baseline)
def get_baseline(service: Live, name: str) -> Response:
    """Get a baseline as a file to commit."""
    return Response(service.runs.baseline(name).document(), media_type="application/json")


@router.delete("/baselines/{name}", status_code=204)
def delete_baseline(service: Live, name: str) -> None:
    """Delete a baseline. Its runs, and the results of gates that used it, stay."""
    service.runs.delete_baseline(name)


@router.post("/runs/{run_id}/gate")
def gate_run(
    service: Live,
    run_id: RunId,
    request: Annotated[GateRequest, examples(named={"baseline": "release"})],
) -> Run:
    """Hold an ended run against a baseline, and store the result in place of any earlier one."""
    return service.runs.gate(run_id, request)

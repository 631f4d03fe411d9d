"""Routes that take data in and give it out."""

import json
import threading
from collections.abc import Iterator
from typing import Annotated, Literal

from anyio import from_thread
from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import Field
from starlette.requests import ClientDisconnect

from api.rest.common import Live, MetaPairs, RunId, content, examples, located, new_router
from api.rest.downloads import Download
from api.rest.uploads import file_body, only, uploaded
from rig.client.http import NOTE_HEADER
from rig.errors import BadInput
from rig.exports.formats import FILE_TYPES
from rig.models.exports import ExportRequest, TableRequest
from rig.models.meta import meta_from
from rig.models.reports import ReportPreview, ReportSpec
from rig.models.run import Run
from rig.reports.folder import CLAIMS_FILE, embed_pictures, pack
from rig.text import one_line

router = new_router("data in and out")

Text = Annotated[str | None, Query(max_length=200)]
Windows = Annotated[list[str] | None, Query(examples=[["load=1.5:4"]])]
Start = Annotated[str | None, Query(description="Of the trace, with its zone.", max_length=60)]
Offset = Annotated[str | None, Query(description="From the first sample to fio's first I/O.")]
Doubt = Annotated[str | None, Query(description="Of `start` or `offset`.", examples=["20ms"])]
Spec = Annotated[ReportSpec, examples(two_runs={"runs": ["bc6b7c5c", "e4715152"]})]

_REPORT_TYPES = {
    "zip": FILE_TYPES["archive"].media_type,
    "html": "text/html",
    "claims": "text/html",
    "md": "text/markdown",
    "xlsx": FILE_TYPES["xlsx"].media_type,
    "yaml": "application/yaml",
}
_ONE_REPORT = threading.Lock()  # one at a time, to leave CPU for a measurement
_NOTES_IN_HEADER = 12


class ExportQuery(ExportRequest):
    dry_run: bool = Field(False, description="Only that JSON, as the body.")


@router.post("/imports", status_code=201, openapi_extra=file_body("text/csv", "file", "fio"))
async def import_capture(
    service: Live,
    request: Request,
    response: Response,
    name: Text = None,
    window: Windows = None,
    volts: Annotated[str | None, Query(examples=["3.3"])] = None,
    period: Annotated[str | None, Query(examples=["4us"])] = None,
    hold: Annotated[str | None, Query(examples=["5min"])] = None,
    column: Annotated[list[str] | None, Query(examples=[["gpu=W", "2=12V mA"]])] = None,
    start: Start = None,
    offset: Offset = None,
    uncertainty: Doubt = None,
    meta: MetaPairs = None,
) -> Run:
    """Store a capture made elsewhere, or an archive. Send the file, or a form with several."""
    typed = {"window": window, "volts": volts, "period": period, "column": column, "name": name}
    typed |= {"hold": hold, "meta": meta}
    typed |= {"start": start, "offset": offset, "uncertainty": uncertainty}
    async with uploaded(service, request, name or "upload.csv", "file", "fio") as files:
        if not files["file"]:
            raise BadInput("The request holds no file. Send the capture as its body.", "file")
        fio = only(files["fio"], "fio") if files["fio"] else None

        def stop_if_gone(_: float) -> None:
            if from_thread.run(request.is_disconnected):
                raise ClientDisconnect

        run = await run_in_threadpool(
            service.runs.import_files, files["file"], fio, typed, stop_if_gone
        )
    return located(run, response)


@router.post("/runs/{run_id}/analyses", openapi_extra=file_body("application/json", "fio"))
async def analyse_run(
    service: Live,
    request: Request,
    run_id: RunId,
    window: Windows = None,
    start: Start = None,
    offset: Offset = None,
    uncertainty: Doubt = None,
) -> Run:
    """Add windows to a run that has ended. If the body is a fio result, add its jobs too."""
    typed = {"window": window, "start": start, "offset": offset, "uncertainty": uncertainty}
    async with uploaded(service, request, "The body", "fio") as files:
        fio = only(files["fio"], "fio") if files["fio"] else None
        return await run_in_threadpool(service.runs.analyse, run_id, fio, typed)


@router.post("/entered", status_code=201, openapi_extra=file_body("text/csv", "file"))
async def enter_figures(
    service: Live, request: Request, response: Response, name: Text = None, meta: MetaPairs = None
) -> Run:
    """Store figures from a CSV or XLSX file with drive, test, value, unit and date."""
    async with uploaded(service, request, name or "upload.csv", "file") as files:
        file = only(files["file"], "file")
        run = await run_in_threadpool(service.runs.enter, file, name, meta_from(meta))
    return located(run, response)


@router.get(
    "/runs/{run_id}/export",
    response_class=StreamingResponse,
    responses={200: content("application/octet-stream")},
)
def export_run(service: Live, run_id: RunId, query: Annotated[ExportQuery, Query()]) -> Response:
    """Download a run's data. The `Powerrig-Export` header describes the file in JSON."""
    note, chunks = service.runs.export(run_id, query)
    if query.dry_run:
        return JSONResponse(note.model_dump())
    note.notes = [one_line(text, 300) for text in note.notes[:_NOTES_IN_HEADER]]
    headers = _attachment(note.file_name) | {NOTE_HEADER: json.dumps(note.model_dump())}
    return Download(chunks, media_type=FILE_TYPES[query.format].media_type, headers=headers)


@router.get("/table", response_class=StreamingResponse, responses={200: content("text/csv")})
def get_table(service: Live, query: Annotated[TableRequest, Query()]) -> Response:
    """Download one row for each segment of many runs, with its figures and metadata."""
    media_type, headers = FILE_TYPES[query.format].media_type, _attachment(f"table.{query.format}")
    return Download(service.runs.table(query), media_type, headers)


@router.post(
    "/reports", response_class=StreamingResponse, responses={200: content("application/zip")}
)
def make_report(
    service: Live,
    spec: Spec,
    format: Literal["zip", "html", "md", "xlsx", "yaml", "claims"] = "zip",
) -> StreamingResponse:
    """Download a report as a zip, or one file of it. The body may be a saved report."""
    name = CLAIMS_FILE if format == "claims" else f"report.{format}"

    def chunks() -> Iterator[bytes]:
        with service.store.scratch() as scratch:
            with _ONE_REPORT:
                service.runs.report(spec, folder := scratch / "report", lambda _: None)
            if format == "zip":
                pack(folder, folder / name)
            if format == "md":
                embed_pictures(folder)
            if not (folder / name).exists():
                raise BadInput("None of these runs has claims. Choose another format.", "format")
            yield b""
            with (folder / name).open("rb") as file:
                yield from iter(lambda: file.read(1 << 20), b"")

    made = chunks()
    next(made)  # so that a refusal comes before the status line
    headers = _attachment(name)
    return Download(made, media_type=_REPORT_TYPES[format], headers=headers)


@router.post("/previews")
def preview_report(service: Live, spec: Spec, test: Text = None) -> ReportPreview:
    """Get a report's index with only one test's charts, which is much quicker than a report."""
    with _ONE_REPORT:
        return service.runs.preview(spec, test)


def _attachment(file_name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{file_name}"'}

"""Files in a request: the whole body, or the parts of a form. They go straight to scratch space."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from python_multipart import create_form_parser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File

from rig.errors import BadInput
from rig.storage.store import check_room
from rig.text import Upload, one_line
from sequences.bench.service import Service

Uploads = dict[str, list[Upload]]

_MAX_FILES = 500


def file_body(media_type: str, *fields: str) -> dict[str, Any]:
    """For OpenAPI."""
    binary = {"type": "string", "format": "binary"}
    form = {"schema": {"type": "object", "properties": dict.fromkeys(fields, binary)}}
    return {
        "requestBody": {"content": {media_type: {"schema": binary}, "multipart/form-data": form}}
    }


@contextlib.asynccontextmanager
async def uploaded(
    service: Service, request: Request, label: str, *fields: str
) -> AsyncIterator[Uploads]:
    """A plain body is a file of the first field, with that label."""
    uploads: Uploads = {field: [] for field in fields}
    with service.store.scratch() as scratch:
        if (length := request.headers.get("Content-Length", "")).isdecimal():
            check_room(scratch, int(length), "The upload")
        if request.headers.get("Content-Type", "").lower().startswith("multipart/form-data"):
            await _read_form(request, scratch, uploads)
        else:
            with (scratch / "upload").open("wb") as file:
                async for chunk in _chunks(request, scratch):
                    await run_in_threadpool(file.write, chunk)
                uploads[fields[0]] = [Upload(scratch / "upload", label)] * bool(file.tell())
        yield uploads


def only(uploads: list[Upload], field: str) -> Upload:
    if len(uploads) != 1:
        raise BadInput(f"{field}: the request has {len(uploads)} files. Send one.", field)
    return uploads[0]


async def _chunks(request: Request, scratch: Path) -> AsyncIterator[bytes]:
    async for chunk in request.stream():
        check_room(scratch, len(chunk), "The upload")  # it may not have given its length
        yield chunk


async def _read_form(request: Request, scratch: Path, uploads: Uploads) -> None:
    parts: list[File] = []

    def refuse(part: Field | File) -> None:
        name = (part.field_name or b"").decode(errors="replace")[:40]
        raise BadInput(
            f"{name}: the form takes files named {' or '.join(uploads)}. Put options in the query."
        )

    def take(part: File) -> None:
        parts.append(part)
        if (field := (part.field_name or b"").decode(errors="replace")) not in uploads:
            refuse(part)
        if len(parts) > _MAX_FILES:
            raise BadInput(f"The form has over {_MAX_FILES} files. Join some first.")
        if part.in_memory:
            part.flush_to_disk()
        part.file_object.flush()
        label = one_line((part.file_name or b"upload").decode(errors="replace"))
        uploads[field].append(Upload(Path((part.actual_file_name or b"").decode()), label))

    settings = {"UPLOAD_DIR": str(scratch), "UPLOAD_DELETE_TMP": False, "MAX_MEMORY_FILE_SIZE": 0}
    ended: list[bool] = []
    try:
        headers = {"Content-Type": request.headers["Content-Type"].encode("latin-1")}
        parser = create_form_parser(headers, refuse, take, config=settings)
        parser.on_end = lambda: ended.append(True)
        async for chunk in _chunks(request, scratch):
            await run_in_threadpool(parser.write, chunk)
        parser.finalize()
        if not ended:
            raise FormParserError("it is cut short")
    except FormParserError as error:
        raise BadInput(f"The form cannot be read: {error}. Send it again.") from None
    finally:
        for part in parts:
            part.close()

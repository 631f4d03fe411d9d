"""Files in a request: the whole body, or the parts of a form. They go straight to scratch space."""

import contextlib
import logging
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from rig.errors import BadInput
from rig.storage.store import check_room
from rig.text import Upload, one_line
from sequences.bench.service import Service

Uploads = dict[str, list[Upload]]

_MAX_FILES = 500
_FORM, _PLAIN = "multipart/form-data", "application/octet-stream"
# Files go to disk from their first byte. Any other part is held in memory until it is refused.
_SPOOLING = {"MAX_MEMORY_FILE_SIZE": 0, "UPLOAD_DELETE_TMP": False, "MAX_FIELD_SIZE": 65_536}

logging.getLogger("python_multipart").setLevel(logging.ERROR)  # it logs each file that it opens


def file_body(media_type: str, *fields: str) -> dict[str, Any]:
    """Describes for OpenAPI a request body that is one file, or a form of files."""
    binary = {"type": "string", "format": "binary"}
    form = {"schema": {"type": "object", "properties": dict.fromkeys(fields, binary)}}
    return {"requestBody": {"content": {media_type: {"schema": binary}, _FORM: form}}}


@contextlib.asynccontextmanager
async def uploaded(
    service: Service, request: Request, label: str, *fields: str
) -> AsyncIterator[Uploads]:
    """Yields the uploaded files by field. A body that is not a form goes to the first field."""
    uploads: Uploads = {field: [] for field in fields}
    media_type, options = parse_options_header(request.headers.get("Content-Type"))
    is_form, ended = media_type.lower() == _FORM.encode(), []

    def take(part: Field | File) -> None:
        field = (part.field_name or b"").decode(errors="replace") if is_form else fields[0]
        if isinstance(part, Field) or field not in uploads:
            raise BadInput(
                f"{field[:40]}: the form takes files named {' or '.join(fields)}. "
                "Put options in the query."
            )
        if sum(map(len, uploads.values())) == _MAX_FILES:
            raise BadInput(f"The form has over {_MAX_FILES} files. Join some first.")
        if part.in_memory:  # only an empty file stays in memory
            part.flush_to_disk()
        part.close()
        path = Path(os.fsdecode(part.actual_file_name or b""))
        if is_form:
            name = (part.file_name or b"upload").decode(errors="replace")
            uploads[field].append(Upload(path, one_line(name)))
        elif part.size:
            uploads[field].append(Upload(path, label))

    with service.store.scratch() as scratch:
        if (length := request.headers.get("Content-Length", "")).isdecimal():
            check_room(scratch, int(length), "The upload")
        # Starlette's own forms would go to /tmp, and pass for whole when they are cut short.
        try:
            parser = FormParser(
                _FORM if is_form else _PLAIN,
                on_field=take,
                on_file=take,
                on_end=lambda: ended.append(True),
                boundary=options.get(b"boundary"),
                config=_SPOOLING | {"UPLOAD_DIR": str(scratch)},
            )
            async for chunk in request.stream():
                check_room(scratch, len(chunk), "The upload")  # the length may be undeclared
                await run_in_threadpool(parser.write, chunk)
            parser.finalize()
            if not ended:
                raise FormParserError("it is cut short")
        except FormParserError as error:
            raise BadInput(f"The form cannot be read: {error}. Send it again.") from None
        yield uploads


def only(uploads: list[Upload], field: str) -> Upload:
    if len(uploads) != 1:
        raise BadInput(f"{field}: the request has {len(uploads)} files. Send one.", field)
    return uploads[0]

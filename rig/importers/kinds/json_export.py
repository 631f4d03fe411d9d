"""The JSON that `rig export` writes. It gives each row a line, so none of it needs to be held."""

import json
from collections.abc import Iterator

from rig.exports.formats import JSON_TRACE_LINE
from rig.kinds.importer import BadInput, CaptureFile, Row, TableImporter


class JsonExport(TableImporter):
    def recognises(self, file: CaptureFile) -> bool:
        return file.first_text.lstrip().startswith("{")

    def read(self, file: CaptureFile) -> Iterator[Row]:
        with file.open_text() as text:
            opening = next((line for line in text if line.startswith(JSON_TRACE_LINE)), "")
            try:
                yield list(json.loads("{" + opening + "]}}")["trace"]["columns"])
            except (ValueError, KeyError, TypeError):
                raise BadInput(
                    f"{file.label} is JSON, and not a trace as `rig export` writes it. If it is "
                    "fio's result, give it with --fio beside a trace."
                ) from None
            for line in text:
                yield line.strip("[],}\n").replace("null", "").split(",")


KIND = JsonExport()

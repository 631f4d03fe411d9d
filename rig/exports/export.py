"""Turns a request into a stream of bytes. Any refusal comes before the first byte."""

from collections.abc import Iterator

from rig.exports.archive import archive_chunks, archive_files
from rig.exports.cells import slug
from rig.exports.formats import FILE_TYPES
from rig.exports.redaction import Redactor
from rig.exports.selection import Selection
from rig.exports.sigrok import sigrok_chunks, sigrok_notes
from rig.exports.tables import csv_chunks, json_chunks, parquet_chunks
from rig.exports.workbook import check_fits_a_sheet, workbook_chunks
from rig.models.exports import ExportNote, ExportRequest
from rig.models.labels import DriveLabel
from rig.models.run import Run
from rig.storage.store import Store


def export_run(
    store: Store, run: Run, request: ExportRequest
) -> tuple[ExportNote, Iterator[bytes]]:
    label: DriveLabel | None = None
    if request.format in ("parquet", "archive") and not run.entered:
        label = (store.drives.archived if request.format == "archive" else store.drives.of_run)(run)
    if request.redact:
        redactor = Redactor([run])
        run, label = redactor.run(run), label and _redacted(label, redactor)
        request = request.model_copy(
            update={"segment": request.segment and redactor.text(request.segment)}
        )
    name = f"{slug(run.name, 40) or 'run'}-{run.id[:8]}"
    part = next((it.name for it in run.segments if it.id == request.segment), request.segment)
    name += f"-{slug(part, 40)}".rstrip("-") if part else ""
    name += "-simulated" if run.simulated else ""
    name += FILE_TYPES[request.format].suffix
    note = ExportNote(file_name=name, bin_s=None, simulated=run.simulated, notes=[])
    if request.format == "archive":
        note.notes = ["The whole run, with checksums. It can be imported elsewhere."]
        return note, archive_chunks(run, label, archive_files(store, run))
    selection = Selection(store, run, request)
    note.bin_s, note.notes = selection.bin_s, selection.notes
    match request.format:
        case "parquet":
            return note, parquet_chunks(selection, label.name if label else "")
        case "json":
            return note, json_chunks(selection)
        case "xlsx":
            check_fits_a_sheet(selection)
            return note, workbook_chunks(selection, store)
        case "sr":
            note.notes += sigrok_notes(selection)
            return note, sigrok_chunks(selection)
    return note, csv_chunks(selection)


def _redacted(label: DriveLabel, redactor: Redactor) -> DriveLabel:
    tags = list(map(redactor.text, label.tags))
    return label.model_copy(
        update={"name": redactor.text(label.name), "tags": tags, "former_names": []}
    )

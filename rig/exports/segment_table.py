"""One row for each segment of many runs, with its figures and metadata."""

import io
import json
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from rig.analysis.conditions import supply_text
from rig.exports.cells import Cell, csv_text
from rig.exports.redaction import Redactor
from rig.figures.table import FIGURES
from rig.language.naming import point_label
from rig.models.exports import TableRequest
from rig.models.labels import RunFilter
from rig.models.run import Run, Segment
from rig.storage.store import Store

_MOST_RUNS = 1_000_000
_ROWS_A_CHUNK = 1000
_TEXT, _NUMBER = pa.string(), pa.float64()
_ABOUT = {
    **dict.fromkeys(["run_id", "run", "created_at", "state", "verdict"], _TEXT),
    "simulated": pa.bool_(),
    **dict.fromkeys(["tags", "drive_model", "drive_serial", "firmware"], _TEXT),
    **dict.fromkeys(["segment_id", "segment", "test_key", "role", "phase", "point"], _TEXT),
    "supply": _TEXT,
    **dict.fromkeys(["power_state", "repetition"], pa.int64()),
    "power_cap_w": pa.float64(),
    **dict.fromkeys(["start_s", "end_s"], _NUMBER),
    **dict.fromkeys(["findings", "unknown_errors"], _TEXT),
}
_ENDS = "low", "high"


def table_chunks(store: Store, request: TableRequest) -> Iterator[bytes]:
    """Any refusal comes before the first byte."""
    table = _table(store, request)
    if request.format == "parquet":
        pq.write_table(table, file := io.BytesIO(), compression="zstd")
        return iter([file.getvalue()])
    return _json_chunks(table) if request.format == "json" else _csv_chunks(table)


def _table(store: Store, request: TableRequest) -> pa.Table:
    """Every figure has its columns, so that a dashboard's queries work on any set of runs."""
    wanted, parts, meta_columns = request.run_filter, [], set[str]()
    figure_columns = [it for key in FIGURES for it in (key, *(f"{key}_{end}" for end in _ENDS))]
    figures = dict.fromkeys(figure_columns, _NUMBER)
    for run_id in _run_ids(store, request.run, wanted):
        run = store.run(run_id)
        kept = {it.id for it in run.segments if wanted.meta.items() <= (run.meta | it.meta).items()}
        run = Redactor([run]).run(run) if request.redact else run
        rows = [_row(run, it, label) for label, it in run.labelled_segments() if it.id in kept]
        own = dict.fromkeys({key for row in rows for key in row} - {*_ABOUT, *figures}, _TEXT)
        parts.append(pa.Table.from_pylist(rows, pa.schema(_ABOUT | own | figures)))
        meta_columns |= own.keys()
    schema = pa.schema(_ABOUT | dict.fromkeys(sorted(meta_columns), _TEXT) | figures)
    return pa.concat_tables([schema.empty_table(), *parts], promote_options="default")


def _run_ids(store: Store, named: list[str], wanted: RunFilter) -> list[str]:
    """Returns them oldest first."""
    asked = {store.catalog.summary(it).id for it in named}
    found = store.catalog.newest(_MOST_RUNS, 0, wanted, meta_in_segments=True)
    return [it.id for it in reversed(found) if it.id in asked or not named]


def _row(run: Run, segment: Segment, label: str) -> dict[str, Cell]:
    drive, figures = run.drive, segment.figures
    unknown = (cause for found in figures.values() for cause in found.unknown)
    codes = (finding.code for finding in segment.findings + run.findings)
    row: dict[str, Cell] = {
        "run_id": run.id,
        "run": run.name,
        "created_at": run.created_at.isoformat(timespec="milliseconds"),
        "state": run.state,
        "verdict": run.verdict,
        "simulated": run.simulated,
        "tags": ", ".join(run.tags) or None,
        "drive_model": drive.model if drive else None,
        "drive_serial": drive.serial if drive else None,
        "firmware": drive.firmware if drive else None,
        "segment_id": segment.id,
        "segment": label,
        "test_key": segment.test_key,
        "role": segment.role,
        "phase": segment.phase,
        "point": point_label(segment.point) or None,
        "supply": supply_text(segment) or None,
        "power_state": segment.cap.state if segment.cap else None,
        "power_cap_w": segment.cap.max_w if segment.cap else None,
        "repetition": segment.repetition,
        "start_s": segment.start_s,
        "end_s": segment.end_s,
        "findings": ", ".join(dict.fromkeys(codes)) or None,
        "unknown_errors": ", ".join(dict.fromkeys(unknown)) or None,
    }
    row |= {f"meta_{key}": value for key, value in (run.meta | segment.meta).items()}
    for key, found in figures.items():
        row |= {key: found.value} | {f"{key}_{end}": getattr(found, end) for end in _ENDS}
    return row


def _csv_chunks(table: pa.Table) -> Iterator[bytes]:
    yield csv_text([table.column_names]).encode()
    for batch in table.to_batches(_ROWS_A_CHUNK):
        yield csv_text(list(row.values()) for row in batch.to_pylist()).encode()


def _json_chunks(table: pa.Table) -> Iterator[bytes]:
    rows = (row for batch in table.to_batches(_ROWS_A_CHUNK) for row in batch.to_pylist())
    yield b"["
    yield from (f"{',' if at else ''}\n{json.dumps(row)}".encode() for at, row in enumerate(rows))
    yield b"\n]\n"

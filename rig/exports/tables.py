"""CSV, JSON and Parquet."""

import itertools
import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from pydantic_core import to_json

from rig.exports.cells import csv_text, inert
from rig.exports.formats import JSON_TRACE_LINE
from rig.exports.selection import Selection
from rig.exports.streams import Sink


def labelled(selection: Selection) -> Iterator[pa.RecordBatch]:
    """Adds a `simulated` column to a simulated run, as a table has nowhere else to say so."""
    for batch in selection.batches():
        ones = pa.array(np.ones(len(batch), np.int8))
        yield batch.append_column("simulated", ones) if selection.run.simulated else batch


def csv_chunks(selection: Selection) -> Iterator[bytes]:
    delimiter = ";" if selection.request.dialect == "semicolon" else ","
    sink = Sink()
    options = arrow_csv.WriteOptions(include_header=False, delimiter=delimiter, batch_size=16_384)
    for number, batch in enumerate(labelled(selection)):
        if not number:
            names = [*batch.schema.names, "segment"] if selection.bin_s else batch.schema.names
            header = csv_text([names], delimiter)
            is_ascii = (header + "".join(it.name for it in selection.segments)).isascii()
            yield header.encode("utf-8" if is_ascii else "utf-8-sig")  # Excel needs the BOM
        arrow_csv.write_csv(batch, sink, options)
        lines = sink.take().replace(b".", b",") if delimiter == ";" else sink.take()
        if selection.bin_s:
            segments = selection.segment_names(batch["time_s"].to_numpy())
            quoted = [inert(name).replace('"', '""') for name in segments.dictionary.to_pylist()]
            ends = [f'{delimiter}"{name}"\n'.encode() for name in quoted]
            ends.append(f"{delimiter}\n".encode())
            rows = zip(lines.splitlines(), segments.indices.fill_null(-1).to_pylist(), strict=True)
            lines = b"".join(line + ends[at] for line, at in rows)
        yield lines


def json_chunks(selection: Selection) -> Iterator[bytes]:
    """Yields the run document with a `trace`, one row to a line, as `rig import` expects."""
    run = selection.run.model_copy(update={"segments": selection.segments})
    yield run.model_dump_json(indent=1).removesuffix("\n}").encode() + b",\n"
    separator = b""
    for number, batch in enumerate(labelled(selection)):
        if not number:
            about = {"bin_s": selection.bin_s, "notes": selection.notes}
            opening = json.dumps(about | {"columns": batch.schema.names, "rows": []})
            yield f"{JSON_TRACE_LINE}{opening.removesuffix(']}')}\n".encode()
        columns = (column.to_numpy(zero_copy_only=False).tolist() for column in batch.columns)
        if rows := list(zip(*columns, strict=True)):
            yield separator + to_json(rows, inf_nan_mode="null")[1:-1].replace(b"],", b"],\n")
            separator = b",\n"
    yield b"\n]}}\n"


def parquet_chunks(selection: Selection, drive: str) -> Iterator[bytes]:
    """Each row names its run, drive and segment, so that many files read as one table."""
    run, sink = selection.run, Sink()

    def table(batch: pa.RecordBatch) -> pa.Table:
        zeros = pa.array(np.zeros(len(batch), np.int32))
        labels = {
            "segment": selection.segment_names(batch["time_s"].to_numpy()),
            "run_id": pa.DictionaryArray.from_arrays(zeros, [run.id]),
            "drive": pa.DictionaryArray.from_arrays(zeros, [drive]),
            "simulated": pa.array(np.full(len(batch), run.simulated)),
        }
        return pa.table(dict(zip(batch.schema.names, batch.columns, strict=True)) | labels)

    tables = map(table, selection.batches())
    first = next(tables)
    about = {"run_id": run.id, "name": run.name, "bin_s": selection.bin_s, "notes": selection.notes}
    smooth = [name for name in first.schema.names if name.startswith(("time_s", "power_"))]
    with pq.ParquetWriter(
        sink,
        first.schema,
        compression="zstd",
        use_dictionary=[name for name in first.schema.names if name not in smooth],
        column_encoding=dict.fromkeys(smooth, "BYTE_STREAM_SPLIT"),
        write_statistics=["time_s", "segment"],
        write_page_checksum=True,
        store_schema=False,
    ) as writer:
        writer.add_key_value_metadata({"powerrig": json.dumps(about)})
        for rows in _joined_tables(itertools.chain([first], tables)):
            writer.write_table(rows)
            yield sink.take()
    yield sink.take()


def _joined_tables(tables: Iterator[pa.Table], rows: int = 262_144) -> Iterator[pa.Table]:
    """Joins small tables, as the Parquet writer keeps every row group's metadata in memory."""
    waiting: list[pa.Table] = []
    for table in tables:
        waiting.append(table)
        if sum(map(len, waiting)) >= rows or len(waiting) >= 1000:
            yield pa.concat_tables(waiting)
            waiting = []
    if waiting:
        yield pa.concat_tables(waiting)

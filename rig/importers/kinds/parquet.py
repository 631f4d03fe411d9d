"""A Parquet table, in one file or several."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rig.errors import BadInput
from rig.importers.columns import Columns, Meanings
from rig.importers.source import Annotation, Batch, Source
from rig.importers.times import unix_start, unix_unit_s
from rig.kinds.importer import CaptureFile, Importer
from rig.protocols import Floats
from rig.text import Upload, one_line
from rig.units import SECONDS_PER_UNIT

_BATCH_ROWS = 65_536


class Parquet(Importer):
    def recognises(self, file: CaptureFile) -> bool:
        return file.first_bytes.startswith(b"PAR1")

    def open(self, files: list[CaptureFile], meanings: Meanings, scratch: Path) -> Source:
        return ParquetSource(files, meanings)


KIND = Parquet()


class ParquetSource(Source):
    def __init__(self, files: Sequence[Upload], meanings: Meanings) -> None:
        self._files = sorted(files, key=lambda file: file.natural_order)
        with _opened(self._files[0]) as table:
            schema = table.schema_arrow
        columns = Columns.of(schema.names, meanings)
        stamps = [at for at, it in enumerate(schema) if pa.types.is_timestamp(it.type)]
        if columns.time_position is None and len(stamps) == 1:  # such as pandas's unnamed index
            columns = Columns.of(schema.names, {str(stamps[0] + 1): "time", **meanings})
        super().__init__(self._files[0].label, columns)
        self.columns.check(self.label, meanings)
        self.simulated = False
        self._origin: Any = 0
        self._segment = ""
        if (at := columns.time_position) is not None:
            self._settle_time(at, schema[at])

    def batches(self) -> Iterator[Batch]:
        names, row = self.columns.cells, 0
        labels = [name for name in ("simulated", "segment") if name in names]
        wanted = [names[at] for at in self.columns.channels]
        for number, file in enumerate(self._files):
            with _opened(file) as table:
                if table.schema_arrow.names != names:
                    raise BadInput(
                        f"{file.label} has other columns than {self.label}. Import it alone."
                    )
                first_row = row
                for rows in table.iter_batches(_BATCH_ROWS, columns=wanted + labels):
                    values = [self._values(at, rows[names[at]]) for at in self.columns.channels]
                    self._read_labels(rows, row)
                    yield Batch.of(np.arange(row, row + len(rows)), values)
                    row += len(rows)
                    files_read = number + (row - first_row) / table.metadata.num_rows
                    self.share_read = files_read / len(self._files)

    def _settle_time(self, at: int, field: pa.Field) -> None:
        with _opened(self._files[0]) as table:
            first = next(table.iter_batches(1, columns=[field.name]), None)
            self._origin = _numbers(first[0])[0] if first else 0
        kind, channel = field.type, self.columns.channels[at]
        unit_s = channel.scale if channel.unit else unix_unit_s(float(self._origin))
        if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
            unit_s = SECONDS_PER_UNIT[kind.unit]
        self.columns.set_time_unit(at, unit_s)
        self.started_at = unix_start(float(self._origin) * unit_s) if unit_s else None
        if self.started_at and pa.types.is_timestamp(kind) and not kind.tz:
            self.started_at = self.started_at.replace(tzinfo=None)

    def _values(self, at: int, column: pa.Array) -> Floats:
        numbers = _numbers(column)
        is_whole = numbers.dtype.kind == "i" or isinstance(self._origin, np.integer)
        if at == self.columns.time_position and is_whole:
            numbers = numbers - self._origin  # nanoseconds since 1970 outgrow a float
        return np.asarray(numbers, np.float64)

    def _read_labels(self, rows: pa.RecordBatch, first_row: int) -> None:
        """Reads the `simulated` and `segment` columns that `rig export` writes."""
        if "simulated" in rows.schema.names:
            self.simulated |= bool(_numbers(rows["simulated"]).any())
        if "segment" in rows.schema.names:
            coded = rows["segment"].cast(pa.string()).fill_null("").dictionary_encode()
            for row in np.flatnonzero(np.diff(coded.indices.to_numpy(), prepend=-1)).tolist():
                if (name := coded[row].as_py()) != self._segment:
                    self.annotations.append(Annotation(first_row + row, name or "END"))
                    self._segment = name


def _numbers(column: pa.Array) -> Any:
    is_whole = pa.types.is_temporal(column.type) or pa.types.is_integer(column.type)
    return column.cast(pa.int64() if is_whole else pa.float64()).to_numpy(zero_copy_only=False)


@contextlib.contextmanager
def _opened(file: Upload) -> Iterator[pq.ParquetFile]:
    try:
        yield pq.ParquetFile(
            file.path, page_checksum_verification=True, buffer_size=1 << 20, pre_buffer=False
        )
    except (OSError, pa.ArrowException) as error:
        raise BadInput(
            f"{file.label} is not a Parquet table of numbers ({one_line(error, 120)}). Export it "
            "again."
        ) from None

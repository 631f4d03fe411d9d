"""A Parquet table, in one file or several."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rig.errors import BadInput
from rig.importers.columns import Columns, Meanings
from rig.importers.source import Annotation, Batch, Source
from rig.importers.times import unix_start, with_unix_unit
from rig.kinds.importer import CaptureFile, Importer
from rig.protocols import Floats
from rig.text import Upload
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
        schema = _opened(self._files[0]).schema_arrow
        columns = Columns.of(schema.names, meanings)
        stamps = [at for at, it in enumerate(schema) if pa.types.is_timestamp(it.type)]
        if columns.time_position is None and len(stamps) == 1:  # such as pandas's unnamed index
            columns = Columns.of(schema.names, {str(stamps[0] + 1): "time", **meanings})
        super().__init__(self._files[0].label, columns)
        self.columns.check(self.label, meanings)
        self.simulated = False
        self._origin: Any = None
        self._segment = ""
        self._settle_time(schema)

    def batches(self) -> Iterator[Batch]:
        names, row = self.columns.cells, 0
        labels = [name for name in ("simulated", "segment") if name in names]
        wanted = [names[at] for at in self.columns.channels]
        total_rows = sum(_opened(file).metadata.num_rows for file in self._files)
        for file in self._files:
            table = _opened(file)
            if table.schema_arrow.names != names:
                raise BadInput(
                    f"{file.label} has other columns than {self.label}. Import it alone."
                )
            try:
                for rows in table.iter_batches(_BATCH_ROWS, columns=wanted + labels):
                    values = [self._values(at, rows[names[at]]) for at in self.columns.channels]
                    self._read_labels(rows, row)
                    yield Batch.of(np.arange(row, row + len(rows)), values)
                    row += len(rows)
                    self.share_read = row / total_rows
            except (OSError, pa.ArrowException) as error:
                raise _unreadable(file, error) from None

    def _settle_time(self, schema: pa.Schema) -> None:
        channels, at = self.columns.channels, self.columns.time_position
        if at is None:
            return
        kind = schema[at].type
        if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
            update = {"unit": "s", "scale": SECONDS_PER_UNIT[kind.unit]}
            channels[at] = channels[at].model_copy(update=update)
        try:
            first = next(_opened(self._files[0]).iter_batches(1, columns=[schema.names[at]]))[0]
            self._origin = _numbers(first)[0]
        except StopIteration:
            return
        except (OSError, pa.ArrowException) as error:
            raise _unreadable(self._files[0], error) from None
        if not channels[at].unit:
            if (unix := with_unix_unit(channels[at], float(self._origin))) is None:
                del channels[at]
                return
            channels[at] = unix
        self.started_at = unix_start(float(self._origin) * channels[at].scale)
        if self.started_at and pa.types.is_timestamp(kind) and not kind.tz:
            self.started_at = self.started_at.replace(tzinfo=None)

    def _values(self, at: int, column: pa.Array) -> Floats:
        numbers = _numbers(column)
        if at == self.columns.time_position and numbers.dtype.kind == "i":
            numbers = numbers - self._origin  # nanoseconds since 1970 outgrow a float
        elif at == self.columns.time_position and isinstance(self._origin, np.integer):
            numbers = numbers - float(self._origin)
        return np.asarray(numbers, np.float64)

    def _read_labels(self, rows: pa.RecordBatch, first_row: int) -> None:
        """Those of `rig export`."""
        if "simulated" in rows.schema.names:
            self.simulated |= bool(_numbers(rows["simulated"]).any())
        if "segment" in rows.schema.names:
            coded = rows["segment"].cast(pa.string()).fill_null("").dictionary_encode()
            for row in np.flatnonzero(np.diff(coded.indices.to_numpy(), prepend=-1)).tolist():
                if (name := coded[row].as_py()) != self._segment:
                    self.annotations.append(Annotation(first_row + row, name or "END"))
                    self._segment = name


def _numbers(column: pa.Array) -> Any:
    if pa.types.is_temporal(column.type) or pa.types.is_integer(column.type):
        return column.cast(pa.int64()).to_numpy(zero_copy_only=False)
    return column.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _opened(file: Upload) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(
            file.path, page_checksum_verification=True, buffer_size=1 << 20, pre_buffer=False
        )
    except (OSError, pa.ArrowException) as error:
        raise _unreadable(file, error) from None


def _unreadable(file: Upload, error: Exception) -> BadInput:
    cause = " ".join(str(error).split())[:120]
    return BadInput(f"{file.label} is not a Parquet table of numbers ({cause}). Export it again.")

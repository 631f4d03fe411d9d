"""A text table, in one file or split over several."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TextIO

from rig.errors import BadInput
from rig.importers import times
from rig.importers.columns import Meanings
from rig.importers.header import NUMBER_START, Header, find_header, split_cells, stated_period_s
from rig.importers.headings import digital_channel
from rig.importers.numbers import decimal_mark, exact_number
from rig.importers.rows import RowReader
from rig.importers.source import Batch, Source
from rig.text import Upload, open_text

_HEADER_LINES = 200
_MAX_LINE = 65_536
_FIRST_BLOCK, _BLOCK = 1 << 17, 1 << 22
_LINES_PER_FILE = 1 << 40
_MANY_DIGITS = 1e9
_PPK2_LINES = 8


@dataclass(frozen=True)
class _Part:
    file: Upload
    header: Header
    first_times: list[str]  # [""] if it has none
    period_s: float | None  # if it states one


class TextSource(Source):
    def __init__(
        self,
        files: Sequence[Upload],
        meanings: Meanings,
        header: Header | None = None,
        month_first: bool | None = None,
        row_name: str = "line",
    ) -> None:
        self._row_name = row_name
        self._parts = _ordered_parts(files, meanings, header)
        first = self._parts[0]
        columns = first.header.columns
        super().__init__(first.file.label, columns)
        self._clock = (
            times.ClockReader(month_first) if times.is_clock_text(first.first_times[0]) else None
        )
        self._origin = Decimal(0)
        if columns.time_position is not None:
            self._settle_time(columns.time_position, [*map(_first_number, first.first_times)])
        self.period_s = first.period_s
        # A PPK2 writes its eight lines as one string of bits, which is read as a last channel.
        self._bits_at = columns.position("D0-D7")
        if self._bits_at is None or columns.position("D0") is not None:
            self._bits_at, self._read_columns = None, columns
        else:
            bits = {self._bits_at: digital_channel("bits")}
            self._read_columns = replace(columns, channels=columns.channels | bits)
            lines = {len(columns.cells) + n: digital_channel(f"D{n}") for n in range(_PPK2_LINES)}
            self.columns = replace(columns, channels=columns.channels | lines)

    def where(self, place: int) -> str:
        number, line_number = divmod(place, _LINES_PER_FILE)
        return f"{self._parts[number].file.label}, {self._row_name} {line_number}"

    def batches(self) -> Iterator[Batch]:
        header = replace(self._parts[0].header, columns=self._read_columns)
        reader = RowReader(self, header, self._origin, self._clock)
        sizes = [part.file.path.stat().st_size for part in self._parts]
        for number, part in enumerate(self._parts):
            with open_text(part.file.path, part.file.label) as file:
                first_place = number * _LINES_PER_FILE + part.header.line_number + 1
                for _ in range(part.header.line_number):
                    file.readline(_MAX_LINE)
                for batch in self._batches_of(file, reader, first_place):
                    read_bytes = sum(sizes[:number]) + os.lseek(file.fileno(), 0, os.SEEK_CUR)
                    self.share_read = read_bytes / sum(sizes)
                    yield batch if self._bits_at is None else _with_bits_apart(batch)
            reader.end_file()
        if self._clock:
            self.started_at = self._clock.started_at

    def _batches_of(self, file: TextIO, reader: RowReader, place: int) -> Iterator[Batch]:
        before = ""
        for size in itertools.chain([_FIRST_BLOCK], itertools.repeat(_BLOCK)):
            if not (block := _whole_lines(file, size)):
                return
            if not block.endswith("\n"):
                if file.read(1):
                    raise BadInput(f"{self.label} has a line of over 64 kB. Check the file.")
                whole, newline, last = block.rpartition("\n")
                block += "\n"
                if reader.is_cut(last, whole or before):
                    block = whole + newline
                    where = self.where(place + block.count("\n"))
                    self.add_finding(
                        "rows_left_out", f"{where}, the last, looks cut short and is left out."
                    )
            if batch := reader.read(block, place):
                yield batch
            place, before = place + block.count("\n"), block

    def _settle_time(self, at: int, first_times: list[Decimal]) -> None:
        columns, first = self.columns, first_times[0]
        unix_s = times.unix_unit_s(float(first))
        unit_s = columns.channels[at].scale if columns.channels[at].unit else unix_s
        if self._clock:
            unit_s = 1
        elif unit_s:
            self._check_unix_unit(at, (unit_s, unix_s), first_times)
            self._origin = Decimal(int(first) if abs(first) >= _MANY_DIGITS else 0)
            self.started_at = times.unix_start(float(first) * unit_s)
        elif started_at := times.sheet_start(columns.cells[at], [*map(float, first_times)]):
            unit_s, self._origin, self.started_at = times.DAY_S, Decimal(int(first)), started_at
        columns.set_time_unit(at, unit_s)

    def _check_unix_unit(
        self, at: int, units_s: tuple[float, float | None], first_times: list[Decimal]
    ) -> None:
        """`units_s` are the heading's unit, and the one that would make them Unix times."""
        # Whole milliseconds since a boot can be as large as Unix seconds.
        has_decimals = any(it % 1 for it in first_times)
        is_wrong = units_s == (1, 1e-3) or (units_s == (1e-3, 1) and has_decimals)
        if is_wrong and at not in self.columns.given:
            unit = "s" if units_s[1] == 1 else "ms"
            raise BadInput(
                f"`{self.columns.cells[at]}` holds what look like Unix times in {unit}. If they "
                f"are, add --column {at + 1}={unit}. If not, give the heading's unit there.",
                "column",
            )


def _whole_lines(file: TextIO, size: int) -> str:
    block = file.read(size) + file.readline(_MAX_LINE)
    for _ in range(_HEADER_LINES):  # a quoted cell may hold line breaks
        if '"' not in block or block.count('"') % 2 == 0 or not (more := file.readline(_MAX_LINE)):
            break
        block += more
    return block


def _with_bits_apart(batch: Batch) -> Batch:
    *values, bits = batch.values
    lines = [bits // 10 ** (_PPK2_LINES - 1 - number) % 10 for number in range(_PPK2_LINES)]
    return Batch(batch.places, values + lines)


def _first_number(cell: str) -> Decimal:
    try:
        number = exact_number(cell, decimal_mark([cell]))
    except ValueError:  # the rows' reader will say where
        return Decimal(0)
    return number if number.is_finite() and abs(number) < 10**20 else Decimal(0)


def _ordered_parts(
    files: Sequence[Upload], meanings: Meanings, known: Header | None
) -> list[_Part]:
    """Sorts the parts by their first times, or else by name. Later parts may have no header."""
    files = sorted(files, key=lambda file: file.natural_order)
    heads = []
    for file in files:
        with open_text(file.path, file.label) as text:
            heads.append([text.readline(_MAX_LINE) for _ in range(_HEADER_LINES)])
    headers = [known or find_header(head, meanings) for head in heads]
    lead_at = max(range(len(files)), key=lambda at: len(headers[at].columns.channels))
    lead = headers[lead_at]
    lead.columns.check(files[lead_at].label, meanings)
    rows = [split_cells(line, lead.delimiter) for line in heads[lead_at][lead.line_number :]]
    lead.columns.check_rows_are_of_one_source(files[lead_at].label, rows)
    parts, time_at = [], lead.columns.time_position
    for file, head, header in zip(files, heads, headers, strict=True):
        if header.columns.cells != lead.columns.cells:
            first_row = split_cells(next(filter(str.strip, head), ""), lead.delimiter)
            if not (first_row and NUMBER_START.match(first_row[0])):
                raise BadInput(
                    f"{file.label} has other columns than {files[lead_at].label}. Give only the "
                    "parts of one capture together."
                )
            header = replace(lead, line_number=0)
        header = replace(lead, line_number=header.line_number)
        rows = [split_cells(line, lead.delimiter) for line in head[header.line_number :]]
        cells = [row[time_at] for row in rows if time_at is not None and len(row) > time_at]
        first_times = list(filter(NUMBER_START.match, cells)) or [""]
        parts.append(_Part(file, header, first_times, stated_period_s(head, lead.delimiter)))
    if any(times.is_clock_text(part.first_times[0]) for part in parts):
        return parts
    return sorted(parts, key=lambda part: _first_number(part.first_times[0]))

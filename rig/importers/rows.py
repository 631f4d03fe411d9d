"""Blocks of a text table's lines as numbers: by Arrow where they are plain, else cell by cell."""

import contextlib
import csv
import io
import math
import re
from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from rig.errors import BadInput
from rig.importers.header import NUMBER_START, Header, split_cells
from rig.importers.headings import plain_text
from rig.importers.numbers import NO_VALUE, SHEET_ERRORS, decimal_mark, exact_number
from rig.importers.source import Annotation, Batch, Source
from rig.importers.times import ClockReader
from rig.models.run import Channel
from rig.protocols import Floats

Row = tuple[int, list[str]]

_COMMENT = re.compile(r"#(?![A-Z/0]+[!?A])")  # but not a spreadsheet's #DIV/0! or #N/A
_PMT_MARKER = re.compile(r"M \d+\.\d+ (.+)")
_QPS_TITLE = re.compile(r"<text>(.*?)</text>", re.DOTALL)
_FULL_WIDTH = {ord(it) + 0xFEE0: it for it in "0123456789.:/+-"}
_EXACT_TIME = pa.decimal128(36, 12)
_ROWS_TO_JUDGE_A_CUT = 20
_SMALLEST_SHARE_BYTES = 1 << 18  # of a block, for one of Arrow's threads


class RowReader:
    """Findings and annotations go to `source`. `origin` is taken off times, to keep digits."""

    def __init__(
        self, source: Source, header: Header, origin: Decimal, clock: ClockReader | None
    ) -> None:
        self._source = source
        self._columns = columns = header.columns
        self._delimiter = header.delimiter
        self._origin, self._clock = origin, clock
        self._width = max(at + 1 for at, cell in enumerate(columns.cells) if cell or not at)
        self._key_at = columns.key_position
        self._note_at = columns.position("annotation( text)?")
        self._note_type_at = columns.position("annotation type")
        self._date_at = columns.position("date")
        self._decimal_mark: str | None = None
        self._started = False
        self._text: tuple[int, str] | None = None  # only a footer, unless more data follows

    def read(self, block: str, first_place: int) -> Batch | None:
        return self._read_by_arrow(block, first_place) or self._read_by_cell(block, first_place)

    def is_cut(self, last_line: str, before: str) -> bool:
        """Says whether a last line that has no line break is shorter than those before it."""
        lines = before.rsplit("\n", _ROWS_TO_JUDGE_A_CUT + 1)[-_ROWS_TO_JUDGE_A_CUT - 1 :]
        rows = list(filter(self._is_data, (split_cells(line, self._delimiter) for line in lines)))
        cells = split_cells(last_line, self._delimiter)
        if not (rows and self._is_data(cells)) or len(cells) - 1 > max(self._columns.channels):
            return False
        last, above = cells[-1], rows[-1][-1][: len(cells[-1]) + 1]
        lost_digits = last.isdecimal() and above.isdecimal() and len(above) > len(last)
        shortest = min((len(row), len(row[-1])) for row in rows)
        return lost_digits or (len(cells), len(last)) < shortest

    def end_file(self) -> None:
        if self._text and not self._started:
            raise self._error(self._text[0], f"{self._text[1]!r} is not a row of numbers")
        if self._text:
            where = self._source.where(self._text[0])
            self._source.add_finding(
                "rows_left_out", f"The text from {where} on is left out: {self._text[1]!r}."
            )
        self._text, self._started = None, False

    def _read_by_arrow(self, block: str, first_place: int) -> Batch | None:
        """Returns None if anything in the block needs a closer look."""
        if self._clock or self._text or not self._started:
            return None
        channels, time_at = self._columns.channels, self._columns.time_position
        mark = self._decimal_mark or ("." if self._delimiter == "," else None)
        width = block.partition("\n")[0].count(self._delimiter) + 1
        types = dict.fromkeys(channels, pa.float64() if mark else pa.int64())
        must_be_empty = [*range(self._width, width), *filter(None, [self._note_at])]
        types |= {at: pa.null() for at in must_be_empty if at < width}
        if self._origin and time_at is not None and mark:
            types[time_at] = _EXACT_TIME
        data = block.encode()
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    block_size=max(len(data) // 4, _SMALLEST_SHARE_BYTES),
                    column_names=[str(at) for at in range(width)],
                ),
                arrow_csv.ParseOptions(delimiter=self._delimiter),
                arrow_csv.ConvertOptions(
                    column_types={str(at): kind for at, kind in types.items()},
                    include_columns=[str(at) for at in types],
                    null_values=[""],
                    decimal_point=mark or ".",
                ),
            )
        except pa.ArrowException:
            return None
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        places = first_place + np.flatnonzero(np.diff(ends, prepend=-1) > 1)
        if len(places) != len(table) or not len(table) or table[str(self._key_at)].null_count:
            return None
        values = []
        for at in channels:
            column = table[str(at)]
            if at == time_at and self._origin:
                origin = pa.scalar(self._origin, _EXACT_TIME)
                column = pc.subtract(column.cast(_EXACT_TIME), origin)
            values.append(column.cast(pa.float64(), safe=False).to_numpy())
        return Batch.of(places, values)

    def _is_data(self, cells: list[str]) -> bool:
        key = cells[self._key_at] if len(cells) > self._key_at else ""
        return bool(NUMBER_START.match(key)) or key.strip().lower() in SHEET_ERRORS

    def _read_by_cell(self, block: str, first_place: int) -> Batch | None:
        rows = [row for row in self._data_rows(block, first_place) if self._is_sample(*row)]
        if not rows:
            return None
        places = [place for place, _ in rows]
        columns = {
            at: _without_unit([cells[at] for _, cells in rows], channel)
            for at, channel in self._columns.channels.items()
        }
        time_at = self._columns.time_position
        if self._clock and time_at is not None and self._date_at not in (None, time_at):
            assert self._date_at is not None
            columns[time_at] = [f"{cells[self._date_at]} {cells[time_at]}" for _, cells in rows]
        numeric = [cells for at, cells in columns.items() if not (self._clock and at == time_at)]
        self._decimal_mark = self._decimal_mark or self._find_decimal_mark(numeric, places)
        values = [self._column(at, cells, places) for at, cells in columns.items()]
        return Batch.of(np.array(places, np.int64), values)

    def _data_rows(self, block: str, first_place: int) -> Iterator[Row]:
        lines = io.StringIO(block.translate(_FULL_WIDTH), newline="\n")
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                place = first_place + reader.line_num - 1
                if self._is_data(cells):
                    self._end_text()
                    yield place, cells
                else:
                    self._pass_over(place, cells)
        except csv.Error as error:
            place = first_place + reader.line_num - 1
            raise self._error(place, f"{error}. Check its quotes") from None

    def _pass_over(self, place: int, cells: list[str]) -> None:
        joined = plain_text(" ".join(cells))
        is_header = joined.lstrip("\ufeff") == " ".join(filter(None, self._columns.cells))
        if marker := _PMT_MARKER.fullmatch(joined):
            self._source.annotations.append(Annotation(place, marker[1]))
        elif joined and not (self._text or is_header or _COMMENT.match(joined)):
            self._text = place, joined[:60]

    def _end_text(self) -> None:
        if self._text and self._started:
            raise self._error(
                self._text[0], f"{self._text[1]!r} is not a row of numbers. Remove it"
            )
        if self._text:
            where = self._source.where(self._text[0])
            self._source.add_finding("rows_left_out", f"{where} is left out: {self._text[1]!r}.")
        self._text, self._started = None, True

    def _is_sample(self, place: int, cells: list[str]) -> bool:
        """Stores the row's annotation, if any, and says whether the row also has readings."""
        channels, note_at = self._columns.channels, self._note_at
        ends_in_free_text = note_at == self._width - 1
        if len(cells) <= max(max(channels), self._date_at or 0) or (
            any(map(str.strip, cells[self._width :])) and not ends_in_free_text
        ):
            raise self._error(
                place,
                f"it has {len(cells)} cells, and the header has {self._width}. Check the "
                "separator; decimal commas need `;` between cells",
            )
        if note_at is None:
            return True
        parts = cells[note_at : None if ends_in_free_text else note_at + 1]
        if not (note := self._delimiter.join(parts).strip(f"{self._delimiter} ")):
            return True
        kind = "" if self._note_type_at is None else cells[self._note_type_at].lower()
        if self._delimiter != " " and len(parts) > 1 and not re.search(r"\w", kind + parts[0]):
            raise self._error(place, "its cells are out of line with the header. Check its commas")
        title = found[1] if (found := _QPS_TITLE.search(note)) else note
        self._source.annotations.append(Annotation(place, title, "comment" in kind))
        return any(cells[at].strip() for at, it in channels.items() if it.type != "time")

    def _find_decimal_mark(self, columns: list[list[str]], places: list[int]) -> str | None:
        """Returns None if no cell has a mark that could be a decimal one."""
        doubtful = "," if self._delimiter == "," else ",."  # between commas, a point is decimal
        cells = [cell for column in columns for cell in column]
        text = "".join(cells)
        if not any(mark in text for mark in doubtful):
            return None
        if found := decimal_mark(cells):
            return found
        at = next(at for at, cell in enumerate(cells) if any(mark in cell for mark in doubtful))
        raise self._error(
            places[at % len(places)],
            f"{cells[at]!r} may have decimals or thousands. Save the file with commas between "
            "cells, decimal points, and no thousands marks",
        )

    def _column(self, at: int, cells: list[str], places: list[int]) -> Floats:
        kind = self._columns.channels[at].type
        origin = self._origin if kind == "time" else 0
        clock = self._clock if kind == "time" else None
        if not (clock or origin or self._decimal_mark == "," or "_" in "".join(cells)):
            with contextlib.suppress(ValueError):
                return np.array(cells, np.float64)
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                if clock:
                    values[row] = clock.seconds(cell)
                elif kind == "digital":
                    values[row] = _level(cell)
                else:
                    values[row] = exact_number(cell, self._decimal_mark) - origin
            except ValueError as error:
                raise self._error(places[row], f"{cell[:40]!r} {error}") from None
        return values

    def _error(self, place: int, message: str) -> BadInput:
        return BadInput(f"{self._source.where(place)}: {message}.")


def _without_unit(cells: list[str], channel: Channel) -> list[str]:
    """nvidia-smi repeats the heading's unit in each cell. Any other unit stays, and is refused."""
    unit = channel.column.rpartition("_")[2]
    has_unit = any(it.rstrip().endswith(unit) for it in cells[:20])
    if channel.type in ("time", "digital") or not has_unit:
        return cells
    cells = ["" if cell.strip().lower() in NO_VALUE else cell for cell in cells]
    own_unit = re.compile(rf"(?<![^\W\d]){re.escape(unit)}\s*$")
    return [own_unit.sub("", cell) for cell in cells]


def _level(cell: str) -> float:
    text = cell.strip().lower().lstrip("'")
    known = {"true": 1.0, "false": 0.0} | dict.fromkeys(NO_VALUE, math.nan)
    return known.get(text, float(text) if text.isdecimal() else math.nan)

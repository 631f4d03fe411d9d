"""A text table's rows as numbers, whichever way they are spelt."""

import csv
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from rig.errors import BadInput
from rig.importers.columns import Header

Batch = NDArray[np.float64]
"""A row for each line: its line number, then each channel. An empty cell is NaN."""

_BATCH_ROWS = 32_768
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_OVERLOAD = 1e30  # instruments write 9.9e37 for "no reading"
_SPELLINGS = str.maketrans({"\u2212": "-"} | dict.fromkeys(" \xa0\u202f'\u2019"))
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?A])")  # but not a spreadsheet's #DIV/0! or #N/A
_NUMBER_START = re.compile(r"\s*'?[-+\u2212]?[.,]?\d")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([.,]\d*)?") for mark in ".,"}


class RowReader:
    def __init__(self, header: Header, label: str) -> None:
        self.warnings: list[str] = []
        self._header = header
        self._label = label
        self._decimal_mark: str | None = None
        self._ends_in_newline = True

    def batches(self, lines: Iterable[str]) -> Iterator[Batch]:
        """`lines` are those after the header."""
        rows: list[tuple[int, list[str]]] = []
        for row in self._whole_rows(lines):
            rows.append(row)
            if len(rows) == _BATCH_ROWS:
                yield self._numbers(rows)
                rows = []
        if rows:
            yield self._numbers(rows)

    def _whole_rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Holds back the newest row, as the last may have been cut while it was written."""
        recent: deque[tuple[int, list[str]]] = deque(maxlen=20)
        for row in self._data_rows(lines):
            if recent:
                yield recent[-1]
            recent.append(row)
        if recent:
            line_number, cells = last = recent.pop()
            shortest = min(((len(row), len(row[-1])) for _, row in recent), default=(0, 0))
            ends_in_a_channel = len(cells) - 1 <= max(self._header.channels)
            cut = len(cells) < shortest[0] or ((len(cells), len(cells[-1])) < shortest)
            if cut and ends_in_a_channel and not self._ends_in_newline:
                self.warnings.append(
                    f"Line {line_number}, the last, looks cut short and is left out."
                )
            else:
                yield last

    def _data_rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        header = self._header
        key = min(header.channels) if header.time_position is None else header.time_position
        reader = csv.reader(self._watched(lines), delimiter=header.delimiter, skipinitialspace=True)
        text: tuple[int, str] | None = None  # only a footer, unless more data follows
        started = False
        try:
            for cells in reader:
                line_number = header.line_number + reader.line_num
                if len(cells) > key and _NUMBER_START.match(cells[key]):
                    if text and started:
                        raise self._error(
                            text[0], f"{text[1]!r} is not a row of numbers. Remove it."
                        )
                    if text:
                        self.warnings.append(f"Line {text[0]} is left out: {text[1]!r}.")
                    text, started = None, True
                    yield line_number, cells
                elif (joined := " ".join(cells).strip()) and not text:
                    repeated = [" ".join(cell.split()) for cell in cells] == header.cells
                    if not repeated and not _COMMENT.match(joined):
                        text = line_number, joined[:60]
        except csv.Error as error:
            raise self._error(
                header.line_number + reader.line_num, f"{error}. Check its quotes."
            ) from None
        if text and not started:
            raise self._error(
                text[0], f"{text[1]!r} is not a row of numbers. Times must be numbers."
            )
        if text:
            self.warnings.append(f"The text from line {text[0]} on is left out: {text[1]!r}.")

    def _watched(self, lines: Iterable[str]) -> Iterator[str]:
        line = "\n"
        for line in lines:
            yield line
        self._ends_in_newline = line.endswith("\n")

    def _numbers(self, rows: list[tuple[int, list[str]]]) -> Batch:
        header = self._header
        width = len(header.cells)
        while not header.cells[width - 1]:
            width -= 1
        needed = max(header.channels) + 1
        free_text_last = "annotation" in header.cells[width - 1].lower()
        for line_number, cells in rows:
            if len(cells) < needed or (any(map(str.strip, cells[width:])) and not free_text_last):
                raise self._error(
                    line_number,
                    f"it has {len(cells)} cells, and the header has {width}. Check the separator; "
                    "decimal commas need `;` between cells.",
                )
        line_numbers = [line_number for line_number, _ in rows]
        columns = [[cells[at] for _, cells in rows] for at in header.channels]
        self._decimal_mark = self._decimal_mark or self._find_decimal_mark(columns, line_numbers)
        batch = np.array([line_numbers, *(self._column(c, line_numbers) for c in columns)]).T
        return np.where(np.abs(batch) < _OVERLOAD, batch, np.nan)

    def _find_decimal_mark(self, columns: list[list[str]], line_numbers: list[int]) -> str | None:
        """None while there is no telling, and no need to."""
        # Between commas, a point always marks decimals.
        doubtful = "," if self._header.delimiter == "," else ",."
        text = "".join(map("".join, columns))
        if not any(mark in text for mark in doubtful):
            return None
        cells = [cell.translate(_SPELLINGS) for column in columns for cell in column]
        for mark, other in (",.", ".,"):
            # A mark that cannot be grouping thousands is the decimal one.
            if any(mark in cell and not _GROUPED[mark].fullmatch(cell) for cell in cells):
                return mark
            if any(cell.count(other) > 1 for cell in cells):
                return mark
        at = next(at for at, cell in enumerate(cells) if any(mark in cell for mark in doubtful))
        raise self._error(
            line_numbers[at % len(line_numbers)],
            f"{cells[at]!r} may have decimals or thousands. Save the file with commas between "
            "cells, decimal points, and no thousands marks.",
        )

    def _column(self, cells: list[str], line_numbers: list[int]) -> list[float]:
        if self._decimal_mark != ",":
            try:
                return list(map(float, cells))
            except ValueError:
                pass
        return list(map(self._number, cells, line_numbers))

    def _number(self, cell: str, line_number: int) -> float:
        text = cell.strip().translate(_SPELLINGS)
        if text.lower() in _NO_VALUE:
            return math.nan
        grouping = "." if self._decimal_mark == "," else ","
        if _GROUPED[grouping].fullmatch(text):
            text = text.replace(grouping, "")
        try:
            if grouping not in text:
                return float(text.replace(",", "."))
        except ValueError:
            pass
        raise self._error(line_number, f"{cell[:40]!r} is not a plain number. Correct or empty it.")

    def _error(self, line_number: int, message: str) -> BadInput:
        return BadInput(f"{self._label}, line {line_number}: {message}")

"""Finding a text table's header and separator."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rig.importers.columns import Columns, Meanings
from rig.importers.headings import is_unit

NUMBER_START = re.compile(r"\s*'?[-+\u2212]?[.,]?\d")

_DELIMITERS = ",;\t| "
_NUMBER_OR_CLOCK = re.compile(r"[-+\d.,:/ eETZ]*\d[-+\d.,:/ eETZ]*")
# Between spaces, a bare heading like `5V voltage mV` ends at its unit.
_SPACED_HEADING = re.compile(
    r"(Status(?: status NA)?|Annotation \w+|\S+ digital(?: \S*digital\S*| NA)?"
    r"|.+? [(\[]?[nuµμm]?[sVAW][)\]]?)(?: |$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    line_number: int  # the rows follow it
    delimiter: str
    columns: Columns


def split_cells(line: str, delimiter: str) -> list[str]:
    try:
        line = line.strip() if delimiter == " " else line
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [" ".join(cell.split()) for cell in cells]


def find_header(lines: list[str], meanings: Meanings) -> Header:
    """The line and separator that give the most known columns, so title rows are passed over."""
    if positions := [int(key) for key in meanings if key.isdecimal()]:
        return _above_numbers(lines, max(positions), meanings) or _best(lines, meanings)
    return _best(lines, meanings)


def _best(lines: list[str], meanings: Meanings) -> Header:
    def merit(header: Header) -> tuple[int, int, int]:
        columns = header.columns
        known = sum(2 if it.unit else 1 for it in columns.channels.values())
        fits = len(_first_row(lines, header)) == len(columns.cells)
        return known + len(columns.passed_over), fits, len(columns.cells) * fits

    candidates = (
        Header(line_number, delimiter, Columns.of(cells, meanings))
        for line_number, delimiter, cells in _readings(lines)
    )
    return max(candidates, key=merit, default=Header(0, ",", Columns([""], {})))


def _readings(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    for line_number, line in enumerate(lines, 1):
        if not re.search(r"[^\W\deE]", line):
            continue
        for delimiter in _DELIMITERS:
            cells = split_cells(line, delimiter)
            yield line_number, delimiter, cells
            below = split_cells("".join(lines[line_number : line_number + 1]), delimiter)
            if len(below) == len(cells) and any(below) and all(map(is_unit, filter(None, below))):
                joined = [f"{name} {unit}".strip() for name, unit in zip(cells, below, strict=True)]
                yield line_number + 1, delimiter, joined
        spaced = " ".join(line.split())
        if len(line) < 4000 and not re.search(r'[",;|\t]', line):
            cells = _SPACED_HEADING.findall(spaced)
            if " ".join(cells) == spaced:
                yield line_number, " ", cells


def _first_row(lines: list[str], header: Header) -> list[str]:
    below = (line for line in lines[header.line_number :] if line.strip())
    return split_cells(next(below, ""), header.delimiter)


def _above_numbers(lines: list[str], width: int, meanings: Meanings) -> Header | None:
    """Where columns go by number there may be no header, so the first row of numbers leads."""
    for at, line in enumerate(lines):
        for delimiter in ";\t|, ":  # a comma beside the others is a decimal one
            cells = split_cells(line, delimiter)
            numbers = [it for it in cells if _NUMBER_OR_CLOCK.fullmatch(it)]
            if len(cells) < max(width, 1 + (delimiter != " ")) or len(numbers) <= len(cells) / 2:
                continue
            names = [f"column {number + 1}" for number in range(len(cells))]
            for _, its_delimiter, headings in _readings(lines[:at]):
                if its_delimiter == delimiter and len(headings) == len(cells):
                    names = headings
            return Header(at, delimiter, Columns.of(names, meanings))
    return None

"""Reading a text table's first lines: its header, its separator and any stated period."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rig.errors import BadInput
from rig.importers.columns import Columns, Meanings
from rig.importers.headings import is_unit, name_and_unit, plain_text
from rig.importers.times import NAMED_DAY
from rig.units import parse_hertz, parse_seconds

NUMBER_START = re.compile(rf"\s*['\[]?([-+\u2212]?[.,]?\d|{NAMED_DAY})", re.IGNORECASE)

_DELIMITERS = ",;\t| "
_NUMBER_OR_CLOCK = re.compile(r"[-+\d.,:/ eETZ]*\d[-+\d.,:/ eETZ]*|.*\d:\d\d?:\d.*")
# Between spaces, a bare heading like `5V voltage mV` ends at its unit.
_SPACED_HEADING = re.compile(
    r"(Status(?: status NA)?|Annotation \w+|\S+ digital(?: \S*digital\S*| NA)?"
    r"|.+? [(\[]?[nuµμm]?[sVAW][)\]]?)(?: |$)",
    re.IGNORECASE,
)
_STATEMENT = re.compile(
    r"(?<![a-z])(?:sampl(?:e|ing)|time|x|t)[ _]?"
    r"(?:(?P<period>interval|period|inc(?:rement)?|step)|rate|frequency)"
    r" *(?:[(\[](?P<unit_first>[^\W\d]+(?:/s)?)[)\]])?[\"\s:=,;]+"
    r"(?P<number>\+?\d*[.,]?\d+(?:e[-+]?\d+)?)(?:[\"\s,;]*(?P<unit>[^\W\d]+(?:/s)?))?(?![\w.])",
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
    return [*map(plain_text, cells)]


def find_header(lines: list[str], meanings: Meanings) -> Header:
    """Picks the line and separator that give the most known columns, so titles are passed over."""
    if positions := [int(key) for key in meanings if key.isdecimal()]:
        return _above_numbers(lines, max(positions), meanings) or _best(lines, meanings)
    return _best(lines, meanings)


def stated_period_s(lines: list[str], delimiter: str) -> float | None:
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        with contextlib.suppress(BadInput, ZeroDivisionError):
            if found := _STATEMENT.search(line):
                number = found["number"]
                number = number.partition(",")[0] if delimiter == "," else number.replace(",", ".")
                text = number + (found["unit"] or found["unit_first"] or "")
                return parse_seconds(text) if found["period"] else 1 / parse_hertz(text)
            names = split_cells(line.lower(), delimiter)
            if "increment" in names:  # a Rigol scope puts it under that heading
                cells = split_cells(below, delimiter)[names.index("increment") :]
                return parse_seconds("".join(cells[:1]).replace(",", "."))
    return None


def _best(lines: list[str], meanings: Meanings) -> Header:
    def merit(header: Header) -> tuple[int, ...]:
        columns = header.columns
        known = sum(2 if it.unit else 1 for it in columns.channels.values())
        first_row = next(filter(str.strip, lines[header.line_number :]), "")
        fits = len(split_cells(first_row, header.delimiter)) == len(columns.cells)
        width = len(columns.cells) if fits else -1
        return known + len(columns.passed_over), _units_among(columns.cells), width

    candidates = (
        Header(line_number, delimiter, Columns.of(cells, meanings))
        for line_number, delimiter, cells in _possible_headers(lines)
    )
    return max(candidates, key=merit, default=Header(0, ",", Columns([""], {})))


def _possible_headers(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    for line_number, line in enumerate(lines, 1):
        if not re.search(r"[^\W\deE]", line):
            continue
        for delimiter in _DELIMITERS:
            cells = split_cells(line, delimiter)
            yield line_number, delimiter, cells
            below = split_cells("".join(lines[line_number : line_number + 1]), delimiter)
            lines_up = delimiter != " " or len(below) == len(cells)
            if lines_up and (joined := _with_units(cells, below)):
                yield line_number + 1, delimiter, joined
        spaced = " ".join(line.split())
        if len(line) < 4000 and not re.search(r'[",;|\t]', line):
            cells = _SPACED_HEADING.findall(spaced)
            if " ".join(cells) == spaced:
                yield line_number, " ", cells


def _with_units(names: list[str], below: list[str]) -> list[str] | None:
    """Joins names to a line of units below them. A Rigol scope puts two settings there too."""
    pairs = list(itertools.zip_longest(names, below, fillvalue=""))
    pairs = [(name, unit) for name, unit in pairs if name not in ("Start", "Increment")]
    units = [unit for _, unit in pairs if unit]
    is_too_wide = any(below[len(names) :])
    if is_too_wide or not any(map(is_unit, units)) or any(map(NUMBER_START.match, units)):
        return None
    return [f"{name} {unit}".strip() if is_unit(unit) else name for name, unit in pairs]


def _units_among(headings: list[str]) -> int:
    """Counts the headings that have both a name and a unit."""
    return sum(all(name_and_unit(it)) and not is_unit(it) for it in headings)


def _heading_merit(cells: list[str]) -> tuple[bool, int]:
    return Columns.of(cells, {}).time_position is not None, _units_among(cells)


def _above_numbers(lines: list[str], width: int, meanings: Meanings) -> Header | None:
    """Where columns go by number there may be no header, so the first row of numbers leads."""
    for at, line in enumerate(lines):
        for delimiter in ";\t|, ":  # a comma beside the others is a decimal one
            cells = split_cells(line, delimiter)
            numbers = [it for it in cells if _NUMBER_OR_CLOCK.fullmatch(it)]
            filled = len(list(filter(None, cells)))
            if len(cells) < max(width, 1 + (delimiter != " ")) or len(numbers) <= filled / 2:
                continue
            if _with_units(cells, split_cells("".join(lines[at + 1 : at + 2]), delimiter)):
                continue  # channels that are named by numbers
            if not cells[width - 1] and len(numbers) <= len(cells) / 2:
                continue
            fitting = [
                headings
                for _, its_delimiter, headings in _possible_headers(lines[:at])
                if its_delimiter == delimiter and len(headings) == len(cells)
            ]
            unnamed = [f"column {number + 1}" for number in range(len(cells))]
            names = max(reversed(fitting), key=_heading_merit, default=unnamed)
            return Header(at, delimiter, Columns.of(names, meanings))
    return None

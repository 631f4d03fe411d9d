"""Figures that exist only in a spreadsheet: a row for each, with drive, test, value and unit."""

import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from rig.errors import BadInput
from rig.importers.header import split_cells
from rig.importers.kinds import workbook
from rig.importers.numbers import decimal_mark, exact_number
from rig.models.finding import Finding
from rig.models.outcomes import EnteredFigure
from rig.models.run import Run, now
from rig.provenance import software_versions
from rig.reports.entered_units import read_test, standard_unit
from rig.storage.store import Store
from rig.text import Upload, one_line, open_text

_NEEDED = "drive", "test", "value", "unit"
_MAX_ROWS = 20_000
_HEADER_ROWS = 50


def enter_figures(
    store: Store, file: Upload, name: str | None = None, meta: dict[str, str] | None = None
) -> Run:
    """Stores the figures as a run of their own, which a report names like any other."""
    run = Run(name=one_line(name or Path(file.label).name), kind="entered", state="finished")
    run.meta = meta or {}
    run.software, run.started_at, run.ended_at = software_versions(), now(), now()
    for where, rows, point_is_decimal in _tables(file):
        run.entered += _figures(where, rows, point_is_decimal, run.findings)
    if not run.entered:
        raise BadInput(
            f"{file.label} has no rows under a header of drive, test, value, unit and date. Lay "
            "it out with one figure in each row."
        )
    seen: dict[object, float] = {}
    for it in run.entered:
        key = it.drive.casefold(), it.test.casefold(), it.unit
        if seen.setdefault(key, it.value) != it.value:
            raise BadInput(
                f"{file.label} has two values in {it.unit} for {it.drive}, {it.test}. Remove one, "
                "or tell them apart in the drive's name."
            )
    store.catalog.save(run)
    for drive in dict.fromkeys(figure.drive for figure in run.entered):
        store.drives.named(drive)
    return run


def _tables(file: Upload) -> Iterator[tuple[str, list[list[str]], bool]]:
    if workbook.KIND.recognises(file):
        for name, rows in workbook.workbook_sheets(file):
            yield f"{file.label}, sheet {name}, row", _limited(rows, file.label), True
        return
    with open_text(file.path, file.label) as text:
        head = [text.readline(65_536) for _ in range(_HEADER_ROWS)]
        for delimiter in ",;\t|":
            if any(_positions(split_cells(line, delimiter)) for line in head):
                text.seek(0)
                reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
                try:
                    yield f"{file.label}, row", _limited(reader, file.label), delimiter == ","
                except csv.Error as error:
                    raise BadInput(f"{file.label}: {error}. Check its quotes.") from None
                return


def _limited(rows: Iterator[list[str]], label: str) -> list[list[str]]:
    taken = list(itertools.islice(rows, _MAX_ROWS + 1))
    if len(taken) > _MAX_ROWS and any(taken[-1]):
        raise BadInput(f"{label} has over {_MAX_ROWS:,} rows.", remedy="import_trace")
    return taken


def _positions(cells: list[str]) -> dict[str, int] | None:
    names = [cell.strip().lower().removesuffix("s") for cell in cells]
    found = {name: names.index(name) for name in (*_NEEDED, "date") if name in names}
    return found if found.keys() >= set(_NEEDED) else None


def _figures(
    where: str, rows: list[list[str]], point_is_decimal: bool, findings: list[Finding]
) -> Iterator[EnteredFigure]:
    header_at = next((at for at, row in enumerate(rows[:_HEADER_ROWS]) if _positions(row)), None)
    if header_at is None:
        return
    positions, width = _positions(rows[header_at]) or {}, len(rows[header_at])
    body = {
        number: {name: one_line("".join(row[at : at + 1])) for name, at in positions.items()}
        for number, row in enumerate(rows[header_at + 1 :], header_at + 2)
        if any(map(str.strip, row)) and not _positions(row)
    }
    values = [cells["value"] for cells in body.values() if re.search(r"\d", cells["value"])]
    mark = decimal_mark(values)
    for number, cells in body.items():
        row = f"{where} {number}"
        try:
            if any(map(str.strip, rows[number - 1][width:])):
                raise ValueError("it has more cells than the header. Put commas in quotes")
            if not (cells["test"] and cells["value"].strip("-\u2013")) and not cells["unit"]:
                findings.append(
                    Finding("rows_left_out", f"{row} holds no figure, and is left out.")
                )
            elif (value := _value(cells["value"], mark, point_is_decimal)) is None:
                findings.append(Finding("rows_left_out", f"{row} has no value, and is left out."))
            else:
                yield _figure(cells, value)
        except ValueError as error:
            raise BadInput(f"{row}: {str(error).rstrip('.')}.") from None


def _value(cell: str, mark: str | None, point_is_decimal: bool) -> float | None:
    if mark is None and re.search("," if point_is_decimal else "[.,]", cell):
        raise ValueError(
            f"{cell!r} may have decimals or thousands. Write it with no thousands mark"
        )
    try:
        number = exact_number(cell.replace("\u2013", "-"), mark)
    except ValueError as error:
        raise ValueError(f"{cell[:40]!r} {error}") from None
    if not (number.is_nan() or 0 <= number < 1e15):
        raise ValueError(f"{cell[:40]} cannot be a drive's figure. Correct it")
    return None if number.is_nan() else float(number)


def _figure(cells: dict[str, str], value: float) -> EnteredFigure:
    if not (cells["drive"] and cells["test"]):
        raise ValueError("it names no drive or no test. Fill in every row")
    figure = EnteredFigure(
        drive=cells["drive"],
        test=cells["test"],
        value=value,
        unit=standard_unit(cells["unit"]),
        date=cells.get("date", "").removesuffix("T00:00:00")[:40] or None,
    )
    read_test(figure)
    return figure

"""The sample period that a table with no time column gives in its first lines."""

import contextlib
import re

from rig.errors import BadInput
from rig.importers.header import split_cells
from rig.units import parse_hertz, parse_seconds

_STATEMENT = re.compile(
    r"(?<![a-z])(?:sampl(?:e|ing)|time|x|t)[ _]?"
    r"(?:(?P<period>interval|period|inc(?:rement)?|step)|rate|frequency)"
    r" *(?:[(\[](?P<unit_first>[^\W\d]+(?:/s)?)[)\]])?[\"\s:=,;]+"
    r"(?P<number>\+?\d*[.,]?\d+(?:e[-+]?\d+)?)(?:[\"\s,;]*(?P<unit>[^\W\d]+(?:/s)?))?(?![\w.])",
    re.IGNORECASE,
)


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

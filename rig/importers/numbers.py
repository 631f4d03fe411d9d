"""Cells as numbers, whichever way they are spelt."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation

SHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
NO_VALUE = {"", "-", "na", "n/a", "null", "none", "unknown", "unavailable", *SHEET_ERRORS}

_SPELLINGS = str.maketrans({"\u2212": "-"} | dict.fromkeys(" \xa0\u202f'\u2019"))
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([.,]\d*)?") for mark in ".,"}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Returns None if every mark in the cells could as well be grouping thousands."""
    plain = [cell.translate(_SPELLINGS) for cell in cells]
    for mark, other in (",.", ".,"):
        if any(mark in cell and not _GROUPED[mark].fullmatch(cell) for cell in plain):
            return mark
        if any(cell.count(other) > 1 for cell in plain):
            return mark
    return None


def exact_number(cell: str, mark: str | None) -> Decimal:
    """Returns NaN for an empty cell, and raises ValueError for one that is not a number."""
    text = cell.strip().translate(_SPELLINGS)
    if text.lower() in NO_VALUE:
        return Decimal(math.nan)
    grouping = "." if mark == "," else ","
    if _GROUPED[grouping].fullmatch(text):
        text = text.replace(grouping, "")
    try:
        if grouping not in text and not re.search(r"_|snan|e[-+]?\d{4}", text, re.IGNORECASE):
            return Decimal(text.replace(",", "."))
    except InvalidOperation:
        pass
    raise ValueError("is not a plain number. Correct or empty it")

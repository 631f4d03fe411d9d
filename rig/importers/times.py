"""A time column's cells as numbers, be they counts, Unix times or a clock's text."""

import contextlib
import itertools
import math
import re
import statistics
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from rig.errors import BadInput
from rig.importers.numbers import SHEET_ERRORS
from rig.units import parse_seconds

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
NAMED_DAY = rf"{_WEEKDAY}(?:{_MONTH} +)?\d.*\d:\d"
"""How a time begins that names its month or its weekday."""
_NAMED_DATES = [
    re.compile(_WEEKDAY + pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<day>\d\d?)\.?[- /]{_MONTH}[- /,]+(?P<year>\d{{4}}|\d\d),? (?P<clock>.+)",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}}),? (?P<clock>.+)",
        rf"{_MONTH} (?P<day>\d\d?) (?P<clock>.+) (?P<year>\d{{4}})",
    )
]
_COMPACT = re.compile(
    r"(20\d\d)-?([01]\d)-?([0-3]\d)[T_ -]?([0-2]\d)-?([0-5]\d)-?([0-5]\d(?:\.\d+)?Z?)"
)
_MILLISECONDS_AFTER_A_COLON = re.compile(r"(:\d\d:\d\d):(?=\d{3}$)")
_OR_IGNORE = "or leave their column out, like --column 1=ignore, and give --period"
_WITH_A_UNIT = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)? ?[^\W\d_]+", re.IGNORECASE)
_SHEET_EPOCH, _SHEET_DAYS = datetime(1899, 12, 30), (36_526, 73_051)  # the years 2000 to 2099
_LOGGERS_STEPS_S = 0.1, 0.2, 0.25, 0.5, 1, 2, 3, 4, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 3600
DAY_S = 86_400
_EARLIEST_UNIX_S = 1.1e9  # 2004
_CLOCK = re.compile(
    r"(?:(?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4})[T_, ]+)?"
    r"(?P<hours>\d{1,4}):(?P<minutes>[0-5]?\d)(?::(?P<seconds>[0-5]?\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)


def is_clock_text(cell: str) -> bool:
    return ":" in _with_colons(cell.strip()) or bool(_WITH_A_UNIT.fullmatch(cell.strip()))


def sheet_start(heading: str, first_times: list[float]) -> datetime | None:
    """Reads the times as a spreadsheet's days, if their steps are then a logger's usual ones."""
    if len(first_times) < 2 or not _SHEET_DAYS[0] < first_times[0] < _SHEET_DAYS[1]:
        return None
    steps_s = [abs(b - a) * DAY_S for a, b in itertools.pairwise(first_times)]
    paces_s = statistics.median(steps_s), statistics.mean(steps_s)
    is_usual = any(abs(pace / it - 1) < 0.02 for it in _LOGGERS_STEPS_S for pace in paces_s)
    if not (is_usual or "date" in heading.lower()):
        return None
    return _SHEET_EPOCH + timedelta(milliseconds=round(first_times[0] * DAY_S * 1000))


def unix_start(seconds: float) -> datetime | None:
    is_unix = _EARLIEST_UNIX_S < seconds < time.time() + DAY_S
    return datetime.fromtimestamp(seconds, UTC) if is_unix else None


def unix_unit_s(first: float) -> float | None:
    """Returns the one unit, if any, that makes this a recent Unix time."""
    return next((it for it in (1, 1e-3, 1e-6, 1e-9) if unix_start(first * it)), None)


class ClockReader:
    """Turns clock times into seconds from the first one. Raises ValueError with the cause."""

    def __init__(self, month_first: bool | None = None) -> None:
        self.started_at: datetime | None = None  # naive, if the file names no zone
        self._orders = [month_first] if month_first is not None else [True, False]
        self._first_s: Decimal | None = None
        self._date: str | None = None
        self._day = 0
        self._last_s = Decimal(0)

    def seconds(self, cell: str) -> float:
        text = _with_colons(" ".join(cell.strip("'[] ").split()))
        if text.rpartition(" ")[2].lower() in SHEET_ERRORS:
            return math.nan
        if ":" not in text:
            with contextlib.suppress(BadInput):
                if _WITH_A_UNIT.fullmatch(text):
                    return parse_seconds(text.replace(",", "."))
        if not (found := _CLOCK.fullmatch(text) or _CLOCK.fullmatch(_with_month_number(text))):
            raise ValueError(
                f"is not a time. Write times like 2025-03-31 14:05:09.250, {_OR_IGNORE}"
            )
        if not (found["seconds"] or found["date"]):
            raise ValueError(f"has no seconds, or no hours. Save the times in full, {_OR_IGNORE}")
        hours = int(found["hours"])
        if found["half"]:
            hours = hours % 12 + (12 if found["half"].upper() == "PM" else 0)
        seconds = Decimal((found["seconds"] or "0").replace(",", "."))
        of_day_s = hours * 3600 + int(found["minutes"]) * 60 + seconds
        if found["date"]:
            self._turn_to(found["date"])
        elif of_day_s < self._last_s - DAY_S // 2:
            self._day += 1  # past midnight
        elif self._first_s is not None and of_day_s > self._last_s + DAY_S - 3600:
            self._day -= 1  # and back, where the newest row is first
        self._last_s = of_day_s
        total_s = self._day * DAY_S + of_day_s - _zone_s(found["zone"])
        if self._first_s is None:
            self._first_s = total_s
            days = set(self._dates(found["date"]).values()) if found["date"] else set()
            if len(days) == 1:
                midnight = datetime.fromordinal(days.pop().toordinal())
                start = midnight + timedelta(seconds=float(total_s))
                self.started_at = start.replace(tzinfo=UTC) if found["zone"] else start
        return float(total_s - self._first_s)

    def _turn_to(self, text: str) -> None:
        if text == self._date:
            return
        if not (new := self._dates(text)):
            raise ValueError("has no valid date. Write dates like 2025-03-31")
        self._orders = list(new)
        if self._date:
            old = self._dates(self._date)
            steps = {order: (day - old[order]).days for order, day in new.items()}
            if adjoining := [order for order, days in steps.items() if abs(days) == 1]:
                self._orders = adjoining
            elif len(set(steps.values())) > 1:
                raise ValueError("may have its day or its month first. Write dates like 2025-03-31")
            self._day += steps[self._orders[0]]
        self._date = text

    def _dates(self, text: str) -> dict[bool, date]:
        """Returns the date for each order of day and month that is still possible."""
        first, second, third = map(int, re.split(r"[-/.]", text))
        found = {}
        for month_first in self._orders:
            month, day = (first, second) if month_first else (second, first)
            parts = (first, second, third) if first > 31 else (_full_year(third), month, day)
            with contextlib.suppress(ValueError):
                found[month_first] = date(*parts)
        return found


def _with_colons(text: str) -> str:
    if found := _COMPACT.fullmatch(text):
        return "{}-{}-{} {}:{}:{}".format(*found.groups())
    return _MILLISECONDS_AFTER_A_COLON.sub(r"\1.", text)


def _with_month_number(text: str) -> str:
    if found := next(filter(None, (pattern.fullmatch(text) for pattern in _NAMED_DATES)), None):
        year, month = int(found["year"]), _MONTHS.index(found["month"].lower()) + 1
        return f"{_full_year(year)}-{month}-{found['day']} {found['clock']}"
    return text


def _full_year(year: int) -> int:
    return year + 2000 if year < 100 else year


def _zone_s(zone: str | None) -> int:
    if not zone or zone[0] not in "+-":
        return 0
    digits = zone[1:].replace(":", "")
    return int(f"{zone[0]}1") * (int(digits[:2]) * 3600 + int(digits[2:] or 0) * 60)

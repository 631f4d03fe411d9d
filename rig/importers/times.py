"""A time column's cells as numbers, be they counts, Unix times or a clock's text."""

import re
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from rig.models.run import Channel

_DAY_S = 86_400
_EARLIEST_UNIX_S = 1.1e9  # 2004
_CLOCK = re.compile(
    r"(?:(?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4})[T_, ]+)?"
    r"(?P<hours>\d{1,4}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)


def is_clock_text(cell: str) -> bool:
    return ":" in cell


def unix_start(seconds: float) -> datetime | None:
    is_unix = _EARLIEST_UNIX_S < seconds < time.time() + _DAY_S
    return datetime.fromtimestamp(seconds, UTC) if is_unix else None


def with_unix_unit(channel: Channel, first: float) -> Channel | None:
    """For a heading with no unit: only one unit makes its first value a date in our time."""
    scale = next((it for it in (1, 1e-3, 1e-6, 1e-9) if unix_start(first * it)), None)
    return channel.model_copy(update={"unit": "s", "scale": scale}) if scale else None


class ClockReader:
    """Seconds from the first time that it is given. Raises ValueError with the cause."""

    def __init__(self, month_first: bool | None = None) -> None:
        self.started_at: datetime | None = None  # naive, if the file names no zone
        self._orders = [month_first] if month_first is not None else [True, False]
        self._first_s: Decimal | None = None
        self._date: str | None = None
        self._day = 0
        self._last_s = Decimal(0)

    def seconds(self, cell: str) -> float:
        if not (found := _CLOCK.fullmatch(" ".join(cell.lstrip("'").split()))):
            raise ValueError("is not a time. Write times like 2025-03-31 14:05:09.250")
        if not found["seconds"]:
            raise ValueError("has no seconds, or no hours. Save the times in full")
        hours = int(found["hours"])
        hours = hours % 12 + 12 * (found["half"].upper() == "PM") if found["half"] else hours
        of_day_s = (
            hours * 3600 + int(found["minutes"]) * 60 + Decimal(found["seconds"].replace(",", "."))
        )
        if found["date"] and found["date"] != self._date:
            self._turn_to(found["date"])
        elif not found["date"] and of_day_s < self._last_s - _DAY_S // 2:
            self._day += 1  # past midnight
        self._last_s = of_day_s
        total_s = self._day * _DAY_S + of_day_s - _zone_s(found["zone"])
        if self._first_s is None:
            self._first_s = total_s
            days = set(self._dates(found["date"]).values()) if found["date"] else set()
            if len(days) == 1:
                midnight = datetime.fromordinal(days.pop().toordinal())
                start = midnight + timedelta(seconds=float(total_s))
                self.started_at = start.replace(tzinfo=UTC) if found["zone"] else start
        return float(total_s - self._first_s)

    def _turn_to(self, text: str) -> None:
        new = self._dates(text)
        if not new:
            raise ValueError("has no valid date. Write dates like 2025-03-31")
        self._orders = list(new)
        if self._date:
            old = self._dates(self._date)
            steps = {order: (day - old[order]).days for order, day in new.items()}
            if 1 in steps.values():
                self._orders = [order for order, days in steps.items() if days == 1]
            elif len(set(steps.values())) > 1:
                raise ValueError("may have its day or its month first. Write dates like 2025-03-31")
            self._day += steps[self._orders[0]]
        self._date = text

    def _dates(self, text: str) -> dict[bool, date]:
        """For each order of day and month that is still possible."""
        first, second, third = map(int, re.split(r"[-/.]", text))
        found = {}
        for month_first in self._orders:
            month, day = (first, second) if month_first else (second, first)
            year = third + 2000 * (third < 100)
            try:
                found[month_first] = (
                    date(first, second, third) if first > 31 else date(year, month, day)
                )
            except ValueError:
                continue
        return found


def _zone_s(zone: str | None) -> int:
    if not zone or zone[0] not in "+-":
        return 0
    digits = zone[1:].replace(":", "")
    return int(f"{zone[0]}1") * (int(digits[:2]) * 3600 + int(digits[2:] or 0) * 60)

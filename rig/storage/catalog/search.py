"""Finding runs by words. Triggers keep each run's text in the table `searched`."""

import re
import unicodedata
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from rig.errors import BadInput

_SHORTEST_ID = 4
_MOST_WORDS = 100
_PART_OF_A_DATE = re.compile(r"20\d\d|[\d-]*-[\d-]*")
# SQLite folds only ASCII, so Python is asked about the other texts alone.
_IN_TEXT = "CASE WHEN is_ascii THEN instr(text, ?) ELSE instr(folded(text), ?) END"


class SearchTest(NamedTuple):
    sql: str
    values: list[str]
    functions: dict[str, Callable[[str], str]]


def search_test(search: str, zone_name: str | None) -> SearchTest:
    """Each word must be in a run's text or its local date, or be the start of its id."""
    zone, tests, values = _zone(zone_name), [], list[str]()
    if len(words := set(_folded(search).split())) > _MOST_WORDS:
        raise BadInput(f"search: it has over {_MOST_WORDS} words. Use fewer.", "search")
    for word in sorted(words, key=len, reverse=True):
        places = [_IN_TEXT]
        if len(word) >= _SHORTEST_ID:
            places.append("instr(run_id, ?) = 1")
        if _PART_OF_A_DATE.fullmatch(word):
            places.append("instr(local_date(made_at), ?)")
        tests.append(f"({' OR '.join(places)})")
        values += [word] * (len(places) + 1)

    def local_date(made_at: str) -> str:
        return str(datetime.fromisoformat(made_at).astimezone(zone).date())

    sql = f"number IN (SELECT run_number FROM searched WHERE {' AND '.join(tests)})"
    return SearchTest(sql if tests else "1", values, {"folded": _folded, "local_date": local_date})


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadInput(
            "zone: there is no such time zone. Write it like Europe/Oslo.", "zone"
        ) from None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()

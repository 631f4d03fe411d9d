"""Finding runs by words."""

import unicodedata
from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from rig.errors import BadInput

SEARCHED_TEXT = """
    name || ' ' || state || ' ' || kind || ' '
    || (SELECT ifnull(group_concat(value, ' '), '') FROM json_each(tags)) || ' '
    || (SELECT ifnull(group_concat(value, ' '), '') FROM json_each(meta)) || ' '
    || (SELECT ifnull(group_concat(DISTINCT json_extract(value, '$.drive')), '')
        FROM json_each(entered)) || ' '
    || ifnull(json_extract(drive, '$.model'), '') || ' '
    || ifnull(json_extract(drive, '$.serial'), '') || ' '
    || ifnull((SELECT json_extract(document, '$.name') || ' '
                      || (SELECT ifnull(group_concat(value, ' '), '')
                          FROM json_each(document, '$.tags'))
               FROM drives JOIN drive_runs ON drives.id = drive_id WHERE run_id = runs.id), '')
"""

_SHORTEST_ID = 4


def matcher(search: str, zone_name: str | None) -> Callable[[str, str, str], bool]:
    """Each word must be in a run's text or its local date, or be the start of its id."""
    words = _folded(search).split()
    try:
        zone = ZoneInfo(zone_name) if zone_name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadInput(
            "zone: there is no such time zone. Write it like Europe/Oslo.", "zone"
        ) from None

    def matches(text: str, run_id: str, created_at: str) -> bool:
        text = f"{_folded(text)} {datetime.fromisoformat(created_at).astimezone(zone).date()}"
        return all(
            it in text or (len(it) >= _SHORTEST_ID and run_id.startswith(it)) for it in words
        )

    return matches


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()

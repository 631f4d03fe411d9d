"""Reading the titles that people type: in entered figures, in windows' names and in options."""

import re

from rig.models.drive import CONDITION_TITLES
from rig.models.test_id import IoPattern
from rig.units import parse_bytes

Words = frozenset[str]

_WORKLOAD = re.compile(r"(\d+[BkM]) (random|sequential) (read|write|(\d+)/\d+ mix) QD(\d+)(.*)")
_SPELLINGS = {
    r"\b(\d+) ?([km])(i?b)?\b(?!/)": r"\1\2",
    r"\b(\d+) ?b(ytes?)?\b": r"\1b",
    r"\b(qd|queue depth) ?(\d+)": r"qd\2",
    r"\bseq\b\.?": "sequential",
    r"\b(rand|rnd)\b\.?": "random",
    r"\b(read|write)s\b": r"\1",
    r"\b(\d+/\d+)( (mix(ed)?|read/write|r/w))?": r"\1",
    r"\bmix(ed)?\b": "",
    r"\bdevslp\b": "devsleep",
    r"\bidle\b(?=.*(slumber|partial|devsleep|apst))": "",
    r"((slumber|partial|devsleep|apst).*)\bidle\b": r"\1",
}


def words(title: str) -> Words:
    """Returns the same words for `4kB Random Reads, QD 1` as for `4k random read QD1`."""
    text = title.casefold()
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    return frozenset(re.findall(r"(?:(?<!\w)[-+](?=\d))?\w+(?:[./]\w+)*%?", text) or [text])


def is_idle_title(title: str) -> bool:
    known = {words(it) for it in CONDITION_TITLES.values()}
    return words(title) in known or bool(words(title) & {"idle", "slumber", "sleep", "devsleep"})


def block_bytes_in(title: str) -> int | None:
    sizes = [word for word in words(title) if re.fullmatch(r"\d{1,4}[bkm]", word)]
    return parse_bytes(sizes[0]) or None if len(sizes) == 1 else None


def typed_workload(title: str) -> tuple[IoPattern | None, str]:
    """Returns the workload that a title begins with, if any, and the rest of the title."""
    if not (found := _WORKLOAD.fullmatch(title)):
        return None, title
    size, pattern, mix, share, depth, rest = found.groups()
    reads = int(share or {"read": 100, "write": 0}[mix])
    io = IoPattern(
        pattern=pattern,
        block_bytes=parse_bytes(size),
        read_percent=reads,
        threads=1,
        queue_depth=depth,
    )
    return (io, rest) if io.title() + rest == title else (None, title)

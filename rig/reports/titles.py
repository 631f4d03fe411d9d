"""Tests' titles, which join figures across drives, and reading them as people write them."""

import re
from dataclasses import dataclass

from rig.models.drive import CONDITION_TITLES
from rig.units import format_bytes, parse_bytes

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
    """The same for `4kB Random Reads, QD 1` and `4k random read QD1`."""
    text = title.casefold()
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    return frozenset(re.findall(r"(?:(?<!\w)[-+](?=\d))?\w+(?:[./]\w+)*%?", text) or [text])


def block_title(block_bytes: float) -> str:
    return format_bytes(round(block_bytes)).replace("KiB", "k").replace("MiB", "M")


def is_idle_title(title: str) -> bool:
    known = {words(it) for it in CONDITION_TITLES.values()}
    return words(title) in known or bool(words(title) & {"idle", "slumber", "sleep", "devsleep"})


def block_bytes_in(title: str) -> int | None:
    sizes = [word for word in words(title) if re.fullmatch(r"\d{1,4}[bkm]", word)]
    return parse_bytes(sizes[0]) or None if len(sizes) == 1 else None


@dataclass(frozen=True)
class Dimension:
    name: str
    heading: str


DEPTH = Dimension("queue depth", "queue depth")
BLOCK = Dimension("block size", "block size (bytes)")
READS = Dimension("read share", "reads (%)")


def places_on_curves(title: str) -> dict[Dimension, tuple[str, int]]:
    """For a workload: along each dimension, its curve's title and its own value."""
    if not (found := _WORKLOAD.fullmatch(title)):
        return {}
    size, pattern, mix, share, depth, rest = found.groups()
    reads = int(share or {"read": 100, "write": 0}[mix])
    return {
        DEPTH: (f"{size} {pattern} {mix}{rest}", int(depth)),
        BLOCK: (f"{pattern} {mix} QD{depth}{rest}", parse_bytes(size)),
        READS: (f"{size} {pattern} QD{depth}{rest}", reads),
    }

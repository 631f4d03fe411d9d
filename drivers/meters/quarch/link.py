"""The interface that every kind of link to a module has, and helpers for its replies."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

from rig.errors import BadInput, InstrumentError
from rig.meters.streaming import BlockSource
from rig.meters.transcript import Transcript
from rig.models.finding import Finding
from rig.models.rails import LOW_RAILS, rail_name
from rig.models.run import Channel

STREAM_FAULTS = {
    "overrun": "its buffer overran, as the host did not read in time. Lighten the host's load, "
    "use a wired link, or set `averaging` or `read_interval: 100us`",
    "over temperature": "it is over temperature. Let it cool, and check its airflow and load",
    "fixture disconnect": "its fixture was unplugged. Reseat the fixture",
}


class NoReply(InstrumentError):
    """The connection is still open, but no reply came in time."""


class LinkSettings(NamedTuple):
    url: str
    read_interval_s: float | None  # None leaves it to the link
    is_watched: bool  # for a limit
    transcript: Transcript


@dataclass(frozen=True)
class Layout:
    """The sample period and the channels that a stream's header declares."""

    period_s: float
    channels: list[Channel]
    averaging_code: int
    settings: dict[str, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


class Stream(BlockSource, Protocol):
    def open(self, low_rail: str | None) -> tuple[Layout, int]:
        """Starts it, and returns its layout and the host time just before the start command."""


class Link(Protocol):
    @property
    def url(self) -> str: ...

    def ask(self, command: str) -> str:
        """Returns the reply. Any thread may call it, even during a stream."""

    def close(self) -> None: ...


class StreamingLink(Link, Protocol):
    def new_stream(self) -> Stream:
        """Undoes any settings that an earlier user left, and returns an unopened stream."""


def failed(reply: str) -> bool:
    return reply.upper().startswith("FAIL")


def true_rail(label: str, low_rail: str | None) -> str:
    """A stream may call the low rail 5V whatever its mode, so the module's own answer wins."""
    name = rail_name(label)
    return low_rail if low_rail and name in LOW_RAILS else name


def split_url(
    url: str, form: str, default_port: int, path_pattern: str = ""
) -> tuple[str, int, str]:
    try:
        parts = urlsplit(url)
        path = unquote(parts.path).strip("/")
        plain = not (parts.query or parts.fragment or parts.username)
        if parts.hostname and plain and re.fullmatch(path_pattern, path, re.ASCII):
            parts.hostname.encode("idna")
            return parts.hostname, default_port if parts.port is None else parts.port, path
    except ValueError:
        pass
    raise BadInput(f"{url!r} is not a meter URL that powerrig can use. Write {form}.", "meter.url")

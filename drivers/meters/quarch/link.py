"""What every route to a module offers, and how its replies read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit

from rig.errors import BadInput, InstrumentError
from rig.models.finding import Finding
from rig.models.rails import LOW_RAILS, rail_name
from rig.models.run import Channel
from rig.protocols import Block

STREAM_FAULTS = {
    "overrun": "its buffer overran, as the host did not read in time. Lighten the host's load, "
    "use a wired link, or set `averaging` or `read_interval: 100us`",
    "over temperature": "it is over temperature. Let it cool, and check its airflow and load",
    "fixture disconnect": "its fixture was unplugged. Reseat the fixture",
}


class NoReply(InstrumentError):
    """The connection stands, but nothing came in time."""


@dataclass(frozen=True)
class Layout:
    """What a stream's header says."""

    period_s: float
    channels: list[Channel]
    averaging_code: int
    settings: dict[str, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


class Stream(Protocol):
    def open(self, low_rail: str | None) -> tuple[Layout, int]:
        """Also returns the host time just before the start command."""

    def blocks(self) -> Iterator[Block]: ...

    def stop(self) -> None: ...


class Link(Protocol):
    @property
    def url(self) -> str: ...

    def ask(self, command: str) -> str:
        """From any thread, streaming or not."""

    def close(self) -> None: ...


class StreamingLink(Link, Protocol):
    def new_stream(self) -> Stream:
        """Ready for `open`, with whatever an earlier user left behind put right."""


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

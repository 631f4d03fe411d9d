"""Leaving serial numbers and host names out."""

import re
import socket
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

from rig.models.run import Run

REDACTED = "[redacted]"

# A host may be called `idle` or `meter`, and these keys must keep their meaning.
_NEVER_PRIVATE = {
    "id", "segments", "test_key", "kind", "state", "folder", "channels", "verdict", "outcome",
    "condition", "label", "phase", "keep", "figure", "pattern", "created_at", "started_at",
    "ended_at", "at", "erase_methods", "unit", "code", "spoils", "role", "part",
    "accept_warnings", "basis",
}  # fmt: skip
_SHORTEST = 2
_GENERIC = {"localhost"}


class Redactor:
    """Removes serial numbers and host names, even inside warnings, logs, paths and names."""

    def __init__(self, runs: Iterable[Run]) -> None:
        found = {socket.gethostname(), *(it for run in runs for it in _private(run) if it)}
        found |= {name.partition(".")[0] for name in found if not name[0].isdigit()}
        words = sorted((it for it in found - _GENERIC if len(it) >= _SHORTEST), key=len)[::-1]
        either = "|".join(map(re.escape, words)) or "(?!)"
        self._pattern = re.compile(rf"(?<![a-z0-9])(?:{either})(?![a-z0-9])", re.IGNORECASE)

    def text(self, text: str) -> str:
        return self._pattern.sub(REDACTED, text)

    def run(self, run: Run) -> Run:
        content = self._scrubbed(run.model_dump(mode="json", exclude={"bench", "owner"}))
        for source, original in zip(content["sources"], run.sources, strict=True):
            source["name"] = original.name
            if original.meter:
                url = f"{original.meter.url.partition(':')[0]}://{REDACTED}"
                source["meter"] |= {"url": url, "serial": None, "details": {}}
        if content["drive"]:
            content["drive"]["serial"] = None
        for segment, plain in zip(content["segments"], run.segments, strict=True):
            if errors := segment["power"]["errors"]:  # or any two meters would pass for one
                errors["meter"] = errors["meter"] and run.id
            if segment["kind"] != "window":  # its key must still join the same test of other runs
                segment["test"] |= plain.test.model_dump(include={"settings", "tag", "sweep"})
        return Run.model_validate(content)

    def _scrubbed(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self._scrubbed(item) for item in node]
        if isinstance(node, dict):
            return {key: self._scrubbed_at(key, node) for key in node}
        return self.text(node) if isinstance(node, str) else node

    def _scrubbed_at(self, key: str, parent: dict[str, Any]) -> Any:
        if key == "meta" and isinstance(parent[key], dict):  # its keys are the user's, not ours
            return {self.text(own): self._scrubbed(it) for own, it in parent[key].items()}
        return parent[key] if _is_kept(key, parent) else self._scrubbed(parent[key])


def _is_kept(key: str, parent: dict[str, Any]) -> bool:
    if key == "segments":  # these are ids in a result, and documents in a run
        return "text" in parent
    return key in _NEVER_PRIVATE or (key == "name" and "io_engine" in parent)


def _private(run: Run) -> Iterator[str | None]:
    yield run.drive.serial if run.drive else None
    for meter in filter(None, (source.meter for source in run.sources)):
        yield meter.serial
        yield from _in_url(meter.url)
        for key, value in meter.details.items():
            if re.search(r"serial|host|address|enclosure|\b(mac|ip)\b", key, re.IGNORECASE):
                yield value
    yield from _in_bench(run.bench, "")


def _in_bench(node: Any, key: str) -> Iterator[str | None]:
    if isinstance(node, dict):
        for inner_key, value in node.items():
            yield from _in_bench(value, inner_key)
    elif isinstance(node, str) and key == "serial":
        yield node
    elif isinstance(node, str) and key in ("url", "host") and "://" in node:
        yield from _in_url(node)


def _in_url(url: str) -> Iterator[str | None]:
    scheme, _, rest = url.partition("://")
    if scheme == "visa" or "::" in rest.partition("/")[2]:  # TCPIP::HOST::INSTR, USB::SERIAL
        parts = unquote(rest).partition("?")[0].split("::")[1:]
        yield from (it for it in parts if not re.fullmatch(r"INSTR|SOCKET|\d{1,5}", it))
    if scheme not in ("visa", "sigrok"):
        try:
            address = urlsplit(url)
            yield address.hostname
            yield address.username and f"{address.username}@{address.hostname}"
        except ValueError:
            yield rest

"""Finding kinds of step, meter and importer through entry points, ours and other people's alike."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Generic, Literal, TypeVar, cast

from rig.errors import BadInput

Group = Literal["meters", "steps", "importers"]
KindT = TypeVar("KindT")

_OUR_PACKAGE = "powerrig"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plugin:
    group: Group
    name: str
    package: str
    error: str | None  # why it cannot be used


class Kinds(Generic[KindT]):
    """One group's kinds. Each is imported when it is first asked for."""

    def __init__(self, group: Group, base: Callable[..., KindT]) -> None:
        self._group, self._base = group, cast(type, base)  # it may be abstract
        found = entry_points(group=f"{_OUR_PACKAGE}.{group}")
        self._points = sorted(found, key=lambda it: (_package(it) != _OUR_PACKAGE, it.name))
        self._loaded: dict[EntryPoint, KindT | str] = {}

    @property
    def names(self) -> list[str]:
        """Lists every name, built-in ones first. It imports nothing, so broken ones are listed."""
        return list(dict.fromkeys(point.name for point in self._points))

    def __getitem__(self, name: str) -> KindT:
        """Raises KeyError for an unknown name, and BadInput for a broken plug-in."""
        point = self._first(name)
        if isinstance(kind := self._load(point), str):
            raise BadInput(_broken_message(point, kind))
        return kind

    def working(self) -> dict[str, KindT]:
        """Every kind that loads, by name. A broken plug-in is left out."""
        kinds = {name: self._load(self._first(name)) for name in self.names}
        return {name: kind for name, kind in kinds.items() if not isinstance(kind, str)}

    def plugins(self) -> list[Plugin]:
        return [Plugin(self._group, it.name, _package(it), self._error(it)) for it in self._points]

    def _check(self, kind: object) -> None:
        if not isinstance(kind, self._base):
            raise TypeError(f"it is not an instance of {self._base.__name__}")

    def _first(self, name: str) -> EntryPoint:
        for point in self._points:
            if point.name == name:
                return point
        raise KeyError(name)

    def _error(self, point: EntryPoint) -> str | None:
        if (first := self._first(point.name)) is not point:
            return f"{_package(first)} has one of the same name, which is used instead"
        kind = self._load(point)
        return kind if isinstance(kind, str) else None

    def _load(self, point: EntryPoint) -> KindT | str:
        """Returns the kind, or the reason why it cannot be used."""
        if point not in self._loaded:
            try:
                kind = point.load()
                self._check(kind)
                self._loaded[point] = kind
            except (Exception, SystemExit) as error:
                self._loaded[point] = reason = f"{type(error).__name__}: {error}"
                log.warning("%s", _broken_message(point, reason))
        return self._loaded[point]


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else "an unknown package"


def _broken_message(point: EntryPoint, reason: str) -> str:
    return (
        f"The plug-in {point.name!r} of {_package(point)} cannot be used ({reason}). "
        "Mend that package, or uninstall it."
    )

"""The shipped suites."""

import functools
from dataclasses import replace
from pathlib import Path

from rig.language.kinds import StepKinds
from rig.language.library import Library
from rig.models.documents import Document, read_document
from rig.models.requests import Suite

_PATHS = {path.stem: path for path in sorted(Path(__file__).with_name("suites").glob("*.yaml"))}


def _read(name: str) -> Document:
    return replace(read_document(_PATHS[name], f"suite {name}"), folder=None)


def shipped_library(kinds: StepKinds) -> Library:
    return Library(_PATHS, _read, kinds)


def suite_text(name: str) -> str:
    return _PATHS[name].read_text(encoding="utf-8")


def describe(document: Document) -> Suite:
    return document.validate(Suite, {"name": document.label, **document.content})


@functools.cache
def describe_suites() -> list[Suite]:
    return [describe(_read(name)) for name in _PATHS]

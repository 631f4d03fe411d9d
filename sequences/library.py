"""The shipped suites."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from rig.language.expansion import Simulates, build_sequence
from rig.language.library import Library
from rig.models.documents import Document, read_document
from rig.models.requests import Suite
from rig.models.sequence import Sequence

_PATHS = {path.stem: path for path in sorted(Path(__file__).with_name("suites").glob("*.yaml"))}


def _read(name: str) -> Document:
    return replace(read_document(_PATHS[name], f"suite {name}"), folder=None)


LIBRARY = Library(_PATHS, _read)


def load_suite(
    name: str, parameters: Mapping[str, object], simulates: Simulates | None = None
) -> Sequence:
    return build_sequence(LIBRARY.suite(name), parameters, LIBRARY.suite, simulates)


def suite_text(name: str) -> str:
    return _PATHS[name].read_text(encoding="utf-8")


@functools.cache
def describe_suites() -> list[Suite]:
    return [Suite.model_validate({"scales": {}, **_read(name).content}) for name in _PATHS]

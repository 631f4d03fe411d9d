"""Metadata: the keys and values that people give a run or a segment, like `build=1.10`."""

from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from rig.errors import BadInput
from rig.models.documents import Document
from rig.models.fields import InputModel, Name

MOST_KEYS = 100


def _without_equals(key: str) -> str:
    if "=" in key:
        raise ValueError("a key has no `=` in it. Choose another.")
    return key


def _not_a_fraction(value: object) -> object:
    if isinstance(value, float):
        raise ValueError("as a number, 1.10 would become 1.1. Put it in quotes.")
    return value


MetaKey = Annotated[Name, AfterValidator(_without_equals)]
MetaValue = Annotated[Name, BeforeValidator(_not_a_fraction)]
Meta = Annotated[
    dict[MetaKey, MetaValue], Field(max_length=MOST_KEYS, examples=[{"build": "1.10"}])
]


class WithMeta(InputModel):
    meta: Meta = {}


def checked_meta(meta: Mapping[str, object] | None) -> dict[str, str]:
    return Document("", {"meta": meta or {}}).validate(WithMeta).meta


def split_pairs(pairs: Iterable[str] | None) -> dict[str, str]:
    """Reads texts like `build=1.10`. A value may be empty."""
    meta: dict[str, str] = {}
    for pair in pairs or ():
        key, equals, value = (it.strip() for it in pair.partition("="))
        if not (key and equals):
            raise BadInput(
                f"meta {pair[:60]!r} is not KEY=VALUE. Write it like build=1.10.", "meta"
            )
        if meta.setdefault(key, value) != value:
            raise BadInput(f"meta gives {key[:60]} two values. Give it one.", "meta")
    return meta


def meta_from(pairs: Iterable[str] | None) -> dict[str, str]:
    for key in (key for key, value in split_pairs(pairs).items() if not value):
        raise BadInput(f"meta {key[:60]} has no value. Write it like build=1.10.", "meta")
    return checked_meta(split_pairs(pairs))


def meta_pairs(meta: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in meta.items()]

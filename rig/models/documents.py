"""Reading YAML into models, with errors that give the file, the line and the nearest key."""

import contextlib
import difflib
import functools
import itertools
import re
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from rig.errors import BadInput
from rig.text import open_text

Location = tuple[str | int, ...]
ModelT = TypeVar("ModelT", bound=BaseModel)

_MAX_CHARACTERS = 2_000_000
_MAX_NODES = 200_000
_MAX_DEPTH = 100
_OUR_NAME_FOR = {
    "bs": "block_size", "numjobs": "threads", "runtime": "duration", "rw": "pattern",
    "rwmixread": "read", "qd": "queue_depth", "qdepth": "queue_depth", "iodepth": "queue_depth",
}  # fmt: skip


def nearest_hint(word: str, valid: Iterable[object], otherwise: str = "") -> str:
    """Suggests the nearest choice. If none is near, it gives `otherwise`, or lists them all."""
    word, choices = word[:100], [str(choice)[:100] for choice in itertools.islice(valid, 1000)]
    if (ours := _OUR_NAME_FOR.get(word.lower())) in choices:
        return f"Did you mean {ours!r}?"
    if close := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {close[0]!r}?"
    return otherwise or (f"Choose from: {', '.join(choices)}." if choices else "There are none.")


def field_path(location: Location) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).replace(".[key]", "").lstrip(".")


def explain(problem: Mapping[str, Any], valid_keys: Iterable[str] = ()) -> str:
    """Puts one of Pydantic's errors into plain words."""
    kind = problem["type"]
    if kind == "extra_forbidden":
        if not valid_keys:
            return "unknown key. See /openapi.json."
        return f"unknown key. {nearest_hint(str(problem['loc'][-1]), valid_keys)}"
    if kind == "missing":
        return "this key is required. Add it."
    if kind == "value_error":
        return str(problem["msg"]).removeprefix("Value error, ")
    if kind in ("model_type", "dict_type", "model_attributes_type"):
        return "expected `key: value` pairs here."
    if kind == "string_type" and isinstance(problem["input"], int | float):
        return "this must be text, and reads as a number. Put it in quotes."
    if kind in ("int_parsing", "int_type", "int_from_float"):
        return f"{str(problem['input'])[:40]!r} is not a whole number. Write one."
    if kind == "string_too_short":
        return "it is empty. Write something."
    if kind == "string_too_long":
        return f"it has over {problem['ctx']['max_length']} characters. Shorten it."
    if kind in ("too_short", "too_long", "json_invalid"):
        return f"{problem['msg']}."
    return f"{str(problem['input'])[:40]!r} is not allowed. {problem['msg']}."


@dataclass(frozen=True)
class Document:
    """A mapping from a file or a request, not yet validated."""

    label: str
    content: Mapping[str, Any]
    lines: Mapping[Location, int] = field(default_factory=dict)
    root: Location = ()
    folder: Path | None = None  # paths in the document are relative to this

    def where(self, location: Location) -> str:
        known = (location[:depth] for depth in range(len(location), 0, -1))
        line = next((self.lines[prefix] for prefix in known if self.lines.get(prefix)), None)
        return "" if self.root else self.label + (f", line {line}" if line else "")

    def error(self, location: Location, message: str, is_value: bool = False) -> BadInput:
        """Builds an error for a location. It names the parameter that gave a bad value."""
        path, node = field_path(self.root + location), self._written_at(location)
        via = f" ({node[:60]})" if is_value and isinstance(node, str) and "${" in node else ""
        parts = self.where(location), path + via, message
        return BadInput(": ".join(filter(None, parts)), path or None)

    def _written_at(self, location: Location) -> object:
        node: Any = self.content
        with contextlib.suppress(LookupError, TypeError):
            for key in location:
                node = node if isinstance(node, str) else node[key]
        return node

    def validate(
        self,
        model: type[ModelT],
        content: object = None,
        at: Location = (),
        moved: Mapping[tuple[str, str], tuple["Document", Location]] | None = None,
    ) -> ModelT:
        """Validates `content`, found `at` a location. `moved` locates values set elsewhere."""
        try:
            return model.model_validate(self.content if content is None else content)
        except ValidationError as error:
            # A misspelt key also shows as a missing one, and the misspelling is the cause.
            first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
            key: Any = first["loc"][:2]
            document, location = (moved or {}).get(key, (self, at + first["loc"]))
            keys = _keys_at(model, first["loc"][:-1])
            raise document.error(location, explain(first, keys), is_value=True) from None


@functools.cache
def keys_of(model: type) -> list[str]:
    return _keys_at(model, ())


def _keys_at(annotation: Any, location: Location) -> list[str]:
    """Returns the keys that are valid at a location in a model."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {info.alias or name: info for name, info in annotation.model_fields.items()}
        if not location:
            return list(fields)
        info = fields.get(str(location[0]))
        return _keys_at(info.annotation, location[1:]) if info else []
    rest = location[1:] if typing.get_origin(annotation) in (list, dict) else location
    return [key for inner in typing.get_args(annotation) for key in _keys_at(inner, rest)]


def names_a_file(name: str) -> bool:
    """Tells a file's path from the name of something that ships with powerrig."""
    return name.lower().endswith((".yaml", ".yml"))


def read_shipped_or_file(folder: Path, name: str, what: str) -> Document:
    shipped = {path.stem: path for path in sorted(folder.glob("*.yaml"))}
    if name not in shipped and not names_a_file(name):
        raise BadInput(f"There is no {what} {name!r}. {nearest_hint(name, shipped)}")
    return read_document(shipped.get(name, Path(name)))


def read_document(path: Path, label: str | None = None) -> Document:
    label = label or str(path)
    with open_text(path, label) as file:
        return replace(parse_document(file.read(_MAX_CHARACTERS + 1), label), folder=path.parent)


def parse_document(text: str, label: str) -> Document:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    from rig.models.yaml_slips import slip_line

    if len(text) > _MAX_CHARACTERS:
        raise BadInput(f"{label} is over 2 MB, too large for a YAML file. Check the path.")
    steps = (1 if it in "[{" else -1 for it in re.findall(r"[][{}]", text))
    if max(itertools.accumulate(steps), default=0) > _MAX_DEPTH:  # the parser would take minutes
        raise BadInput(f"{label} nests too deeply, at over {_MAX_DEPTH} brackets. Simplify it.")
    lines: dict[Location, int] = {}
    try:
        # No-break spaces come from pasting out of a web page.
        content = _plain(YAML().load(text.replace("\xa0", " ")), (), lines)
    except YAMLError as error:
        line = slip_line(text.replace("\xa0", " "), error)
        problem = " ".join(str(getattr(error, "problem", error)).split())[:120]
        fix = "Check its colons, quotes, brackets and repeated keys, and indent with spaces."
        if line and "${" in "".join(text.splitlines()[line - 1 : line]):
            fix = 'Inside braces, put a parameter in quotes: "${name}".'
        raise BadInput(
            f"{label}{f', line {line}' if line else ''}: not valid YAML ({problem}). {fix}"
        ) from None
    except (RecursionError, OverflowError, ValueError):
        raise BadInput(f"{label} nests too deeply or holds a bad value. Simplify it.") from None
    if not isinstance(content, dict):
        raise BadInput(f"{label} holds no `key: value` pairs. Start from an example in docs/.")
    return Document(label, content, lines)


def _plain(node: Any, location: Location, lines: dict[Location, int]) -> Any:
    """Converts a YAML node to plain dicts and lists, and notes each entry's line in `lines`."""
    if not isinstance(node, dict | list):
        return node
    if len(lines) > _MAX_NODES:  # aliases can multiply a small file without end
        raise OverflowError
    positions = getattr(getattr(node, "lc", None), "data", None) or {}
    children: dict[Any, Any] = {}
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        name = str(key) if isinstance(node, dict) else key
        lines[(*location, name)] = positions[key][0] + 1 if key in positions else 0
        children[name] = _plain(value, (*location, name), lines)
    return children if isinstance(node, dict) else list(children.values())

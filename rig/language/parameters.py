"""A document's parameters, and filling `${name}` with them."""

import re
from collections.abc import Mapping
from typing import Any

from rig.errors import BadInput
from rig.language.allowance import Allowance
from rig.models.documents import Document, Location, nearest_hint

SCALE, ONLY, FORWARDED = "scale", "only", "suite."

_PARAMETER = re.compile(r"\$\{([^{}]*)\}")


def names_in(node: object) -> set[str]:
    if isinstance(node, dict | list):
        return set().union(*map(names_in, node.values() if isinstance(node, dict) else node))
    return set(_PARAMETER.findall(node)) if isinstance(node, str) else set()


def parameter_values(
    document: Document, overrides: Mapping[str, object], simulated: bool
) -> dict[str, Any]:
    """Merges defaults, the scale's values, the simulated drive's and overrides. Later ones win."""
    defaults, scales = _mapping(document, "parameters"), _mapping(document, "scales")
    used = names_in(
        {key: it for key, it in document.content.items() if key not in ("parameters", "help")}
    )
    for name, text in _mapping(document, "help").items():
        if name not in defaults:
            raise document.error(
                ("help", name), f"no such parameter. {nearest_hint(name, defaults)}"
            )
        if not isinstance(text, str):
            raise document.error(("help", name), "write a line of text here.")
    for name in overrides:
        if name not in defaults:
            raise BadInput(
                f"{document.label} has no parameter {name!r}. {nearest_hint(name, defaults)}",
                f"parameters.{name}",
            )
        if name not in used and not (name == SCALE and scales):
            raise document.error(("parameters", name), "nothing uses it, so it cannot be set.")
    layers: list[Location] = []
    if scales:
        if SCALE not in defaults:
            raise document.error(("scales",), "add `scale` to `parameters`, to choose among them.")
        scale, known = str(overrides.get(SCALE, defaults[SCALE])), [defaults[SCALE], *scales]
        if scale not in known:
            hint = nearest_hint(scale, dict.fromkeys(map(str, known)))
            raise BadInput(f"{document.label} has no scale {scale!r}. {hint}", "parameters.scale")
        layers.append(("scales", scale))
    values = dict(defaults)
    for location in [*layers, ("simulation", "parameters")] if simulated else layers:
        for name, value in _mapping(document, *location).items():
            if name not in defaults:
                hint = nearest_hint(name, defaults)
                raise document.error((*location, name), f"no such parameter. {hint}")
            values[name] = value
    return values | {name: None if it == "" else it for name, it in overrides.items()}


def filled(
    document: Document,
    node: Any,
    location: Location,
    values: Mapping[str, Any],
    allowance: Allowance,
) -> Any:
    """Fills in each `${name}`. A key whose whole value is an empty parameter is left out."""

    def fill(node: Any, location: Location) -> Any:
        if isinstance(node, dict):
            entries = {key: fill(it, (*location, key)) for key, it in node.items()}
            return {key: it for key, it in entries.items() if it is not None or node[key] is None}
        if isinstance(node, list):
            return [fill(it, (*location, at)) for at, it in enumerate(node)]
        if not isinstance(node, str):
            return node
        if unknown := [name for name in names_in(node) if name not in values]:
            name = min(unknown)
            hint = nearest_hint(name, values)
            raise document.error(location, f"no parameter {name[:40]!r}. {hint}")
        if whole := _PARAMETER.fullmatch(node):
            allowance.spend_on(values[whole[1]])
            return values[whole[1]]
        return filled_text(node, values, allowance)

    allowance.spend_on(node)
    return fill(node, location)


def filled_text(text: str, values: Mapping[str, object], allowance: Allowance) -> str:
    """Every name in `text` must have a value."""

    def value_of(match: re.Match[str]) -> str:
        allowance.spend_on(values[match[1]])
        return str(values[match[1]])

    return _PARAMETER.sub(value_of, text)


def _mapping(document: Document, *location: str | int) -> dict[str, Any]:
    node: Any = document.content
    for depth, key in enumerate(location, 1):
        if not isinstance(node := node.get(key) or {}, dict):
            raise document.error(location[:depth], "write each entry as `name: value`.")
    return dict(node)

"""What users write and read, as lines. surface.txt freezes those that a manual has shown.

`python -m tests.compatibility.surface` adds what today's manual shows, and removes nothing.
"""

import inspect
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import typer

import rig
from api.cli.main import app as commands
from api.rest.app import create_app
from api.rest.tokens import Tokens
from rig.language.source import json_schema
from rig.models.bench import BenchConfig
from tests.support.language import KINDS
from tests.support.meters import load_bench

SNAPSHOT = Path(__file__).with_name("surface.txt")
ITSELF, REQUIRED = "(itself)", " is required"

# The manual's table of limits gives these in short, as `_p99` and `read_…`.
LATENCIES = [f"latency_{it}" for it in ("mean", "p50", "p99", "p99.9", "p99.99", "max")]
ABBREVIATED = [
    side + figure
    for side in ("", "read_", "write_")
    for figure in ("iops", "throughput", *LATENCIES)
]

# A meter's keys depend on its kind, so these are checked with files, and not by a schema.
METERS = {
    "quarch+tcp://ppm": {"averaging": "16", "read_interval": "1ms"},
    "quarch+qis://localhost/ppm": {"averaging": "1k", "read_interval": "1ms"},
    "quarch+serial:///dev/ttyUSB0": {"rate": "10Hz"},
    "visa://TCPIP::supply::INSTR": {"rate": "10Hz", "profile": "dp800", "current_range": "1A"},
    "sigrok://demo": {"rate": "1kHz", "options": "{limit_frames: 1}"},
}
WIRING = {"visa": "{channel: 1}", "sigrok": "{current: {channel: A0, shunt: 0.1ohm}}"}


class Line(NamedTuple):
    place: str  # such as a route, a command or a file
    item: str
    names: tuple[str, ...] = ()  # it is frozen once the manual shows all of these
    required_by: str | None = None  # the item that cannot be used without it


def sequence_schema():
    """The JSON that `rig schema` prints."""
    return json_schema(KINDS.actions)


def is_valid_bench(text):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "bench.yaml")).write_text(text)
        try:
            load_bench(path)
        except rig.BadInput:
            return False
    return True


def surface():
    return {*_routes(), *_sequence(), *_bench(), *_commands(), *_python()}


def broken_promises(frozen, lines):
    """Lists frozen lines that are gone, and new requirements of what is frozen."""
    gone = frozen - {line[:2] for line in lines}
    new = {line[:2] for line in lines if (line.place, line.required_by) in frozen} - frozen
    return sorted(
        [f"{place}: {item} is gone" for place, item in gone if not item.endswith(REQUIRED)]
        + [f"{place}: {item} now" for place, item in new]
    )


def shown(lines, words):
    """Picks the lines that the manual shows, with all that they require."""
    picked = {it[:2] for it in lines if not it.required_by and words.issuperset(it.names)}
    return picked | {it[:2] for it in lines if (it.place, it.required_by) in picked}


def manual_words(root):
    """Gives the names in the manual's code. Those of Python code also come as `python NAME`."""
    words = set(ABBREVIATED)
    files = [path for folder in ("docs", "hw", "examples") for path in (root / folder).rglob("*")]
    for path in [root / "README.md", *files]:
        if path.suffix not in (".md", ".yaml", ".py", ".sh") or path.name == "architecture.md":
            continue
        pieces = [text := path.read_text()]
        if path.suffix == ".md":
            pieces = re.findall(r"```.*?```|`[^`\n]+`", text, re.DOTALL)
        for code in pieces:
            names = re.findall(r"\w+", code)
            words |= {*names, *re.findall(r"[\w.-]+", code), *re.findall(r"rig [a-z-]+", code)}
            words |= {_route(it) for it in re.findall(r"/[\w/{}-]+", code)}
            words |= {it.lower() for it in re.findall(r"[A-Z]\w+-[A-Z]\w+", code)}  # headers
            is_python = code.startswith(("```python", "`rig.")) or path.suffix == ".py"
            if is_python or path.name == "scripts.md":
                words |= {f"python {name}" for name in names}
    return words


def read_snapshot(path=SNAPSHOT):
    frozen = set()
    for block in path.read_text().split("\n\n"):
        places = re.findall(r"^\S.*", block, re.MULTILINE)
        frozen |= {(it, item) for item in re.findall(r"^ +(.+)", block, re.M) for it in places}
    return frozen


def write_snapshot(frozen, path=SNAPSHOT):
    """Places that have the same items, as many routes do, share a block."""
    items, blocks = {}, {}
    for place, item in sorted(frozen):
        items[place] = items.get(place, "") + f"    {item}\n"
    for place, text in items.items():
        blocks[text] = blocks.get(text, "") + f"{place}\n"
    path.write_text("\n".join(places + text for text, places in blocks.items()))


def _route(path):
    return re.sub(r"\{\w+\}", "{}", path.removeprefix("/api/v1"))


def _routes():
    openapi = create_app(None, lambda: False, Tokens(None), 0).openapi()
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            place, names = f"{method.upper()} {_route(path)}", (_route(path),)
            asked = [it for it in operation.get("parameters", []) if it["in"] != "path"]
            query = {
                "properties": {it["name"]: it["schema"] for it in asked},
                "required": [it["name"] for it in asked if it["required"]],
            }
            yield from input_lines(place, query, openapi, names)
            body = operation.get("requestBody", {})
            if body.get("required"):
                yield Line(place, f"a body{REQUIRED}", required_by=ITSELF)
            for content in body.get("content", {}).values():
                lines = input_lines(f"{place} body", content["schema"], openapi, names)
                # A sequence's keys have their own place.
                yield from (it for it in lines if not it.item.startswith("sequence."))
            for status, reply in operation["responses"].items():
                for content in reply.get("content", {}).values() if status < "300" else []:
                    yield from reply_lines(f"{place} {status}", content["schema"], openapi, names)


def _walk(schema, document, path="", followed=()):
    """Yields each path with each form that it may take. A model within itself ends the path."""
    if not isinstance(schema, dict):
        return
    if reference := schema.get("$ref"):
        target = document
        for key in reference.split("/")[1:]:
            target = target[key]
        if reference not in followed:
            yield from _walk(target, document, path, (*followed, reference))
    elif forms := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        for form in forms:
            yield from _walk(form, document, path, followed)
    else:
        yield path, schema
        patterns = schema.get("patternProperties", {}).values()
        mapped = [("*", it) for it in (schema.get("additionalProperties"), *patterns)]
        for key, child in [*schema.get("properties", {}).items(), *mapped]:
            yield from _walk(child, document, _joined(path, key), followed)
        yield from _walk(schema.get("items"), document, f"{path}[]", followed)


def _joined(path, key):
    return f"{path}.{key}" if path else key


def input_lines(place, schema, document, names=()):
    for path, form in _walk(schema, document):
        keys = (*names, *re.findall(r"[\w-]+(?:\.\d+)?", path))
        if not path.endswith(("[]", "*")) or "properties" in form:
            yield Line(place, path or ITSELF, keys)
        for value in form.get("enum", [form["const"]] if "const" in form else []):
            yield Line(place, f"{path} = {value}", (*keys, str(value)))
        for key in form.get("required", []):
            yield Line(place, _joined(path, key) + REQUIRED, required_by=path or ITSELF)


def reply_lines(place, schema, document, names=()):
    for path, form in _walk(schema, document):
        if (kind := form.get("type")) not in (None, "null"):
            yield Line(place, f"{path or ITSELF}: {kind}", (*names, *re.findall(r"\w+", path)))


def _sequence():
    schema = sequence_schema()
    for line in input_lines("sequence", schema, schema):
        steps, within, item = line.item.partition("[].")
        if within and steps in ("setup", "steps", "teardown"):  # so that they share a block
            required_by = line.required_by and (line.required_by.partition("[].")[2] or ITSELF)
            yield Line(f"sequence {steps}[]", item, line.names, required_by)
            yield Line(f"sequence {steps}[]", ITSELF)
        else:
            yield line


def _bench():
    schema = BenchConfig.model_json_schema()
    yield from (it for it in input_lines("bench", schema, schema) if it.item[:6] != "meter.")
    for url, settings in METERS.items():
        scheme = url.partition(":")[0]
        start = f"rails: {{5V: {WIRING.get(scheme, '{}')}}}\nmeter:\n  url: {url}\n"
        files = {key: f"{start}  {key}: {value}" for key, value in settings.items()}
        for key, text in (files | {"url": start}).items():
            if is_valid_bench(text):
                yield Line(f"bench meter {scheme}", key, (key,))


def _commands():
    for name, command in typer.main.get_command(commands).commands.items():
        yield Line(place := f"rig {name}", ITSELF, (place,))
        arguments = 0
        for parameter in command.params:
            flags = [it for it in parameter.opts + parameter.secondary_opts if it.startswith("-")]
            yield from (Line(place, flag, (place, flag)) for flag in flags)
            if not flags:
                arguments += 1
                flags = [f"argument {arguments}"]
                yield Line(place, flags[0], (place,))
            if parameter.required:
                yield Line(place, flags[0] + REQUIRED, required_by=ITSELF)


def _python():
    for name in rig.__all__:
        found, place = getattr(rig, name), f"python rig.{name}"
        yield Line(place, ITSELF)  # the manual promises every name in `__all__`
        if not inspect.isclass(found):
            yield from _arguments(place, "", found, ())
            continue
        fields = getattr(found, "model_fields", {}) | getattr(found, "model_computed_fields", {})
        yield from (Line(place, key, (key,)) for key in fields)
        for owner in (it for it in found.__mro__ if it.__module__.startswith("rig.")):
            for key in (it for it in vars(owner) if not it.startswith("_")):
                yield Line(place, key, names := (f"python {key}",))
                if inspect.isfunction(method := inspect.getattr_static(found, key)):
                    yield from _arguments(place, key, method, names)


def _arguments(place, method, function, names):
    parameters = [it for it in inspect.signature(function).parameters.values() if it.name != "self"]
    for number, it in enumerate(parameters, 1):
        is_positional, named = it.kind < it.VAR_POSITIONAL, (*names, f"python {it.name}")
        if it.kind in (it.VAR_POSITIONAL, it.VAR_KEYWORD):
            yield Line(place, f"{method}({'**' if it.kind == it.VAR_KEYWORD else '*'})", names)
            continue
        item = f"{method}(argument {number})" if is_positional else f"{method}({it.name}=)"
        if it.kind != it.POSITIONAL_ONLY:
            yield Line(place, f"{method}({it.name}=)", named)
        if is_positional:
            yield Line(place, item, names)
            yield Line(place, f"{item} is {it.name}", named)
        if it.default is it.empty:
            yield Line(place, item + REQUIRED, required_by=method or ITSELF)


if __name__ == "__main__":
    frozen, lines = read_snapshot(), surface()
    if broken := broken_promises(frozen, lines):
        sys.exit("\n".join(broken))
    write_snapshot(frozen | shown(lines, manual_words(Path(__file__).parents[2])))

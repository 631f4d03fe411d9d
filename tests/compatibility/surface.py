"""All that programs may rely on, as lines. Running this adds today's to the snapshot."""

import inspect
from pathlib import Path

import typer
from pydantic import BaseModel

import rig
from api.cli.main import app as commands
from api.rest.app import create_app
from api.rest.tokens import Tokens
from rig.language.source import json_schema
from rig.models.bench import BenchConfig

SNAPSHOT = Path(__file__).with_name("surface.txt")
REQUIRED = " is required"


def surface():
    openapi = create_app(None, lambda: False, Tokens(None), 0).openapi()
    bench, sequence = BenchConfig.model_json_schema(), json_schema()
    return {
        *_routes(openapi),
        *_schemas("openapi", openapi["components"]["schemas"]),
        *_schemas("bench", bench["$defs"] | {"file": bench}),
        *_schemas("sequence", sequence["$defs"] | {"file": sequence}),
        *_commands(),
        *_python(),
    }


def _routes(openapi):
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            yield (route := f"route {method.upper()} {path}")
            for parameter in operation.get("parameters", []):
                yield (line := f"{route} ?{parameter['name']}")
                yield from [line + REQUIRED] * (parameter["required"] and parameter["in"] != "path")
                yield from (f"{line} {kind}" for kind in _kinds(parameter["schema"]))
            for status, response in operation["responses"].items():
                for content in response.get("content", {}).values() if status < "300" else []:
                    yield from (f"{route} {status} {kind}" for kind in _kinds(content["schema"]))


def _schemas(home, schemas):
    for name, schema in schemas.items():
        for key, field in schema.get("properties", {}).items():
            line = f"{home} {name}.{key}"
            yield from (f"{line} {kind}" for kind in _kinds(field))
            is_input = schema.get("additionalProperties") is False
            yield from [line + REQUIRED] * (is_input and key in schema.get("required", []))


def _kinds(schema):
    if "anyOf" in schema:
        return [kind for choice in schema["anyOf"] for kind in _kinds(choice)]
    if "items" in schema:
        return [f"[{kind}]" for kind in _kinds(schema["items"])]
    kinds = schema.get("enum") or schema.get("type") or schema.get("$ref", "any").rpartition("/")[2]
    return kinds if isinstance(kinds, list) else [kinds]


def _commands():
    for name, command in typer.main.get_command(commands).commands.items():
        yield f"command {name}"
        for at, parameter in enumerate(command.params):
            flags = [it for it in parameter.opts if it.startswith("-")] or [f"argument {at + 1}"]
            yield from (f"command {name} {flag}" for flag in flags)
            yield from [f"command {name} {flags[0]}{REQUIRED}"] * parameter.required


def _python():
    for name in rig.__all__:
        yield f"python {name}"
        found = getattr(rig, name)
        if not inspect.isclass(found):
            yield from _arguments(name, found)
            continue
        fields = found.model_fields if issubclass(found, BaseModel) else {}
        ours = [it for it in found.__mro__ if it.__module__.startswith("rig.")]
        members = {key: it for kind in ours for key, it in vars(kind).items()}
        for key in {*fields, *members} - {"model_config"}:
            if not key.startswith("_"):
                yield f"python {name}.{key}"
                yield from _arguments(f"{name}.{key}", members.get(key))


def _arguments(name, function):
    parameters = inspect.signature(function).parameters if inspect.isfunction(function) else {}
    for at, (key, it) in enumerate(parameters.items()):
        yield (line := f"python {name} {key}" + f" at {at}" * (it.kind < it.VAR_POSITIONAL))
        is_named = it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)
        yield from [line + REQUIRED] * (is_named and it.default is it.empty)


if __name__ == "__main__":
    released = set(SNAPSHOT.read_text().splitlines()) if SNAPSHOT.exists() else set()
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(released | surface())))

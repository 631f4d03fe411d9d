"""Field types for files and requests. They hold SI numbers and are written back with units."""

import math
import re
from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    FiniteFloat,
    PlainSerializer,
    StrictBool,
    StringConstraints,
    WithJsonSchema,
)

from rig import units
from rig.models.base import Model


class InputModel(Model):
    """Refuses unknown keys, so that a misspelt one cannot leave a default in force."""

    model_config = ConfigDict(extra="forbid", frozen=True, serialize_by_alias=True)


def _written_like(*examples: str) -> WithJsonSchema:
    return WithJsonSchema(
        {"anyOf": [{"type": "string"}, {"type": "number"}], "examples": [*examples]}
    )


def _suffixed(unit: str) -> PlainSerializer:
    return PlainSerializer(lambda value: f"{value:.12g}{unit}", when_used="json")


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):  # Pydantic would take `true` as 1
        raise ValueError(f"{str(value).lower()} is not a number. Write one.")
    return value


def _one_line(value: object) -> object:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, str) and re.search("[\0-\x1f\x7f-\x9f\ud800-\udfff]", value.strip()):
        raise ValueError("a name is one line of printable text. Remove tabs and line breaks.")
    return value


def _run_time(value: object) -> float:
    if value == ONE_PASS:
        return math.inf
    if not 0.01 <= (seconds := units.parse_seconds(value)) <= MAX_DURATION_S:
        raise ValueError(f"{value} is not between 10ms and 30 days. Change it.")
    return seconds


def _yes_or_no(value: object) -> object:
    """Reads `true` and `false` as the command line gives them. No other text is a flag."""
    return {"true": True, "false": False}.get(value, value) if isinstance(value, str) else value


ONE_PASS = "one pass"
MAX_DURATION_S = 30 * 86_400

_AS_SIZE = PlainSerializer(units.format_bytes, when_used="json")

Seconds = Annotated[
    float, BeforeValidator(units.parse_seconds), _suffixed("s"), _written_like("30s", "500ms")
]
RunTime = Annotated[
    float,
    BeforeValidator(_run_time),
    PlainSerializer(lambda s: ONE_PASS if math.isinf(s) else f"{s:.12g}s", when_used="json"),
    _written_like("30s", ONE_PASS),
]
Multiple = Annotated[
    float, BeforeValidator(units.parse_multiple), _suffixed("x"), _written_like("150x")
]
Flag = Annotated[StrictBool, BeforeValidator(_yes_or_no)]
Bytes = Annotated[int, BeforeValidator(units.parse_bytes), _AS_SIZE, _written_like("8GiB")]
Capacity = Annotated[
    int,
    BeforeValidator(units.parse_capacity),
    PlainSerializer(lambda size_bytes: f"{size_bytes / 1e9:.15g}GB", when_used="json"),
    _written_like("3.84TB"),
]
BlockBytes = Annotated[
    int, BeforeValidator(units.parse_block_bytes), _AS_SIZE, _written_like("4k", "128k")
]
Percent = Annotated[
    float, BeforeValidator(units.parse_percent), _suffixed("%"), _written_like("70%")
]
Volts = Annotated[float, BeforeValidator(units.parse_volts), _suffixed("V"), _written_like("4.75V")]
Amps = Annotated[float, BeforeValidator(units.parse_amps), _suffixed("A"), _written_like("500mA")]
Watts = Annotated[float, BeforeValidator(units.parse_watts), _suffixed("W"), _written_like("15W")]
Ohms = Annotated[
    float, BeforeValidator(units.parse_ohms), _suffixed("ohm"), _written_like("10mohm")
]
Hertz = Annotated[
    float, BeforeValidator(units.parse_hertz), _suffixed("Hz"), _written_like("250kHz")
]
Count = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[FiniteFloat, BeforeValidator(_not_boolean)]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    BeforeValidator(_one_line),
]
KeptBins = Literal["1ms", "125ms"]
Keep = Literal["full", "1ms", "125ms"]

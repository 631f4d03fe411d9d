"""What a column holds, going by its heading."""

import re
import unicodedata
from typing import Any

from rig.errors import BadInput
from rig.models.run import Channel
from rig.units import SECONDS_PER_UNIT, fold_unit

RAIL_NAME = re.compile(r"\d(\.\d+)?V", re.IGNORECASE)

_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e-3, "u": 1e-6, "n": 1e-9}
_BRACKETS = str.maketrans("\u3010\u3011\u3014\u3015", "[]()")
_KINDS = {"v": "voltage", "a": "current", "w": "power"}
_NAME_AND_UNIT = re.compile(r"(.*?)(?:\s+in)?[\s_(\[/]+([^\W\d_]+)\s*[)\]]?", re.IGNORECASE)
_SPLIT_PREFIX = re.compile(  # m W, milli-watts
    r"(?<![^\W_])([kmuµμn]|kilo|milli|micro|nano)[\s_-](?=([vaws]|(volt|amp|watt|sec)[a-z]*)\W*$)",
    re.IGNORECASE,
)
_PREFIXED = re.compile(r"([kmun])[vaw](dc|ac|rms|pp|pk)?")
_CAMEL_CASE = re.compile(
    r"(?<=[a-z]{3})(?=(Voltage|Current|Power)(?![a-z])|([muµμ][VAW]|[MU][svaw])(?![A-Za-z]))"
)
_BARE_TIME_UNITS = {"millis": "ms", "micros": "us"}
_QUANTITIES = {kind: kind for kind in _KINDS.values()}
_QUANTITIES |= {"volts": "voltage", "amps": "current", "watts": "power"}
_QUANTITY_WORD = re.compile(rf"(?<![a-z])({'|'.join(_QUANTITIES)})(?![a-z])", re.IGNORECASE)
_STATISTIC = re.compile(r"(?<![a-z])(mean|avg|average|min|max)(?![a-z])", re.IGNORECASE)
_TIME_NAME = re.compile(r"(?:.*[\s_/])?(time[\s_]?stamp|(date)?time|elapsed|epoch)|t", re.I)
_DIGITAL = re.compile(r"(.+?)[\s_]+digital\b.*|(D\d\d?)", re.IGNORECASE)


def is_unit(text: str) -> bool:
    unit = fold_unit(text.strip("()[] "))
    return unit in SECONDS_PER_UNIT or (unit[-1:] in _KINDS and unit[:-1] in _PREFIXES)


def channel_of(heading: str) -> Channel | None:
    """A time column with no unit has the unit ``, until its values settle it."""
    cell = heading.lstrip("# ")[:200]
    bare = _BARE_TIME_UNITS.get(cell.lower(), fold_unit(cell))
    if len(cell) > 3 and bare in ("s", "ms", "us"):
        cell = f"time {bare}"
    if digital := _DIGITAL.fullmatch(cell):
        return digital_channel(digital[1] or digital[2])
    match = _NAME_AND_UNIT.fullmatch(_SPLIT_PREFIX.sub(r"\1", _in_words(cell)))
    name, unit = (match[1].strip(" ,_"), fold_unit(match[2])) if match else ("", "")
    if unit in SECONDS_PER_UNIT and (_TIME_NAME.fullmatch(name) or name.lower() in ("x", "x-axis")):
        return _channel(name, f"{name} {unit}", type="time", unit="s", scale=SECONDS_PER_UNIT[unit])
    if _TIME_NAME.fullmatch(name if unit in ("utc", "local") else cell):
        return _channel(cell, f"{cell} s", type="time", unit="")
    if cell.isalpha() and len(cell) > 3 and fold_unit(cell)[-1] in _KINDS and is_unit(cell):
        name, unit = "", fold_unit(cell)
    kind, scale = _KINDS.get(unit[-1:]), _PREFIXES.get(unit[:-1])
    quantity = _QUANTITY_WORD.search(name)
    if not kind or not scale or name.lower().startswith("status"):  # in "NA", not nanoamps
        return None
    if len(re.findall(r"[(\[]", name)) != len(re.findall(r"[)\]]", name)):
        return None
    if quantity and _QUANTITIES[quantity[1].lower()] != kind:
        return None
    if not quantity and re.search(r"(^|\s)[\d.,]+$", name):  # a title, like "Test at 12 V"
        return None
    rail = re.sub(r"(?<=\d) V\b", "V", _QUANTITY_WORD.sub("", name).strip(" _-"))
    rail = "" if rail.upper() in ("V", "U", "I", "P") else rail
    rail = rail.upper().replace("3.3V", "3V3") if RAIL_NAME.search(rail) else rail
    rail = "main" if rail.lower() == "main" else rail
    is_total = kind == "power" and rail.lower() in ("", "tot", "total")
    own_rail, prefix, base = None if is_total else rail or "main", unit[:-1], unit[-1].upper()
    column = f"{own_rail or 'total'} {prefix}{base}"
    return _channel(cell, column, type=kind, rail=own_rail, unit=base, scale=scale)


def name_and_unit(heading: str) -> tuple[str, str]:
    """`Channel A (mV)` gives `Channel A` and `mv`. With no unit, that is empty."""
    found = _NAME_AND_UNIT.fullmatch(_SPLIT_PREFIX.sub(r"\1", heading.lstrip("# ")[:200]))
    if found and is_unit(found[2]):
        return found[1].strip(" ,_"), fold_unit(found[2])
    return heading, fold_unit(heading.strip("()[] ")) if is_unit(heading) else ""


def with_prefix_of(heading: str, meaning: str) -> str | None:
    """Corrects `A*10` to `mA*10` for a column in mV. Returns None if it needs no correction."""
    words = re.findall(r"[^\W\d_]+", _SPLIT_PREFIX.sub(r"\1", _in_words(heading)))
    units = (_PREFIXED.fullmatch(fold_unit(word)) for word in reversed(words))
    prefix = next((unit[1] for unit in units if unit), None)
    text, star, factor = meaning.partition("*")
    rail, given = name_and_unit(text.strip())
    if not prefix or given[-1:] not in _KINDS or given[:-1] == prefix:
        return None
    return f"{'' if is_unit(rail) else rail} {prefix}{given[-1].upper()}{star}{factor}".strip()


def _in_words(heading: str) -> str:
    """`busVoltage`, `currentmA` and `timeMs` are two words each."""
    return _CAMEL_CASE.sub(" ", heading)


def plain_text(text: str) -> str:
    """Makes spaces single, and full-width brackets and letters ordinary."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_BRACKETS).split())


def digital_channel(name: str) -> Channel:
    return _channel(name, f"{name} level", type="digital", unit="")


def split_statistic(heading: str) -> tuple[str, str]:
    """`Avg power (W)` gives `power (W)` and `mean`."""
    if not (found := _STATISTIC.search(heading)) or found.end() >= len(heading.rstrip(")] ")):
        return heading, ""
    rest = heading[: found.start()] + heading[found.end() :].lstrip(" _.-")
    return rest, found[1].lower() if found[1].lower() in ("min", "max") else "mean"


def meant_channel(meaning: str) -> Channel | None:
    """Reads a meaning from `--column`, such as `mW`, `12V mA`, `A*10`, `time` or `ignore`."""
    text, star, factor = (part.strip() for part in meaning.partition("*"))
    if text.lower() == "ignore":
        return None
    if is_unit(text):
        text = f"{_KINDS.get(fold_unit(text.strip('()[] '))[-1], 'time')} {text}"
    channel = channel_of(f"line {text}" if text.lower() == "digital" else text)
    is_number = re.fullmatch(r"(\d{1,9}\.?\d*|\.\d+)(e-?\d)?", factor) and float(factor) > 0
    if not channel or (star and not is_number):
        raise BadInput(
            f"--column: {meaning[:40]!r} is not a unit. Write one like ms, mW, '12V mA' or "
            "'A*10', or else time, digital or ignore.",
            "column",
        )
    return channel.model_copy(update={"scale": channel.scale * float(factor or 1)})


def _channel(name: str, column: str, **fields: Any) -> Channel:
    column = "_".join(re.findall(r"[A-Za-z0-9]+", column))
    return Channel(column=column, name=name, dtype="<f8", **fields)

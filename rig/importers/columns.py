"""Finding a table's header, and what each column holds."""

import csv
import re
from dataclasses import dataclass
from typing import Any

from rig.errors import BadInput
from rig.models.run import Channel
from rig.units import SECONDS_PER_UNIT, fold_unit

_DELIMITERS = ",;\t| "
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e-3, "u": 1e-6, "n": 1e-9}
_KINDS = {"v": "voltage", "a": "current", "w": "power"}
_NAME_AND_UNIT = re.compile(r"(.*?)(?:\s+in)?[\s_(\[/]+([^\W\d_]+)\s*[)\]]?", re.IGNORECASE)
_SPLIT_PREFIX = re.compile(r"(?<![^\W_])([kmuµμn])[\s_-](?=[vaws]\W*$)", re.IGNORECASE)  # m W
_QUANTITIES = {kind: kind for kind in _KINDS.values()} | {
    "volts": "voltage",
    "amps": "current",
    "watts": "power",
}
_QUANTITY_WORD = re.compile(rf"(?<![a-z])({'|'.join(_QUANTITIES)})(?![a-z])", re.IGNORECASE)
_TIME_NAME = re.compile(r"(?:.*[\s_])?(time|timestamp|elapsed)|t", re.IGNORECASE)
_DIGITAL = re.compile(r"(.+?)[\s_]+digital\b.*", re.IGNORECASE)
_RAIL_NAME = re.compile(r"\d(\.\d+)?V", re.IGNORECASE)
# Joulescope's statistics files are in SI units and do not say so.
_JOULESCOPE = ["time", "current", "voltage", "power", "charge", "energy"]
_JOULESCOPE_NAMED = ["time s", "current A", "voltage V", "power W", "charge", "energy"]


@dataclass(frozen=True)
class Header:
    line_number: int
    delimiter: str
    cells: list[str]
    channels: dict[int, Channel]  # by position; other columns are not read

    @property
    def time_position(self) -> int | None:
        return next((at for at, channel in self.channels.items() if channel.type == "time"), None)

    @property
    def unread_warnings(self) -> list[str]:
        """For headings that look as if they belong in the total."""
        return [
            f"`{cell[:60]}` is not read, so any power in it is missing from the total. If it "
            "belongs there, head it like `12V power (mW)`."
            for at, cell in enumerate(self.cells)
            if at not in self.channels and re.search("power|current|watt", cell, re.IGNORECASE)
        ]


def find_header(lines: list[str], label: str) -> Header:
    """The line and separator that give the most known columns, so title rows are passed over."""
    best = Header(0, ",", [], {})
    for line_number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            try:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            except csv.Error:
                continue
            cells = [" ".join(cell.split()) for cell in cells]
            names = [cell.strip("# ").lower() for cell in cells if cell]
            found = map(_channel, _JOULESCOPE_NAMED if names == _JOULESCOPE else cells)
            channels = {at: channel for at, channel in enumerate(found) if channel}
            if len(channels) > len(best.channels):
                best = Header(line_number, delimiter, cells, channels)
    if not any(channel.type in ("power", "current") for channel in best.channels.values()):
        raise BadInput(
            f"{label} is not a power trace: no column is headed as power or current with a unit. "
            "Head the columns like `Time (ms),Power (mW)`."
        )
    _refuse_doubles(best, label)
    return best


def used_rails(channels: list[Channel], volts: float | None, label: str) -> list[str]:
    """The rails whose power adds up to the drive's. Raises where that would be a guess."""
    kinds: dict[str, set[str]] = {}
    for channel in channels:
        if channel.rail:
            kinds.setdefault(channel.rail, set()).add(channel.type)
    drawing = [rail for rail, found in kinds.items() if found & {"power", "current"}]
    if any(channel.type == "power" and channel.rail is None for channel in channels):
        return drawing
    no_volts = [rail for rail in drawing if kinds[rail] == {"current"}]
    if not drawing:
        raise BadInput(f"{label} has no values for power or current. Export it again with them.")
    if len(no_volts) > 1:
        raise BadInput(
            f"{label} has several currents and no voltages. Add a voltage column for each."
        )
    if no_volts and volts is None:
        raise BadInput(
            f"{label} has current but no voltage. Give the supply's with --volts.", "volts"
        )
    if len(drawing) > 1 and not all(map(_RAIL_NAME.search, drawing)):
        raise BadInput(
            f"{label} has power for {' and '.join(drawing)}, which may not be separate rails. "
            "Keep one, or name each after its rail, like `12V power (W)`."
        )
    return drawing


def _channel(cell: str) -> Channel | None:
    cell = cell.lstrip("# ")
    if digital := _DIGITAL.fullmatch(cell):
        return _named(digital[1], "", type="digital", unit="")
    match = _NAME_AND_UNIT.fullmatch(_SPLIT_PREFIX.sub(r"\1", cell[:200]))
    if not match or re.match("status", cell, re.IGNORECASE):  # Quarch's is in "NA", not nanoamps
        return None
    name, unit = match[1].strip(" ,_"), fold_unit(match[2])
    if unit in SECONDS_PER_UNIT and _TIME_NAME.fullmatch(name):
        return _named(name, unit, type="time", unit="s", scale=SECONDS_PER_UNIT[unit])
    kind, scale = _KINDS.get(unit[-1]), _PREFIXES.get(unit[:-1])
    quantity = _QUANTITY_WORD.search(name)
    if not kind or not scale or len(re.findall(r"[(\[]", name)) != len(re.findall(r"[)\]]", name)):
        return None
    if quantity and _QUANTITIES[quantity[1].lower()] != kind:
        return None
    if not quantity and re.search(r"(^|\s)[\d.,]+$", name):  # a title, like "Test at 12 V"
        return None
    rail = _QUANTITY_WORD.sub("", name).strip(" _-")
    rail = "" if rail.upper() in ("V", "U", "I", "P") else rail
    rail = rail.upper().replace("3.3V", "3V3") if _RAIL_NAME.search(rail) else rail
    is_total = kind == "power" and rail.lower() in ("", "tot", "total")
    return _named(
        "total" if is_total else rail or "main",
        unit[:-1] + unit[-1].upper(),
        type=kind,
        rail=None if is_total else rail or "main",
        unit=unit[-1].upper(),
        scale=scale,
    ).model_copy(update={"name": cell})


def _named(name: str, raw_unit: str, **fields: Any) -> Channel:
    column = "_".join(re.findall(r"[A-Za-z0-9]+", f"{name} {raw_unit or 'level'}"))
    return Channel(column=column, name=name, dtype="<f8", **fields)


def _refuse_doubles(header: Header, label: str) -> None:
    seen: dict[object, int] = {}
    for at, channel in header.channels.items():
        meaning = (channel.type, channel.name if channel.type == "digital" else channel.rail)
        for key in (meaning, channel.column.lower()):
            if seen.setdefault(key, at) != at:
                raise BadInput(
                    f"{label}, line {header.line_number}: `{header.cells[seen[key]]}` and "
                    f"`{header.cells[at]}` are the same quantity. Remove or rename one."
                )

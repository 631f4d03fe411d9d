"""Channels named the same way by every driver, so that all give the same run document."""

from collections.abc import Iterable
from typing import Literal

from rig.models.run import Channel

Quantity = Literal["voltage", "current", "power"]

_UNITS: dict[Quantity, Literal["V", "A", "W"]] = {"voltage": "V", "current": "A", "power": "W"}
_PREFIXES = {"k": 1e3, "": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9}


def parse_unit(unit: str) -> tuple[Quantity, float] | None:
    """Returns a unit's quantity and scale: `uA` gives a current and 1e-6."""
    quantity = next((name for name, sign in _UNITS.items() if unit[-1:].upper() == sign), None)
    scale = _PREFIXES.get(unit[:-1].replace("µ", "u").lower())
    return (quantity, scale) if quantity and scale else None


def rail_channel(
    rail: str, quantity: Quantity, dtype: str, scale: float = 1, clips_at_zero: bool = False
) -> Channel:
    unit = _UNITS[quantity]
    prefix = next((p for p, size in _PREFIXES.items() if abs(size / scale - 1) < 1e-9), None)
    return Channel(
        column=f"{rail}_{quantity}" if prefix is None else f"{rail}_{prefix}{unit}",
        name=f"{rail} {quantity}",
        type=quantity,
        rail=rail,
        unit=unit,
        dtype=dtype,
        scale=scale,
        clips_at_zero=clips_at_zero and quantity == "current",
    )


def volt_and_amp_channels(rails: Iterable[str], dtype: str) -> list[Channel]:
    quantities: tuple[Quantity, ...] = "voltage", "current"
    return [rail_channel(rail, quantity, dtype) for rail in rails for quantity in quantities]


def line_channel(name: str) -> Channel:
    return Channel(column=f"line_{name}", name=name, type="digital", unit="", dtype="|u1")

"""Quantities as people type them: `90s`, `1.5 min`, `4k`, `70%`, `4750 mV`."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal

from rig.errors import BadInput

PREFIXED_UNITS = "W", "J", "s", "A", "V", "C"

_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)\s*([a-z%/]*)")

SECONDS_PER_UNIT = {
    "ns": 1e-9,
    "us": 1e-6,
    "ms": 1e-3,
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600.0),
    **dict.fromkeys(["day", "days"], 86_400.0),
}
_SPELT_PREFIXES = {"kilo": "k", "milli": "m", "micro": "u", "nano": "n"}
_SPELT_OUT = re.compile(
    r"(?<![a-z])(kilo|milli|micro|nano|[kmun]?)(watt|volt|ampere|amp|second|sec)s?$"
)
_BITS_PER_S = re.compile(r"[KMGT]b/s")
_BINARY_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: 1024**power for power, prefix in enumerate("kmgt", 1) for suffix in ("", "ib")
}
_DECIMAL_BYTES = {prefix + "b": 1000**power for power, prefix in enumerate("kmgt", 1)}
_BYTES = _BINARY_BYTES | _DECIMAL_BYTES


def fold_unit(text: str) -> str:
    """Spells a unit in lower-case ASCII: `u` for micro, `ohm` for its sign, `mw` for milliwatts."""
    text = text.lower().replace("µ", "u").replace("μ", "u").replace("ω", "ohm")
    return _SPELT_OUT.sub(lambda unit: _SPELT_PREFIXES.get(unit[1], unit[1]) + unit[2][0], text)


def _parse(value: object, factors: Mapping[str, float], kind: str, examples: str) -> float:
    match = _QUANTITY.fullmatch(fold_unit(str(value).strip()))
    if _BITS_PER_S.search(str(value)):
        raise BadInput(f"{str(value)[:40]!r} counts bits. Give bytes, like {examples}.")
    if match and match[2] in factors:
        # Decimal keeps 100 us at exactly 0.0001 s.
        result = float(Decimal(match[1]) * Decimal(str(factors[match[2]])))
        if math.isfinite(result):
            return result
    raise BadInput(f"{str(value)[:40]!r} is not {kind}. Write it like {examples}.")


def parse_seconds(value: object) -> float:
    """A bare number is seconds."""
    text = str(value).strip()
    parts = re.findall(r"\d+[a-z]+", text) if re.fullmatch(r"(\d+[a-z]+ ?){2,4}", text) else []
    factors = SECONDS_PER_UNIT | {"": 1, "m": 60, "d": 86_400}
    if not all(part.lstrip("0123456789") in factors for part in parts):
        parts = []
    return sum(_parse(it, factors, "a time", "500ms, 30s or 1.5min") for it in parts or [value])


def parse_bytes(value: object) -> int:
    """`k`, `KiB`, `M`, `MiB`... are powers of 1024, as in fio; `kB`, `MB`... of 1000."""
    return round(_parse(value, _BYTES, "a size", "4k, 64MiB or 8GB"))


def parse_capacity(value: object) -> int:
    """A bare `4T` is refused: on a drive's box it is decimal, and in fio binary."""
    factors = {unit: size for unit, size in _BYTES.items() if unit.endswith("b")}
    if not 0 < (size := _parse(value, factors, "a capacity", "960GB or 3.84TB")) < 2**63:
        raise BadInput(f"{value} is not a drive's capacity. Write it like 960GB or 3.84TB.")
    return round(size)


def parse_block_bytes(value: object) -> int:
    """Refuses `128kB`: reviews mean 131,072 by it, and SI means 128,000."""
    size = _parse(value, _BINARY_BYTES, "a block size", "512, 4k, 128KiB or 1M (kB is ambiguous)")
    if size <= 0 or size % 512:
        raise BadInput(f"{value} is not a multiple of 512 bytes. Write it like 512, 4k or 128k.")
    return int(size)


def parse_percent(value: object) -> float:
    """The sign is needed: a bare 1 could be 1% or all of it."""
    return _parse(value, {"%": 1}, "a percentage", "70%")


def parse_volts(value: object) -> float:
    return _parse(value, {"": 1, "v": 1, "mv": 1e-3}, "a voltage", "3.3V or 4750mV")


def parse_amps(value: object) -> float:
    """The unit is needed, as offsets are in µA and limits in A."""
    factors = {"a": 1, "ma": 1e-3, "ua": 1e-6} | ({"": 1} if value in (0, "0") else {})
    return _parse(value, factors, "a current", "2A, 500mA or 150uA")


def parse_watts(value: object) -> float:
    return _parse(value, {"": 1, "w": 1, "mw": 1e-3}, "a power", "15W or 500mW")


def parse_joules(value: object) -> float:
    factors = {"j": 1, "mj": 1e6 if "MJ" in str(value) else 1e-3, "uj": 1e-6, "kj": 1e3, "wh": 3600}
    return _parse(value, factors, "an energy", "20J or 0.5Wh")


def parse_coulombs(value: object) -> float:
    return _parse(value, {"c": 1, "mc": 1e-3, "uc": 1e-6}, "a charge", "200mC")


def parse_count_per_s(value: object) -> float:
    return _parse(value, {"": 1, "iops": 1, "k": 1e3, "kiops": 1e3}, "an I/O rate", "500 IOPS")


def parse_mb_per_s(value: object, per: str = "") -> float:
    factors = {f"{unit}/s{per}": size / 1e6 for unit, size in _BYTES.items() if unit.endswith("b")}
    return _parse(value, factors, "a data rate", f"500 MB/s{per.upper()}")


def parse_kiops_per_w(value: object) -> float:
    return _parse(value, {"kiops/w": 1, "iops/w": 1e-3}, "work per watt", "20 kIOPS/W")


def parse_celsius(value: object) -> float:
    return _parse(str(value).replace("°", ""), {"c": 1}, "a temperature", "70C")


def parse_multiple(value: object) -> float:
    return _parse(value, {"": 1, "x": 1}, "a multiple of ACT's load", "150x")


def parse_in_unit(unit: str, value: object) -> float:
    """Parses a value in a unit that takes no prefix."""
    return _parse(value, {"": 1, fold_unit(unit): 1}, "a value of this figure", f"5 {unit}".strip())


def parse_ohms(value: object) -> float:
    factors = {"": 1, "r": 1, "k": 1e3, "mohm": 1e-3}
    factors |= {"ohm": 1, "ohms": 1, "kohm": 1e3, "kohms": 1e3}
    return _parse(value, factors, "a resistance", "10mohm, 560ohm or 1.5kohm")


def parse_hertz(value: object) -> float:
    """Only case tells `mHz` from `MHz`, so `mhz` is taken as the commoner `MHz`."""
    prefixes = {"": 1, "k": 1e3, "m": 1e-3 if re.search("m(H|S|$)", str(value).strip()) else 1e6}
    units = "", "hz", "s/s", "sa/s", "sps"
    factors = {p + unit: factor for p, factor in prefixes.items() for unit in units}
    return _parse(value, factors, "a sample rate", "4Hz, 250kHz or 1MHz")


def parse_iops(rate: object, block_bytes: int) -> float:
    """Converts a rate in operations or bytes per second to operations per second."""
    factors = {"iops": 1.0, "kiops": 1e3} | {
        f"{unit}/s": size / block_bytes for unit, size in _BYTES.items() if unit.endswith("b")
    }
    return _parse(rate, factors, "a rate", "500 IOPS or 20 MB/s")


def rough_bytes(size_bytes: float) -> str:
    power = min(max(int(math.log10(max(size_bytes, 1)) // 3), 0), 5)
    return f"{size_bytes / 1000**power:.4g} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def rough_duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 180:
        return f"{seconds:.3g} s"
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h {minutes % 60} min"


def format_bytes(size_bytes: int) -> str:
    """Returns the shortest exact spelling, which `parse_bytes` reads back."""
    for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if size_bytes and size_bytes % 1024**power == 0:
            return f"{size_bytes // 1024**power}{unit}"
    return f"{size_bytes}B"


def format_block_size(size_bytes: int) -> str:
    """Spells a size as reviews do, like `4k`."""
    return format_bytes(size_bytes).replace("KiB", "k").replace("MiB", "M")


def format_seconds(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:g} µs"
    return f"{seconds * 1e3:g} ms" if seconds < 1 else f"{seconds:g} s"


def format_number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:#.{digits}g}"


def format_quantity(value: float, unit: str, digits: int = 4) -> str:
    """Like `100 µA`, with no trailing zeros."""
    factor, unit = scale_for(value, unit)
    rounded = float(f"{value * factor:.{digits}g}")
    return f"{rounded:.15g} {unit}"  # so that 300 to two digits is not 3e+02


def scale_for(value: float, unit: str) -> tuple[float, str]:
    """Returns the factor and the prefixed unit in which a small value reads best."""
    if unit not in PREFIXED_UNITS or value == 0 or abs(value) >= 0.99995:
        return 1, unit
    return (1e6, f"µ{unit}") if abs(value) < 0.99995e-3 and unit != "W" else (1e3, f"m{unit}")

"""The header of an HD Plus packet stream."""

import struct

from drivers.meters.quarch.frames import ProtocolError
from drivers.meters.quarch.link import Layout, true_rail
from rig.meters.channels import Quantity, line_channel, parse_unit, rail_channel
from rig.models.rails import NOMINAL_VOLTS

VERSION = 2

_FIXED = struct.Struct("<10H")
_CHANNEL = struct.Struct("<4H")
_HD_PLUS_WIDTHS = [15, 25, 15, 25]
_HD_PLUS_UNITS: list[tuple[Quantity, float]] = [("voltage", 1e-3), ("current", 1e-6)]


def parse_header(frame: bytes, low_rail: str | None) -> tuple[Layout, list[int], int]:
    """Returns the layout, each enabled channel's width in bits, and the header's size in bytes."""
    try:
        _, _, _, _, names_size, groups, count, rate, exponent, code = _FIXED.unpack_from(frame)
        if groups > 1:
            raise ProtocolError("a stream of several channel groups, which needs quarch+qis://")
        names_at = _FIXED.size + count * _CHANNEL.size
        fields = list(_CHANNEL.iter_unpack(frame[_FIXED.size : names_at]))
    except struct.error:
        raise ProtocolError("a packet header that is cut short") from None
    names = frame[names_at : names_at + names_size]
    is_hd_plus = [form & 0xFF for _, _, form, _ in fields] == _HD_PLUS_WIDTHS
    channels, widths = [], []
    for number, (name_at, unit_at, form, flags) in enumerate(fields):
        if not flags & 1:
            continue
        rail, unit = true_rail(_string(names, name_at), low_rail), _string(names, unit_at)
        width, thousands = form & 0xFF, ((form >> 8 & 0xF) ^ 8) - 8
        kind = parse_unit(unit)
        if kind:
            kind = kind[0], float(f"{kind[1] * 1000.0**thousands:.0e}")
        if is_hd_plus:  # its order of channels is documented, but not its spelling
            kind = kind or _HD_PLUS_UNITS[number % 2]
            rail = rail if rail in NOMINAL_VOLTS else [low_rail or "low", "12V"][number // 2]
        if not 1 <= width <= 32 or not (kind or width == 1):
            raise ProtocolError(f"a channel {rail!r} of {width} bits in the unit {unit!r}")
        dtype = "<i2" if width <= 16 else "<i4"
        channels.append(rail_channel(rail, kind[0], dtype, kind[1]) if kind else line_channel(rail))
        channels[-1].full_scale = 2 ** (width - 1) - 1 if kind and width > 1 else None
        widths.append(width)
    distinct = len({channel.name for channel in channels}) == len(channels)
    timed = rate and exponent < 10 and code < 16
    if not (channels and distinct and timed and len(names) == names_size):
        raise ProtocolError(f"the packet header {frame[: _FIXED.size].hex(' ')}")
    return Layout(2**code / (rate * 10**exponent), channels, code), widths, names_at + names_size


def _string(table: bytes, at: int) -> str:
    return table[at:].partition(b"\0")[0].decode("latin-1")

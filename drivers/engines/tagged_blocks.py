"""Blocks whose every sector says which write it is from and where it belongs, with a checksum.

It also runs at the far end of ssh, on Python 3.8.
"""

from __future__ import annotations

import os
import random
import struct
import zlib
from typing import NamedTuple

SECTOR_BYTES = 512
BEFORE_THE_TEST = -1
"""Stands for the write that a block held before ours."""

_HEAD = struct.Struct("<QQQ")  # the test's key, the sector's offset, and the write's number
_CHECKED_BYTES = SECTOR_BYTES - 4
_FILLING_BYTES = _CHECKED_BYTES - _HEAD.size
_POOL = os.urandom(1024**2)  # so that no drive can compress it


class History(NamedTuple):
    """One block's writes, by their rising numbers."""

    flushed: int = 0
    acknowledged: int = 0
    issued: int = 0


def tagged(key: int, offset: int, size_bytes: int, number: int) -> bytes:
    parts = []
    for sector in range(offset, offset + size_bytes, SECTOR_BYTES):
        at = random.randrange(len(_POOL) - _FILLING_BYTES)
        checked = _HEAD.pack(key, sector, number) + _POOL[at : at + _FILLING_BYTES]
        parts += [checked, zlib.crc32(checked).to_bytes(4, "little")]
    return b"".join(parts)


def damage_in(
    block: bytes, key: int, offset: int, history: History, checksum_before: int
) -> tuple[str | None, list[int | None]]:
    """Returns the block's worst damage, if any, and the write that each sector is from."""
    numbers: list[int | None] = []
    is_misplaced = False
    for at in range(0, len(block), SECTOR_BYTES):
        checked, checksum = block[at : at + _CHECKED_BYTES], block[at + _CHECKED_BYTES :][:4]
        own_key, own_offset, number = _HEAD.unpack_from(checked)
        is_ours = own_key == key and zlib.crc32(checked).to_bytes(4, "little") == checksum
        is_misplaced |= is_ours and own_offset != offset + at
        numbers.append(number if is_ours else None)
    known = {number for number in numbers if number is not None}
    if not known and zlib.crc32(block) == checksum_before:
        return "lost", [BEFORE_THE_TEST]
    if is_misplaced:
        return "misplaced", numbers
    if None in numbers or max(known) > history.issued:
        return "corrupt", numbers
    if min(known) < history.flushed:
        return "lost", numbers
    if len(known) > 1:
        return "torn", numbers
    return "lost_from_cache" if min(known) < history.acknowledged else None, numbers

"""Reading fio's iologs, versions 2 and 3, and blktrace's binary records."""

import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rig.errors import BadInput
from rig.protocols import Records
from rig.replays.records import FLUSH, IO, READ, TRIM, WRITE
from rig.text import check_readable, open_text

Io = tuple[int, int, int, int]

MAX_IOS = 5_000_000

_MAX_IO_BYTES, _MAX_OFFSET, _MAX_TIME_NS = 32 * 1024**2, 2**60, 2**62
_ACTIONS = {"read": READ, "write": WRITE, "sync": FLUSH, "datasync": FLUSH, "trim": TRIM}
_LINE = re.compile(
    r"(.+?)\s+(add|open|close|[a-z]+(?=\s+\d+\s+\d+$))(?:\s+(\d+)\s+(\d+))?", re.ASCII
)
_MAGIC = 0x65617407
_RECORD = "IIQQIIIIIHH"
_QUEUED, _SECTOR_BYTES = 1, 512
_IS_WRITE, _IS_FLUSH, _IS_COMMAND, _IS_NOTE, _IS_DISCARD = (1 << 16 + n for n in (1, 2, 9, 10, 13))


def read_replay(path: Path, label: str) -> Records:
    """Returns a file's I/Os in order of time, with the first at time 0."""
    head = check_readable(path, label)[:4]
    order = next((order for order in "<>" if head == struct.pack(f"{order}I", _MAGIC)), None)
    found = _blktrace(path, label, order) if order else _iolog(path, label)
    ios = np.fromiter(_checked(found, label), IO)
    if not np.isin(ios["operation"], (READ, WRITE)).any():
        raise BadInput(f"{label} has no reads or writes. Record it again while I/O runs.")
    ios = ios[np.argsort(ios["time_ns"], kind="stable")]
    ios["time_ns"] -= ios["time_ns"][0]
    return ios


def _checked(ios: Iterator[Io], label: str) -> Iterator[Io]:
    for count, (time_ns, operation, offset, size) in enumerate(ios, 1):
        if count > MAX_IOS:
            raise BadInput(f"{label} has over {MAX_IOS:,} I/Os. Split it, and replay each part.")
        if operation in (FLUSH, TRIM):
            offset = size = 0
        elif not 0 < size <= _MAX_IO_BYTES:
            raise BadInput(f"{label}: I/O {count} has {size:,} bytes. Keep each to 1 B to 32 MiB.")
        if offset > _MAX_OFFSET or time_ns > _MAX_TIME_NS:
            raise BadInput(
                f"{label}: I/O {count} has an impossible offset or time. Check the file."
            )
        yield time_ns, operation, offset, size


def _iolog(path: Path, label: str) -> Iterator[Io]:
    with open_text(path, label) as file:
        header = re.fullmatch(r"fio version ([23]) iolog", file.readline(100).strip())
        if not header:
            raise BadInput(
                f"{label} is not a fio iolog of version 2 or 3, or a binary blktrace. Make one "
                "with fio's `write_iolog`, or with `blkparse -d`."
            )
        time_us, paths = 0, set()
        for number, line in enumerate(map(str.strip, file), 2):
            if not line:
                continue
            stamp = re.match(r"(\d{1,18})\s+", line, re.ASCII) if header[1] == "3" else None
            entry = _LINE.fullmatch(line, stamp.end() if stamp else 0) if len(line) < 4200 else None
            known = entry and (entry[3] is None or entry[2] in (*_ACTIONS, "wait"))
            if not (entry and known and (stamp or header[1] == "2")):
                raise BadInput(
                    f"{label}, line {number}: {line[:60]!r} is no entry of a version {header[1]} "
                    "iolog. Mend it, or remove it."
                )
            if entry[2] == "wait":
                time_us += int(entry[3])
            elif entry[3] is not None:
                time_us = int(stamp[1]) if stamp else time_us
                paths.add(entry[1])
                _check_one(paths, label, "files")
                yield time_us * 1000, _ACTIONS[entry[2]], int(entry[3]), int(entry[4])


def _blktrace(path: Path, label: str, order: str) -> Iterator[Io]:
    """The I/O as it was queued, before any merging."""
    record, at, devices = struct.Struct(order + _RECORD), 0, set()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        while at < len(data):
            fields = record.unpack_from(data, at) if at + record.size <= len(data) else [0] * 11
            magic, _, time_ns, sector, size, action, _, device, _, _, extra_bytes = fields
            if magic != _MAGIC:
                raise BadInput(f"{label} is cut or damaged at byte {at:,}. Copy it again.")
            at += record.size + extra_bytes
            if action & 0xFF != _QUEUED or action & (_IS_NOTE | _IS_COMMAND):
                continue
            devices.add(device)
            _check_one(devices, label, "devices")
            if action & _IS_FLUSH:
                yield time_ns, FLUSH, 0, 0
            if size:
                moves = WRITE if action & _IS_WRITE else READ
                yield time_ns, TRIM if action & _IS_DISCARD else moves, sector * _SECTOR_BYTES, size


def _check_one(places: set[str] | set[int], label: str, what: str) -> None:
    if len(places) > 1:
        raise BadInput(
            f"{label} has I/O on several {what}, which would overlap on one target. Record the "
            "drive under them, with blktrace."
        )

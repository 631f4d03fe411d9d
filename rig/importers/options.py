"""The options of an import or a new analysis, as they are typed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from rig import units
from rig.errors import BadInput
from rig.importers.fio_result import FioResult, read_fio_result
from rig.importers.headings import meant_channel
from rig.importers.times import unix_start
from rig.models.meta import meta_from
from rig.text import Upload

Parse = Callable[[object], float]
Windows = dict[str, tuple[float, float]]

_LONGEST_NAME = 200
_CLOCKS_AGREE_S = 0.1  # two computers that both use NTP


@dataclass(frozen=True)
class Alignment:
    """How a fio result lies against a trace."""

    start: datetime | None = None  # of the trace's first sample
    offset_s: float | None = None  # from that sample to fio's first measured I/O
    rounding_s: float = 0  # half the last digit that was typed
    stated_s: float | None = None

    @classmethod
    def parse(cls, start: str | None, offset: str | None, uncertainty: str | None) -> "Alignment":
        if start and offset:
            raise BadInput("--start and --offset do the same. Give one of them.", "offset")
        stated_s = _option("uncertainty", units.parse_seconds, uncertainty)
        if stated_s is not None and stated_s < 0:
            raise BadInput("--uncertainty is below zero. Write it like 50ms.", "uncertainty")
        if offset:
            offset_s = _option("offset", units.parse_seconds, offset)
            *_, (digits, unit) = re.findall(r"([\d.]+(?:e[-+]?\d+)?)\s*([^\d.]*)", offset, re.I)
            last_digit = f"1e{Decimal(digits).as_tuple().exponent}{unit}"
            return cls(None, offset_s, units.parse_seconds(last_digit) / 2, stated_s)
        if not start:
            return cls(stated_s=stated_s)
        decimals = len(found[1]) if (found := re.search(r"[.,](\d+)", start)) else 0
        has_seconds = re.search(r"\d\d:\d\d:\d\d|\d{6}", start)
        return cls(_start(start.strip()), None, 10.0**-decimals if has_seconds else 60, stated_s)

    @property
    def uncertainty_s(self) -> float:
        if self.stated_s is not None:
            return self.stated_s
        return self.rounding_s + (_CLOCKS_AGREE_S if self.offset_s is None else 0)


@dataclass(frozen=True)
class ImportOptions:
    windows: Windows = field(default_factory=dict)
    volts: float | None = None
    period_s: float | None = None
    meanings: dict[str, str] = field(default_factory=dict)
    alignment: Alignment = field(default_factory=Alignment)
    name: str | None = None
    hold_s: float | None = None
    meta: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(
        cls,
        window: Iterable[str] | None = None,
        volts: str | None = None,
        period: str | None = None,
        column: Iterable[str] | None = None,
        start: str | None = None,
        offset: str | None = None,
        uncertainty: str | None = None,
        name: str | None = None,
        hold: str | None = None,
        meta: Iterable[str] | None = None,
    ) -> "ImportOptions":
        options = cls(
            _windows(window or []),
            _positive("volts", units.parse_volts, volts, like="3.3"),
            _positive("period", units.parse_seconds, period, like="4us"),
            _meanings(column or []),
            Alignment.parse(start, offset, uncertainty),
            name,
            _positive("hold", units.parse_seconds, hold, like="5min"),
            meta_from(meta),
        )
        if period is not None and period.strip()[-1].isdigit() and (options.period_s or 0) >= 1:
            raise BadInput(f"--period {period} needs a unit. Write it like 4us or 1s.", "period")
        return options


def parse_request(
    typed: dict[str, Any], fio: Upload | None
) -> tuple[ImportOptions, FioResult | None]:
    return ImportOptions.parse(**typed), read_fio_result(fio) if fio else None


def _windows(texts: Iterable[str]) -> Windows:
    parsed: Windows = {}
    for text in texts:
        name, _, times = text.rpartition("=")
        if not (name.strip() and name.isprintable()) or times.count(":") != 1:
            raise BadInput(f"{text!r} is not a window. Write it like load=1.5:4.", "window")
        if len(name := name.strip()) > _LONGEST_NAME:
            raise BadInput(
                f"A window's name has over {_LONGEST_NAME} characters. Shorten it.", "window"
            )
        if name in parsed or name == "all":
            raise BadInput(f"The window name {name!r} is taken. Choose another.", "window")
        start_s, end_s = (_option("window", units.parse_seconds, it) for it in times.split(":"))
        parsed[name] = start_s or 0, end_s or 0
    return parsed


def _meanings(texts: Iterable[str]) -> dict[str, str]:
    meanings = {}
    for text in texts:
        heading, _, meaning = text.rpartition("=")
        if not heading.strip():
            raise BadInput(
                f"--column {text} names no column. Write it like gpu=W or 2=mA.", "column"
            )
        meant_channel(meaning)
        meanings[heading.strip()] = meaning
    return meanings


def _start(text: str) -> datetime:
    try:
        found = unix_start(float(text)) if re.fullmatch(r"[\d.]+", text) else None
        found = found or datetime.fromisoformat(text)
    except ValueError:
        found = None
    if found is None or found.tzinfo is None:
        raise BadInput(
            f"--start {text[:40]} is not a time with its zone. Write it like "
            "2025-03-31T14:05:09.25+02:00, or in Unix seconds. In a URL, + is %2B.",
            "start",
        )
    return found


def _positive(name: str, parse: Parse, text: str | None, like: str) -> float | None:
    if (value := _option(name, parse, text)) is not None and value <= 0:
        raise BadInput(f"--{name} {text} is not above zero. Write it like {like}.", name)
    return value


def _option(name: str, parse: Parse, text: str | None) -> float | None:
    try:
        return None if text is None else parse(text)
    except BadInput as error:
        raise BadInput(f"--{name}: {error}", name) from None

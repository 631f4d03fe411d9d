"""Which of a table's columns are read, and which rails add up to the drive."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from rig.errors import BadInput
from rig.importers.headings import (
    RAIL_NAME,
    channel_of,
    meant_channel,
    name_and_unit,
    plain_text,
    split_statistic,
    with_prefix_of,
)
from rig.models.documents import nearest_hint
from rig.models.finding import Finding
from rig.models.run import Channel
from rig.units import SECONDS_PER_UNIT

Meanings = Mapping[str, str]
"""What `--column` says of each column, which it names by its heading or its number from 1."""

DRAWN = "power", "current"

# These layouts have fixed units, and do not say so.
_JOULESCOPE = {"time": "time s", "current": "current A", "voltage": "voltage V", "power": "power W"}
_JOULESCOPE |= {"charge": "", "energy": ""}
_QUARCH_V1 = re.compile(r"(5V|3V3|3\.3V|12V)_([VIP])", re.IGNORECASE)
_QUARCH_V1_UNITS = {"V": "voltage mV", "I": "current uA", "P": "power uW"}
_QUARCH = re.compile(r"status.*|stripenum|\S+ (voltage mv|current ua)|tot(al)? (power )?uw")
_N6705 = re.compile(r"^(volt|curr) (?:(avg|min|max) )?([1-4])$", re.IGNORECASE)
_SHUNT = re.compile("shunt|drop", re.IGNORECASE)  # such a voltage is not the supply's
_NUMBERED_OUTPUT = re.compile(r"(ch|channel|out|output)[ _]?\d", re.IGNORECASE)
_A_LENGTH = re.compile("duration|interval|latency|period|delta|step|^dt$", re.IGNORECASE)
_RAIL_VOLTS = re.compile(r"\d+(?:\.\d+)?V\d*")
_RAIL_SUFFIX = re.compile(r"|V?AUX|STBY|STANDBY|V?SB|MAIN|SLOT|PEX|PCIE|ATX|EXT|[A-D]|(CH|P)?\d")
_NOT_A_DRAW = re.compile(
    r"(?<![a-z])(limit|cap|budget|set(point)?|rated|tdp|max|min|peak)(?![a-z])", re.I
)
_TELLS_ROWS_APART = re.compile(
    r"(.*[ _])?(channel|rail|sensor|device|gpu|index|port|name|id)", re.I
)


@dataclass
class Columns:
    cells: list[str]
    channels: dict[int, Channel]  # by position; other columns are not read
    passed_over: set[int] = field(default_factory=set)  # on purpose
    findings: list[Finding] = field(default_factory=list)
    given: set[int] = field(default_factory=set)  # by --column

    @classmethod
    def of(cls, cells: list[str], meanings: Meanings) -> "Columns":
        headings, passed_over = _without_extremes(_with_known_units(cells))
        found = {at: channel for at, it in enumerate(headings) if (channel := channel_of(it))}
        columns = cls(cells, found, passed_over)
        if passed_over:
            columns.findings.append(
                Finding(
                    "hidden_peak",
                    "The file has means beside their minima or maxima, and only the means are "
                    "read. Any peak that is shorter than a row is lost.",
                )
            )
        if any(channel.type == "current" for channel in found.values()):
            volts = {at: it.rail or "" for at, it in found.items() if it.type == "voltage"}
            columns.passed_over |= {at for at, rail in volts.items() if _SHUNT.search(rail)}
        columns._overrule(meanings)
        times = {at: it.unit for at, it in columns.channels.items() if it.type == "time"}
        for at, unit in times.items():
            if not unit and any(times.values()):  # a time with a unit wins over a clock beside it
                del columns.channels[at]
        return columns

    @property
    def time_position(self) -> int | None:
        return next((at for at, channel in self.channels.items() if channel.type == "time"), None)

    @property
    def key_position(self) -> int:
        """A line is a row of data if this column holds a number."""
        return min(self.channels) if self.time_position is None else self.time_position

    @property
    def is_quarch(self) -> bool:
        return any(_QUARCH.fullmatch(cell.lower()) for cell in self.cells)

    @property
    def is_an023(self) -> bool:
        return self.cells[0] == "Time us" and self.cells[-1] == "Total power uW"

    @property
    def is_monsoon(self) -> bool:
        return "Time(ms)" in self.cells and self.position(r"(main|usb|aux)\(ma\)") is not None

    def set_time_unit(self, at: int, seconds: float | None) -> None:
        """A time column whose unit cannot be told is not read."""
        if seconds is None:
            del self.channels[at]
        else:
            self.channels[at] = self.channels[at].model_copy(update={"unit": "s", "scale": seconds})

    def position(self, pattern: str) -> int | None:
        matches = (at for at, it in enumerate(self.cells) if re.fullmatch(pattern, it, re.I))
        return next(matches, None)

    @property
    def _unread_cells(self) -> dict[int, str]:
        known = self.channels.keys() | self.passed_over
        return {at: cell for at, cell in enumerate(self.cells) if at not in known}

    @property
    def doubtful_heading_findings(self) -> list[Finding]:
        """These name headings that may be wrongly left out of the total, or counted in it."""
        return [
            Finding(
                "rail_left_out",
                f"`{cell[:60]}` is not read, so any power in it is missing from the total. If it "
                "belongs there, give its rail and unit with --column.",
            )
            for cell in self._unread_cells.values()
            if re.search("power|current|watt", cell, re.IGNORECASE)
        ] + [
            Finding(
                "file_columns",
                f"`{it.name[:60]}` is read as what the drive drew. If it is not, choose with "
                "--column.",
            )
            for it in self.channels.values()
            if it.type in DRAWN and _NOT_A_DRAW.search(it.rail or "")
        ]

    def check_rows_are_of_one_source(self, where: str, rows: list[list[str]]) -> None:
        """Rows that take turns between rails would be averaged, where they must be added."""
        for at, cell in self._unread_cells.items():
            turns = [name for name, _ in itertools.groupby(row[at] for row in rows if row[at:])]
            if _TELLS_ROWS_APART.fullmatch(cell) and len(turns) > 2 * len(set(turns)):
                raise BadInput(
                    f"The rows of {where} take turns by `{cell[:40]}` ({turns[0][:20]}, "
                    f"{turns[1][:20]}). Give each its own column or file or, if they are all of "
                    f"one supply, add --column {at + 1}=ignore.",
                    "column",
                )

    def check(self, where: str, meanings: Meanings) -> None:
        for key, meaning in meanings.items():
            if (at := self._position_of(key)) is None:
                raise BadInput(
                    f"{where} has no column {key[:60]!r}. {nearest_hint(key, self.cells[:30])}",
                    "column",
                )
            if better := with_prefix_of(self.cells[at], meaning):
                raise BadInput(
                    f"{where}: `{self.cells[at]}` has its own unit, and `{meaning}` lacks that "
                    f"unit's prefix. To keep it, write --column '{key}={better}'.",
                    "column",
                )
        if not any(channel.type in DRAWN for channel in self.channels.values()):
            raise BadInput(self._why_no_power(where), "column")
        seen: dict[object, int] = {}
        for at, channel in self.channels.items():
            quantity = (channel.type, channel.name if channel.type == "digital" else channel.rail)
            for known_as in (quantity, channel.column.lower()):
                if seen.setdefault(known_as, at) != at:
                    raise BadInput(
                        f"{where}: `{self.cells[seen[known_as]]}` and `{self.cells[at]}` are the "
                        f"same quantity. Leave one out, like --column {at + 1}=ignore.",
                        "column",
                    )

    def _why_no_power(self, where: str) -> str:
        names = [cell[:30] for cell in self.cells[:12] if cell]
        if {"test", "value", "unit"} <= {name.lower() for name in names}:
            raise BadInput(
                f"{where} holds figures, and is not a power trace.", remedy="enter_figures"
            )
        if volts := [self.cells[at] for at, it in self.channels.items() if it.type == "voltage"]:
            return (
                f"{where} holds no power or current, only voltage ({', '.join(names)}). If a "
                "column is the drop over a shunt, give its amps per volt, like "
                f"--column '{volts[-1]}={with_prefix_of(volts[-1], 'A*10') or 'A*10'}'."
            )
        listed = f" It has: {', '.join(names)}." if len(names) > 1 else ""
        return (
            f"{where} is not a power trace as it stands: no column is headed as power or current "
            f"with a unit.{listed} Name one by its heading or number, like --column 2=mW."
        )

    def _position_of(self, key: str) -> int | None:
        names = [cell.lstrip("# ").casefold() for cell in self.cells]
        if (name := plain_text(key).lstrip("# ").casefold()) in names:
            return names.index(name)
        if key.isdecimal():
            return int(key) - 1 if 0 < int(key) <= len(names) else None
        if known := [at for at, it in self.channels.items() if it.name.casefold() == name]:
            return known[0]
        unitless = [name_and_unit(it)[0] for it in names]
        return unitless.index(name) if unitless.count(name) == 1 else None

    def _overrule(self, meanings: Meanings) -> None:
        meant = {
            self._position_of(key): meant_channel(meaning) for key, meaning in meanings.items()
        }
        given = {at: channel for at, channel in meant.items() if channel and at is not None}
        for at, channel in given.items():
            own_unit = name_and_unit(self.cells[at])[1]
            if channel.type == "time" and not channel.unit and own_unit in SECONDS_PER_UNIT:
                channel = meant_channel(own_unit) or channel
            else:
                self.given.add(at)
            stem = f"c{at + 1}_" if channel.type == "digital" else ""
            update = {"name": self.cells[at] or f"column {at + 1}", "column": stem + channel.column}
            given[at] = channel.model_copy(update=update)
        taken = {(it.type, it.rail) for it in given.values() if it.type != "digital"}
        names_power = any(it.type in DRAWN for it in given.values())
        for at, channel in self.channels.items():
            is_vague = channel.type in DRAWN and not RAIL_NAME.search(channel.rail or "")
            if (channel.type, channel.rail) in taken or (names_power and is_vague):
                self.passed_over.add(at)
        self.passed_over |= {at for at in meant if at is not None}
        kept = {at: it for at, it in self.channels.items() if at not in self.passed_over}
        self.channels = dict(sorted((kept | given).items()))


def _with_known_units(cells: list[str]) -> list[str]:
    names = [cell.strip("# ").lower() for cell in cells]
    if _JOULESCOPE.keys() <= set(names) or (
        cells and cells[0].lower() == "#time" and set(filter(None, names)) <= _JOULESCOPE.keys()
    ):
        return [_JOULESCOPE.get(name, cell) for name, cell in zip(names, cells, strict=True)]
    if names[:1] == ["stripenum"]:  # it counts as an XLC's `Time uS` does
        found = map(_QUARCH_V1.fullmatch, cells[1:])
        rails = (f"{it[1]} {_QUARCH_V1_UNITS[it[2].upper()]}" if it else "" for it in found)
        return ["time us", *rails]
    if cells and not any(it.type == "time" for it in filter(None, map(channel_of, cells))):
        name, unit = name_and_unit(cells[0])
        if "date" in names:
            cells = ["time" if names[at] == "date" else cell for at, cell in enumerate(cells)]
        elif unit in SECONDS_PER_UNIT and cells[0][-1] in ")]" and not _A_LENGTH.search(name):
            cells = [f"time {unit}", *cells[1:]]  # in whatever language
    return [_N6705.sub(_n6705_heading, cell) for cell in cells]


def _n6705_heading(found: re.Match[str]) -> str:
    quantity, unit = ("voltage", "V") if found[1].lower() == "volt" else ("current", "A")
    return f"CH{found[3]} {quantity} {unit}" if (found[2] or "avg").lower() == "avg" else ""


def _without_extremes(headings: list[str]) -> tuple[list[str], set[int]]:
    """Of `power_mean_w`, `power_min_w` and `power_max_w`, the first is the power."""
    split = [split_statistic(heading) for heading in headings]
    means = {rest.lower() for rest, statistic in split if statistic == "mean"}
    extremes = {
        at
        for at, (rest, statistic) in enumerate(split)
        if statistic in ("min", "max") and rest.lower() in means
    }
    binned = {split[at][0].lower() for at in extremes}
    return [
        "" if at in extremes else rest if statistic and rest.lower() in binned else headings[at]
        for at, (rest, statistic) in enumerate(split)
    ], extremes


def is_total(channel: Channel) -> bool:
    return channel.type == "power" and not channel.rail


def used_rails(channels: list[Channel], volts: float | None, label: str) -> list[str]:
    """Returns the rails whose power adds up to the drive's. Raises where that would be a guess."""
    kinds: dict[str, set[str]] = {}
    for channel in channels:
        if channel.rail:
            kinds.setdefault(channel.rail, set()).add(channel.type)
    drawing = [rail for rail, found in kinds.items() if found.intersection(DRAWN)]
    if any(map(is_total, channels)):
        return drawing
    no_volts = [rail for rail in drawing if kinds[rail] == {"current"}]
    if not drawing:
        raise BadInput(f"{label} has no values for power or current. Export it again with them.")
    if len(no_volts) > 1:
        raise BadInput(
            f"{label} has several currents and no voltages. Add a voltage column for each, or "
            "give each as power with its volts, like --column '2=12V mW*12'."
        )
    if no_volts and volts is None:
        others = [it.name for it in channels if it.type == "voltage"]
        paired = f", or pair one: --column '{others[0]}=V' --column '…=A'" if others else ""
        lack = "no voltage of the same name" if others else "no voltage"
        raise BadInput(
            f"{label} has current but {lack}. Give the supply's with --volts{paired}.", "volts"
        )
    if len(drawing) > 1 and not _are_separate(drawing):
        raise BadInput(
            f"{label} has power for {' and '.join(drawing)}, which may not be separate rails. "
            "Leave one out, like --column 3=ignore, or name each after its own rail, like "
            "--column '2=12V W' --column '3=12V_2 W'.",
            "column",
        )
    return drawing


def _are_separate(rails: list[str]) -> bool:
    """`12V` and `12V PEAK` are one rail, and `5V+12V` is two. `3V3` and `3V3 AUX` are apart."""
    if all(map(_NUMBERED_OUTPUT.fullmatch, rails)):
        return True
    by_volts: dict[str, list[str]] = {}
    for rail in rails:
        if len(found := _RAIL_VOLTS.findall(rail)) != 1:
            return False
        by_volts.setdefault(found[0], []).append(_RAIL_VOLTS.sub("", rail).strip(" _-+"))
    shared = (rest for rests in by_volts.values() if len(rests) > 1 for rest in rests)
    return all(map(_RAIL_SUFFIX.fullmatch, shared))

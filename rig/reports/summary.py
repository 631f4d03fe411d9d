"""What a report opens with: one table that ranks the drives, and at most ten charts."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from rig.analysis.review import DEPTH_WEIGHTS, IDLE_CONDITIONS, weighted_loads
from rig.exports.cells import Cell
from rig.figures.difference import between
from rig.figures.figure import FigureValue
from rig.models.drive import CONDITION_TITLES
from rig.reports import comparisons
from rig.reports.answers import (
    ANY_TEST,
    DAY,
    DESKTOP_IDLE,
    IDLE_TITLES,
    LAPTOP_IDLE,
    TYPICAL_LOAD,
    typical_reading,
)
from rig.reports.chart import Chart
from rig.reports.comparisons import Table
from rig.reports.entries import ComparedDrives, Entry, Pairs
from rig.reports.footnotes import Footnotes
from rig.reports.heat import heat_charts
from rig.reports.metrics import METRICS, column_unit
from rig.reports.paced import paced_chart
from rig.reports.readings import Reading

SECTION = "Summary"

_MOST_CHARTS = 10
_LARGER_TYPE = 1.3  # so that these can be read on a phone


class _Column(NamedTuple):
    heading: str
    test: str
    key: str


_COLUMNS = [
    _Column("laptop idle", LAPTOP_IDLE, "idle_power"),
    _Column("desktop idle", DESKTOP_IDLE, "idle_power"),
    _Column("typical load", TYPICAL_LOAD, "mean_power"),
    _Column("maximum power", ANY_TEST, "max_power"),
    _Column("efficiency", TYPICAL_LOAD, "throughput_per_watt"),
]


class Summary:
    def __init__(self, compared: ComparedDrives) -> None:
        self._compared, self._loads = compared, self._typical_words(compared)
        _complete(compared)

    @property
    def is_review(self) -> bool:
        """One drive's run of some other suite has nothing to rank."""
        drives = {entry.drive.name for entry in self._compared.entries}
        return len(drives) > 1 or self._compared.day is not None

    def table(self) -> Table | None:
        columns = [it for it in _COLUMNS if self._pairs(it)]
        if not (columns and self.is_review):
            return None
        places = {it: _places(it.key, self._pairs(it)) for it in columns}
        entries = [
            it for it in self._compared.entries if any(it.number in places[c] for c in columns)
        ]

        def mean_place(entry: Entry) -> float:
            own = [sum(place) for it in columns if (place := places[it].get(entry.number))]
            return sum(own) / len(own)

        def cell(entry: Entry, column: _Column) -> tuple[Cell, Cell]:
            reading = entry.readings.get(column.test)
            found = reading.values.get(column.key) if reading else None
            if not (reading and found and (place := places[column].get(entry.number))):
                return ((reading.missing or "no figure") if reading else "not measured",) * 2
            span = "\N{EN DASH}".join(map(_ordinal, sorted(set(place))))
            mark = f"\n({span})" if len(places[column]) > 1 else ""
            doubt = " !" if Footnotes([], [column.key]).doubts(reading) else ""
            return comparisons.Digits(f"{found.text}{mark}{doubt}"), METRICS[column.key].cell(found)

        entries.sort(key=mean_place)
        cells = [[cell(entry, it) for it in columns] for entry in entries]
        labels = [
            comparisons.label(entry, next(iter(entry.readings.values()))) for entry in entries
        ]
        rows, numbers = (
            [[label, *(pair[at] for pair in row)] for label, row in zip(labels, cells, strict=True)]
            for at in (0, 1)
        )
        notes = [
            "Drives are in the order of their mean place. A range of places is a tie, with "
            "drives that the error bars cannot tell apart. Each ± is a 95% interval."
        ]
        if any(str(it).endswith(" !") for row in rows for it in row[1:]):
            notes.append("A figure with ! is in doubt, and the notes of its chart say why.")
        headings = ["drive", *(it.heading for it in columns)]
        units = ["drive", *(f"{it.heading} ({column_unit(METRICS[it.key])})" for it in columns)]
        return Table(SECTION, headings, rows, notes, numbers, units)

    def charts(self) -> list[Chart]:
        if not self.is_review:
            return []
        charts = [it for it in self._every_chart() if it][:_MOST_CHARTS]
        return [
            replace(it, section=SECTION, test=SECTION.lower(), type_scale=_LARGER_TYPE)
            for it in charts
        ]

    def _every_chart(self) -> Iterator[Chart | None]:
        compared, day = self._compared, self._compared.day
        yield self._bars(TYPICAL_LOAD, "mean_power", "power under a typical load", self._loads)
        yield self._bars(
            LAPTOP_IDLE,
            "idle_power",
            "idle in a laptop",
            "In the deepest sleep that each drive reached",
        )
        yield self._bars(DESKTOP_IDLE, "idle_power", "idle in a desktop", "With the link awake")
        yield self._bars(
            ANY_TEST, "max_power", "maximum power", "The highest mean over 1 s in any test"
        )
        yield self._bars(
            TYPICAL_LOAD, "throughput_per_watt", "efficiency under a typical load", self._loads
        )
        yield paced_chart(compared)
        for test in [it for it in compared.tests if _is_copy(compared.on(it))][:1]:
            yield self._bars(
                test, "energy", f"energy for a {test}", "Until the drive is at rest again"
            )
        yield self._bars(DAY, "day_energy", DAY, f"For {day.text}" if day else "")
        yield self._bars(
            LAPTOP_IDLE,
            "wake_latency",
            "waking from a laptop's sleep",
            "The extra wait for one read",
        )
        yield next(heat_charts(compared), None)

    def _bars(self, test: str, key: str, title: str, explanation: str) -> Chart | None:
        chart = comparisons.bar_chart(test, key, self._compared.on(test))
        if chart:
            chart.title = title
            chart.subtitle_sentences.append(explanation)
        return chart

    def _pairs(self, column: _Column) -> Pairs:
        return [it for it in self._compared.on(column.test) if it[1].number(column.key) is not None]

    @staticmethod
    def _typical_words(compared: ComparedDrives) -> str:
        """Names the typical load. With no run of `review`, it is the loads that all share."""
        weights = ", ".join(f"QD{depth} {share:.0%}" for depth, share in DEPTH_WEIGHTS.items())
        if compared.on(TYPICAL_LOAD):
            return f"Random and sequential reads and writes, weighted {weights}"
        loaded = [it for it in compared.entries if any(map(_is_flat_out, it.readings.values()))]
        shared = [
            test
            for test in compared.tests
            if loaded
            and all(test in it.readings and _is_flat_out(it.readings[test]) for it in loaded)
        ]
        used: list[str] = []
        for entry in loaded if shared else ():
            readings = [entry.readings[test] for test in shared]
            loads = [it.segment for it in readings if it.segment]
            entry.readings[TYPICAL_LOAD] = typical_reading(readings[0].run, loads)
            used = [it.test.full_title for it, _ in weighted_loads(loads)]
        if len(used) > 4:
            return f"The mean of {len(used)} loads that every drive ran, weighted toward low depths"
        return f"The mean of {', '.join(used)}"


def _is_flat_out(reading: Reading) -> bool:
    segment = reading.segment
    if not (segment and segment.io and reading.io) or reading.summary_of or segment.is_one_job:
        return False
    return not segment.parameters.get("rate") and segment.role != "support"


def _is_copy(pairs: Pairs) -> bool:
    return any(it.segment and it.segment.copy_job and not it.summary_of for _, it in pairs)


def _complete(compared: ComparedDrives) -> None:
    """Takes a drive's maximum from all the runs that count, and its idle from entered figures."""
    for entry in compared.entries:
        counting = {it.run.id for it in entry.readings.values()}
        if tops := [it for it in entry.every_run.get(ANY_TEST, ()) if it.run.id in counting]:
            entry.readings[ANY_TEST] = max(tops, key=lambda it: it.number("max_power") or math.inf)
        for computer, title in IDLE_TITLES.items():
            for state in (CONDITION_TITLES[it] for it in IDLE_CONDITIONS[computer]):
                if (found := entry.readings.get(state)) and found.origin == "entered":
                    entry.readings.setdefault(
                        title, replace(found, words=title, remark=state, is_featured=False)
                    )


def _places(key: str, pairs: Pairs) -> dict[int, tuple[int, int]]:
    """Returns the best and the worst place that each drive may have."""
    sign = 1 if METRICS[key].better == "lower" else -1

    def beats(one: FigureValue, other: FigureValue) -> bool:
        assert one.estimate and other.estimate
        gap = between(one.estimate, other.estimate)
        return sign * gap.value > gap.half_width

    values = {entry.number: reading.values[key] for entry, reading in pairs}
    return {
        at: (
            1 + sum(beats(it, own) for it in values.values()),
            len(values) - sum(beats(own, it) for it in values.values()),
        )
        for at, own in values.items()
    }


def _ordinal(place: int) -> str:
    ending = "th" if place // 10 == 1 else {1: "st", 2: "nd", 3: "rd"}.get(place % 10, "th")
    return f"{place}{ending}"

"""For one test across drives: its table, its bars, and power against speed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from rig.exports.cells import Cell
from rig.reports.chart import Axis, Chart, Series
from rig.reports.entries import Entry
from rig.reports.footnotes import Footnotes
from rig.reports.metrics import METRICS, column_unit, heading
from rig.reports.readings import Reading

Pairs = list[tuple[Entry, Reading]]

ABOUT_COLUMNS = ["remark", "origin", "date", "run", "notes"]


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    notes: list[str]


def labelled(entry: Entry, reading: Reading) -> str:
    tag = (
        f"{reading.origin} {reading.date}".strip()
        if reading.origin == "entered"
        else reading.origin
    )
    return entry.label if reading.origin == "measured" else f"{entry.label} [{tag}]"


def about(entry: Entry, reading: Reading, footnotes: Footnotes, key: str) -> list[Cell]:
    found = reading.values[key]
    with_error = found.text if found.high is not None else ""
    remarks = ", ".join(filter(None, [with_error, reading.remark]))
    remark = reading.missing or found.withheld or remarks
    return [remark, reading.origin, reading.date, reading.run.id, footnotes.text(entry)]


def charted_metrics(pairs: Pairs) -> list[str]:
    """An entered speed joins the measured chart, if it can be had in that unit."""
    measured = [metric for _, it in pairs if it.origin != "entered" for metric in it.charted]
    groups = {METRICS[metric].category for metric in measured} & {"speed", "efficiency"}
    for _, reading in pairs:
        for metric in reading.charted:
            group = METRICS[metric].category
            twins = [it for it in measured if group in groups and METRICS[it].category == group]
            if not any(twin in reading.values for twin in twins):
                measured.append(metric)
    return list(dict.fromkeys(measured))


def test_table(test: str, pairs: Pairs) -> Table:
    metrics = [key for key in METRICS if any(key in reading.values for _, reading in pairs)]
    footnotes = Footnotes([(entry, [reading]) for entry, reading in pairs], metrics)
    rows: list[list[Cell]] = [
        [
            labelled(entry, reading),
            *(METRICS[key].cell(reading.values.get(key)) for key in metrics),
            f"{reading.missing or reading.remark} {footnotes.marks(entry)}".strip(),
        ]
        for entry, reading in _ranked(pairs, [*charted_metrics(pairs), *metrics][0])
    ]
    headings = map(heading, metrics)
    return Table(test, ["drive", *headings, "notes"], rows, footnotes.lines)


def bar_chart(test: str, key: str, pairs: Pairs) -> Chart | None:
    metric = METRICS[key]
    pairs = _ranked([pair for pair in pairs if key in pair[1].values], key)
    if not pairs:
        return None
    footnotes = Footnotes([(entry, [reading]) for entry, reading in pairs], [key])
    rows: list[list[Cell]] = []
    series = []
    for entry, reading in pairs:
        found = reading.values[key]
        number = found.digits(metric.report_factor)
        said = [(reading.missing or "no figure") if found.withheld else number]
        said += [reading.remark, footnotes.marks(entry)]
        series.append(_series(entry, reading, len(rows), "  ".join(filter(None, said))))
        rows.append(
            [
                entry.label,
                METRICS[key].in_report_unit(found),
                *about(entry, reading, footnotes, key),
            ]
        )
    subtitle = ", ".join(filter(None, [column_unit(metric), f"{metric.better} is better"]))
    samplings = {it.method["peak sampling"] for _, it in pairs if "peak sampling" in it.method}
    if key == "peak_sample" and len(samplings) == 1:
        subtitle += f". The highest sample, at one every {samplings.pop()}"
    if any(it.summary_of == "knee" for _, it in pairs):
        subtitle += ". At the lowest queue depth that gives 95% of the drive's best"
    return Chart(
        "bars",
        "Idle" if "idle_power" in pairs[0][1].values else "Tests",
        test,
        f"{test}: {metric.title}",
        subtitle,
        ["drive", heading(key), *ABOUT_COLUMNS],
        rows,
        series,
        {"x": Axis(1)},
        footnotes.lines,
        has_differences=footnotes.has_differences,
    )


def power_against_speed(test: str, pairs: Pairs) -> Iterator[Chart]:
    speed = next((key for key in charted_metrics(pairs) if key in ("iops", "throughput")), "")
    pairs = [pair for pair in pairs if pair[1].number(speed) and pair[1].number("mean_power")]
    if len(pairs) < 2:
        return
    footnotes = Footnotes([(entry, [reading]) for entry, reading in pairs], [speed, "mean_power"])
    series = [_series(entry, reading, row) for row, (entry, reading) in enumerate(pairs)]
    for one, (entry, _) in zip(series, pairs, strict=True):
        one.label = f"{one.label} {footnotes.marks(entry)}".strip()
    yield Chart(
        "points",
        "Tests",
        test,
        f"{test}: power against speed",
        "Lower and further right is better",
        ["drive", heading(speed), heading("mean_power"), *ABOUT_COLUMNS],
        [
            [
                entry.label,
                it.number(speed),
                it.number("mean_power"),
                *about(entry, it, footnotes, speed),
            ]
            for entry, it in pairs
        ],
        series,
        {"x": Axis(1), "y": Axis(2)},
        footnotes.lines,
        has_differences=footnotes.has_differences,
    )


def _series(entry: Entry, reading: Reading, row: int, text: str = "") -> Series:
    label, rows = labelled(entry, reading), range(row, row + 1)
    return Series(label, rows, entry.number, entry.is_highlighted, reading.origin, text)


def _ranked(pairs: Pairs, key: str) -> Pairs:
    """Best first, and last those with no figure. A bound ranks by the most that it can be."""
    sign = -1 if METRICS[key].better == "higher" else 1

    def rank(pair: tuple[Entry, Reading]) -> float:
        found = pair[1].values.get(key)
        if found is None or found.value is None:
            return math.inf
        return sign * ((found.high or 0) if found.is_bound else found.value)

    return sorted(pairs, key=rank)

"""For one test across drives: its table, its bars, and power against speed."""

from collections.abc import Iterator
from dataclasses import dataclass

from rig.exports.cells import Cell
from rig.reports.chart import Axis, Chart, Series
from rig.reports.entries import Entry
from rig.reports.footnotes import Footnotes
from rig.reports.metrics import METRICS
from rig.reports.readings import Reading
from rig.units import format_number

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


def about(entry: Entry, reading: Reading, footnotes: Footnotes) -> list[Cell]:
    remark = reading.missing or reading.remark
    return [remark, reading.origin, reading.date, reading.run.id, footnotes.text(entry)]


def charted_metrics(pairs: Pairs) -> list[str]:
    """An entered speed joins the measured chart, if it can be had in that unit."""
    measured = [metric for _, it in pairs if it.origin != "entered" for metric in it.charted]
    groups = {METRICS[metric].group for metric in measured} & {"speed", "efficiency"}
    for _, reading in pairs:
        for metric in reading.charted:
            group = METRICS[metric].group
            twins = [it for it in measured if group in groups and METRICS[it].group == group]
            if not any(twin in reading.values for twin in twins):
                measured.append(metric)
    return list(dict.fromkeys(measured))


def test_table(test: str, pairs: Pairs) -> Table:
    metrics = [key for key in METRICS if any(key in reading.values for _, reading in pairs)]
    footnotes = Footnotes([(entry, [reading]) for entry, reading in pairs], metrics)
    rows: list[list[Cell]] = [
        [
            labelled(entry, reading),
            *map(reading.values.get, metrics),
            f"{reading.missing or reading.remark} {footnotes.marks(entry)}".strip(),
        ]
        for entry, reading in _ranked(pairs, [*charted_metrics(pairs), *metrics][0])
    ]
    headings = [METRICS[metric].heading for metric in metrics]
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
        value = reading.values[key]
        said = [reading.missing or "no figure"] if value is None else [format_number(value)]
        said += [reading.remark * (key != "wake_us"), footnotes.marks(entry)]
        series.append(_series(entry, reading, len(rows), "  ".join(filter(None, said))))
        rows.append([entry.label, value, *about(entry, reading, footnotes)])
    subtitle = f"{metric.unit}, {'higher' if metric.higher_is_better else 'lower'} is better"
    samplings = {it.method["peak sampling"] for _, it in pairs if "peak sampling" in it.method}
    if key == "peak_w" and len(samplings) == 1:
        subtitle += f". The highest sample, at one every {samplings.pop()}"
    if test.startswith("peak ") and any(it.is_summary for _, it in pairs):
        subtitle += ". At the lowest queue depth that gives 95% of the drive's best"
    return Chart(
        "bars",
        "Idle" if "idle_mw" in pairs[0][1].values else "Tests",
        test,
        f"{test}: {metric.title}",
        subtitle,
        ["drive", metric.heading, *ABOUT_COLUMNS],
        rows,
        series,
        {"x": Axis(1)},
        footnotes.lines,
    )


def power_against_speed(test: str, pairs: Pairs) -> Iterator[Chart]:
    speed = next((key for key in charted_metrics(pairs) if key in ("iops", "mb_per_s")), "")
    pairs = [pair for pair in pairs if pair[1].values.get(speed) and pair[1].values.get("mean_w")]
    if len(pairs) < 2:
        return
    footnotes = Footnotes([(entry, [reading]) for entry, reading in pairs], [speed, "mean_w"])
    series = [_series(entry, reading, row) for row, (entry, reading) in enumerate(pairs)]
    for one, (entry, _) in zip(series, pairs, strict=True):
        one.label = f"{one.label} {footnotes.marks(entry)}".strip()
    yield Chart(
        "points",
        "Tests",
        test,
        f"{test}: power against speed",
        "Lower and further right is better",
        ["drive", METRICS[speed].heading, METRICS["mean_w"].heading, *ABOUT_COLUMNS],
        [
            [entry.label, it.values[speed], it.values["mean_w"], *about(entry, it, footnotes)]
            for entry, it in pairs
        ],
        series,
        {"x": Axis(1), "y": Axis(2)},
        footnotes.lines,
    )


def _series(entry: Entry, reading: Reading, row: int, text: str = "") -> Series:
    label, rows = labelled(entry, reading), range(row, row + 1)
    return Series(label, rows, entry.number, entry.is_highlighted, reading.origin, text)


def _ranked(pairs: Pairs, key: str) -> Pairs:
    """Best first, and last those with no figure."""
    sign = -1 if METRICS[key].higher_is_better else 1
    return sorted(
        pairs,
        key=lambda pair: (pair[1].values.get(key) is None, sign * (pair[1].values.get(key) or 0)),
    )

"""A drive's runs as a trend over its builds or dates."""

import re
from collections import defaultdict
from collections.abc import Iterator

from rig.errors import BadInput
from rig.exports.cells import Cell
from rig.figures.difference import apart_from_shared, over_repeats
from rig.figures.uncertainty import Estimate
from rig.models.documents import nearest_hint
from rig.models.run import Run
from rig.reports.answers import ANY_TEST, DAY, TYPICAL_LOAD
from rig.reports.chart import Axis, AxisName, Chart
from rig.reports.comparisons import ChartBuilder, charted_metrics
from rig.reports.entries import ComparedDrives, Pairs
from rig.reports.metrics import METRICS, heading
from rig.reports.readings import Reading
from rig.reports.whiskers import WHISKERS

_POWERS = "idle_power", "mean_power", "max_power", "day_energy", "io_energy", "energy"
_SPEEDS = "iops", "throughput", "wake_latency"


def trend_charts(compared: ComparedDrives, runs: list[Run], over: str) -> Iterator[Chart]:
    known = ["date", "firmware", *(key for run in runs for key in run.meta)]
    if over not in known:
        raise BadInput(
            f"trend: none of these runs has {over!r}. {nearest_hint(over, known)}", "trend"
        )
    is_drawn = False
    for test in sorted(compared.tests, key=lambda it: it not in (TYPICAL_LOAD, ANY_TEST, DAY)):
        pairs = [pair for pair in compared.every_run_on(test) if _step_of(pair[1], over)]
        is_wanted = test in (TYPICAL_LOAD, ANY_TEST, DAY) or any(it.is_featured for _, it in pairs)
        if is_wanted and (chart := _chart(test, pairs, over)):
            is_drawn = True
            yield chart
    if not is_drawn:
        raise BadInput(
            f"trend: no drive has one test at two values of {over}. Add more runs.", "trend"
        )


def _step_of(reading: Reading, over: str) -> str | None:
    run = reading.run
    built_in = {"date": reading.date, "firmware": run.drive.firmware if run.drive else None}
    return run.meta.get(over, built_in.get(over))


def _in_order(step: str) -> list[tuple[int, str]]:
    """Numbers count as numbers, so that 1.9 comes before 1.10."""
    return [
        (len(it.lstrip("0")), it.lstrip("0")) if it.isdecimal() else (10**6, it)
        for it in re.findall(r"\d+|\D+", step)
    ]


def _chart(test: str, pairs: Pairs, over: str) -> Chart | None:
    metrics = charted_metrics(pairs)
    keys = [
        key for group in (_POWERS, _SPEEDS) for key in [it for it in group if it in metrics][:1]
    ]
    grouped: dict[int, dict[str, list[Reading]]] = defaultdict(lambda: defaultdict(list))
    for entry, reading in pairs:
        grouped[entry.number][_step_of(reading, over) or ""].append(reading)
    if not keys or all(len(by_step) < 2 for by_step in grouped.values()):
        return None
    steps = sorted({step for by_step in grouped.values() for step in by_step}, key=_in_order)
    builder = ChartBuilder(pairs, keys)
    for entry, reading in {entry.number: (entry, it) for entry, it in pairs}.values():
        own = {step: grouped[entry.number][step] for step in steps if step in grouped[entry.number]}
        cells = [_cells(key, list(own.values())) for key in keys]
        rows: list[list[Cell]] = [
            [
                steps.index(step),
                step,
                *(it for each in cells for it in each[at]),
                len(own[step]),
                reading.origin,
            ]
            for at, step in enumerate(own)
        ]
        builder.add(entry, reading, rows)
    columns = ["position", over]
    axes: dict[AxisName, Axis] = {"x": Axis(1, ticks=dict(enumerate(steps)), title=over)}
    names: list[AxisName] = ["y", "y2"]
    for name, key in zip(names, keys, strict=False):
        at = len(columns) + 1
        axes[name] = Axis(at, from_zero=False, extra_columns=(at + 1, at + 2))
        columns += [heading(key), "whisker from", "whisker to"]
    subtitle = [f"For {METRICS[it].title}, {METRICS[it].better} is better" for it in keys]
    chart = builder.chart(
        "lines",
        "Trends",
        test,
        f"{test}: trend over {over}",
        subtitle,
        [*columns, "runs", "origin"],
        axes,
    )
    chart.notes = [f"{WHISKERS.format('points')} The scales do not start at zero.", *chart.notes]
    return chart


def _cells(key: str, steps: list[list[Reading]]) -> list[list[Cell]]:
    """Returns each step's mean over its runs, with the ends of its whisker."""
    means: dict[int, Estimate] = {}
    for at, readings in enumerate(steps):
        found = (it.values.get(key) for it in readings if not it.is_too_slow)
        if each := [it.estimate for it in found if it and it.estimate and not it.is_bound]:
            means[at] = over_repeats(each)
    cells: list[list[Cell]] = [[None] * 3 for _ in steps]
    factor = METRICS[key].report_factor
    for at, (own, _) in zip(means, apart_from_shared(list(means.values())), strict=True):
        cells[at] = [(own.value + it * own.half_width) * factor for it in (0, -1, 1)]
    return cells

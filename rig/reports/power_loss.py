"""Charts of cuts and dips: where the drive rides through, and the trace around each loss."""

from collections.abc import Iterator
from dataclasses import replace

from rig.analysis.power_loss import Losses, losses_of, worst_by_dip
from rig.exports.cells import Cell
from rig.models.run import Run
from rig.reports.chart import Axis, AxisName, Chart, Series
from rig.reports.comparisons import Table
from rig.reports.timelines import window_trace
from rig.storage.store import Store
from rig.units import format_quantity

SECTION = "Power loss"

_OUTCOMES = "reset", "rode through", "hung", "lost data", "dead"
_MOST_TRACES = 12


def power_loss_charts(store: Store, run: Run, drive: str) -> Iterator[Chart]:
    """Each cut has a chart of its trace, and so has each dip that did harm. Harm comes first."""
    for kind, losses in losses_of(run).items():
        test = f"{kind} of {drive}, run {run.id[:8]}"
        if kind == "dips":
            yield _dip_map(test, drive, run, losses)
        harmful = [it for it, loss in losses if loss.outcome not in ("rode through", "reset")]
        shown = {it.id: it for it in harmful + [it for it, _ in losses if kind == "cuts"]}
        for segment in list(shown.values())[:_MOST_TRACES]:
            own = [
                it
                for it in run.segments
                if (it.step, it.attempt) == (segment.step, segment.attempt)
            ]
            name = f"{segment.name} #{segment.repetition}" if segment.repetition else segment.name
            chart = window_trace(store, run, f"{name}: {drive}", own)
            yield replace(chart, section=SECTION, test=test)


def power_loss_tables(run: Run, drive: str) -> Iterator[Table]:
    for result in (it for it in run.results if it.kind in ("power_loss", "brown_out") and it.table):
        title = f"{'cuts' if result.kind == 'power_loss' else 'dips'} of {drive}, run {run.id[:8]}"
        rows: list[list[Cell]] = [list(row) for row in result.table[1:]]
        own = [it for it in run.checks if it.name == result.name and it.outcome != "pass"]
        notes = [f"The run's verdict is {run.verdict or 'not in yet'}.", f"{result.text}."]
        notes += dict.fromkeys(f"{it.outcome.capitalize()}: {it.detail}" for it in own)
        yield Table(title, result.table[0], rows, notes)


def _dip_map(test: str, drive: str, run: Run, dips: Losses) -> Chart:
    outcomes, origin = worst_by_dip(dips), "simulated" if run.simulated else "measured"
    rows, series = list[list[Cell]](), []
    for number, outcome in enumerate(_OUTCOMES):
        own: list[list[Cell]] = [
            [it, length_s, depth, origin]
            for (depth, length_s), it in outcomes.items()
            if it == outcome
        ]
        if own:
            places = range(len(rows), len(rows) + len(own))
            series.append(Series(outcome, places, number, outcome in ("lost data", "dead"), origin))
            rows += own
    ticks = {
        length_s: format_quantity(length_s, "s")
        for _, length_s in sorted(outcomes, key=lambda it: it[1])
    }
    axes: dict[AxisName, Axis] = {
        "x": Axis(1, is_log=True, ticks=ticks, title="length of the dip"),
        "y": Axis(2),
    }
    columns = ["outcome", "length (s)", "depth (%)", "origin"]
    subtitle = ["What the drive did when its supply dipped under writes"]
    return Chart(
        "points", SECTION, test, f"brown-outs: {drive}", subtitle, columns, rows, series, axes
    )

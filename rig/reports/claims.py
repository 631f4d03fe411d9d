"""A run's claims as one sheet, which can be sent to the drive's vendor."""

from collections.abc import Iterator
from dataclasses import dataclass

from rig.analysis.claims import RANK_MARGIN
from rig.exports.cells import Cell
from rig.figures.claim_table import CLAIM_COLUMNS, claim_notes, claim_row
from rig.models.reports import ReportDrive, ReportSpec
from rig.models.run import Run
from rig.reports import about
from rig.reports.chart import Axis, Chart, Series
from rig.reports.comparisons import Table
from rig.reports.readings import segment_reading
from rig.units import rough_duration

SECTION = "Claims"


@dataclass
class ClaimSheet:
    title: str
    verdict: str
    is_simulated: bool
    drive: dict[str, str]
    bench: dict[str, str]
    table: Table
    chart: Chart | None
    method: str


def claim_sheets(spec: ReportSpec, runs: dict[str, Run]) -> Iterator[ClaimSheet]:
    for drive in spec.drives:
        judged = [runs[key] for key in drive.runs if any(it.claim for it in runs[key].checks)]
        for run in judged:
            title = f"claims of {drive.name}" + (f", run {run.id[:8]}" if len(judged) > 1 else "")
            yield _sheet(title, drive, run)


def _sheet(title: str, drive: ReportDrive, run: Run) -> ClaimSheet:
    checks = [check for check in run.checks if check.claim]
    rows: list[list[Cell]] = [list(claim_row(check)) for check in checks]
    # A figure that is simply over its claim needs no note, and the sheet must fit one page.
    noted = (it for it in checks if it.outcome != "fail" or it.claim in ("rank", "self_reported"))
    tally = next((it.text for it in run.results if it.kind == "claims"), "")
    facts = about.drive_facts(drive, [run]) | {"date": run.created_at.date().isoformat()}
    return ClaimSheet(
        title,
        f"The verdict is {run.verdict or 'not in yet'}: {tally}.",
        run.simulated,
        {name: text for name, text in facts.items() if text},
        {name: text for name, text in about.system_facts(run).items() if text},
        Table(title, CLAIM_COLUMNS, rows, claim_notes(noted)),
        _speed_against_power(title, run),
        " ".join(_method(run)),
    )


def _speed_against_power(title: str, run: Run) -> Chart | None:
    by_state: dict[str, list[list[Cell]]] = {}
    for segment in (it for it in run.current_segments if it.io and it.role != "preparation"):
        reading = segment_reading(run, segment)
        row: list[Cell] = [
            reading.cap or reading.test,
            *map(reading.number, ("throughput", "mean_power")),
        ]
        by_state.setdefault(str(row[0]), []).append([*row, reading.test, reading.origin])
    rows, series = list[list[Cell]](), []
    for number, (state, own) in enumerate(by_state.items()):
        series.append(
            Series(state, range(len(rows), len(rows) + len(own)), number, origin=str(own[0][-1]))
        )
        rows += own
    columns = ["state", "data rate (MB/s)", "average power (W)", "load", "origin"]
    subtitle = ["Each point is one load, and lower and further right is better"]
    chart = Chart(
        "points",
        SECTION,
        title,
        f"{title}: speed against power",
        subtitle,
        columns,
        rows,
        series,
        {"x": Axis(1), "y": Axis(2)},
        type_scale=1.4,
    )
    return chart if rows else None


def _method(run: Run) -> Iterator[str]:
    segments = [it for it in run.current_segments if it.role != "preparation"]
    claims = {check.claim for check in run.checks}

    def lengths(is_idle: bool) -> str:
        timed = (it for it in segments if (it.idle if is_idle else it.io))
        found = sorted({float(f"{it.end_s - it.start_s:.2g}") for it in timed})
        return " or ".join(map(rough_duration, found))

    yield f"Idle power is the mean over {lengths(True)}, and each load ran for {lengths(False)}."
    if "rank" in claims:
        yield (
            "A working state's maximum is its highest 1 s mean under any load. A sleep state was "
            "held by its number, with the link in its deepest state, and its mean counts. Its exit "
            "latency is the median extra time of a read, with the link awake."
        )
        if any(it.parameters.get("shortened") for it in segments):
            yield "This was a rehearsal: each state's own load was shortened, and judged over 1 s."
        else:
            yield "Active power is the highest 10 s mean under the load that the state names."
        yield (
            "The ranks are of read speed, read latency, write speed and write latency, and 0 is "
            "the best. A state fails only if one that is ranked below it beats it by "
            f"{RANK_MARGIN:.0%}."
        )
    else:
        yield "The declared figures were typed in from a data sheet."
    yield f"Each ± is a 95% interval. {about.accuracy(segments)}"
    yield "Neither not declared nor not resolved is a pass. This is no certification."

"""Is the second run really different from the first?"""

from collections.abc import Iterator, Sequence

from rig.analysis.conditions import differences
from rig.analysis.pairing import Group, paired, values_of
from rig.errors import BadInput
from rig.figures.difference import between, change_text, percent_text, verdict
from rig.figures.figure import Figure
from rig.figures.table import FIGURES
from rig.models.diff import MOST_RUNS_A_SIDE, Diff, DiffRow
from rig.models.run import Run
from rig.units import scale_for


def diff_runs(first: Sequence[Run], second: Sequence[Run]) -> Diff:
    """Several runs on one side count as repeats."""
    for side in (first, second):
        if not 0 < len(side) <= MOST_RUNS_A_SIDE:
            raise BadInput(f"Give from 1 to {MOST_RUNS_A_SIDE} runs for each side.")
        if len({run.id for run in side}) < len(side):
            raise BadInput(
                "A run is named twice on one side, and is no repeat of itself. Name it once."
            )
    rows, unpaired, notes = list[DiffRow](), [], list[str]()
    for pair, (ours, theirs) in enumerate(paired(first, second)):
        if ours and theirs:
            rows += filter(None, (_row(it, pair, ours, theirs) for it in FIGURES.values()))
            notes += (
                f"Measured differently: {it.aspect} {it.first}, against {it.second}."
                for it in differences(ours.members[0], theirs.members[0])
            )
        elif alone := ours or theirs:
            unpaired.append(f"{alone.name} ({'first' if ours else 'second'})")
    if not rows:
        raise BadInput(
            "These runs have no test in common. Choose runs of the same sequence, or give a "
            "window of each the same name, on the page or with `rig analyse`."
        )
    return Diff(
        first=[run.id for run in first],
        second=[run.id for run in second],
        simulated=any(run.simulated for run in (*first, *second)),
        rows=rows,
        unpaired=unpaired,
        notes=list(dict.fromkeys([*_notes([*first, *second], rows), *notes])),
    )


def _row(figure: Figure, pair: int, ours: Group, theirs: Group) -> DiffRow | None:
    first, second = values_of(figure, ours, theirs)
    members = ours.members + theirs.members
    if first is None or second is None or (first.withheld and second.withheld):
        return None
    if figure.key == "energy" and any(it.precision for _, it in members):
        return None  # such a step chooses its own length
    spoiling = (it for run, segment in members for it in run.spoiling(segment, figure.key))
    row = DiffRow(
        pair=pair,
        segment=ours.name,
        test_key=ours.first.test_key,
        figure=figure.key,
        unit=figure.unit,
        first=first,
        second=second,
        repeats=(len(ours.members), len(theirs.members)),
        **dict.fromkeys(["difference", "low", "high"]),
        parts={},
        verdict="unclear",
        text="-",
        percent_text="",
        doubts=list(dict.fromkeys(finding.code for finding in spoiling)),
    )
    if first.estimate and second.estimate:
        change = between(first.estimate, second.estimate)
        reach = change.half_width
        row.difference, row.low, row.high = change.value, change.value - reach, change.value + reach
        row.parts, row.verdict = change.parts, verdict(change)
        factor, unit = scale_for(max(abs(change.value), reach), figure.unit)
        row.text = f"{change_text(change, factor)} {unit}".strip()
        row.percent_text = "" if figure.category == "heat" else percent_text(first.estimate, change)
    return row


def _notes(runs: list[Run], rows: list[DiffRow]) -> Iterator[str]:
    if len({run.simulated for run in runs}) > 1:
        yield "Only some of these runs are simulated."
    yield from (f"Run {it.id[:8]} is {it.state}." for it in runs if it.state != "finished")
    compared = [row for row in rows if row.difference is not None]
    meters = {it.power.errors and it.power.errors.meter for run in runs for it in run.segments}
    is_unknown = any(it.parts["meter"] is None for it in compared if it.figure == "mean_power")
    if len(meters) == 1 and None not in meters:
        yield "One meter measured both, so the error that they share cancels."
        if is_unknown:
            yield "Its accuracy is not known. That leaves a difference's size in doubt."
    elif is_unknown:
        yield (
            "A meter's accuracy is not known, and is left out. Unless one meter measured both, a "
            "difference may be the meters' own."
        )
    else:
        yield "Different meters measured them, so both meters' errors count."
    if single := [row for row in compared if row.parts["repeats"] is None]:
        which = "" if len(single) == len(compared) else " for the tests that were not repeated"
        yield (
            f"The spread between runs is unknown{which}, and is left out. Measure it with "
            "`repeat`, or give several runs for each side."
        )
    if any(row.parts["noise"] is None for row in single):
        yield "A figure whose scatter is not known stays unclear until it is repeated."

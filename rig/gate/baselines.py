"""Making a baseline from runs, and refusing one that could not be trusted."""

import re
from collections.abc import Sequence

from rig.analysis.older_runs import add_error_sources
from rig.analysis.pairing import Group, compared_segments, groups_of
from rig.errors import BadInput, NotFound
from rig.figures.table import FIGURES
from rig.gate.doubts import condition_doubts, finding_doubts
from rig.gate.subjects import POWER, subjects_of
from rig.gate.tolerances import merged
from rig.models.baseline import Baseline, BaselineRequest, Criteria, GateRequest
from rig.models.documents import nearest_hint
from rig.models.run import Run, now
from rig.service import Runs

_NAME = re.compile(r"\w[\w .+-]*")
_BUILD = "build"  # the key of metadata that names one
_NOT_NEEDED: dict[str, object] = {
    **dict.fromkeys(["bench", "sequence", "owner", "gate", "verdict"]),
    **{key: [] for key in ("checks", "results", "log", "marks")},
}


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name) or name != name.strip():
        raise BadInput(
            f"{name[:60]!r} cannot name a baseline. Use letters, digits, spaces and . + - _", "name"
        )


def baseline_for(request: GateRequest, stored: Runs | None) -> Baseline:
    """With no `stored`, the request must hold its runs' documents."""
    if not isinstance(source := request.baseline, str):
        return make_baseline(source, stored, request)
    assert stored
    if source in (names := [it.name for it in stored.baselines()]):
        return _checked(stored.baseline(source), request)
    try:
        run = stored.get(source)
    except NotFound:
        hint = nearest_hint(source, names, "`rig baseline` and `rig runs` list them.")
        raise NotFound(
            f"{source[:60]!r} is no baseline's name, and no single run's id. {hint}"
        ) from None
    return make_baseline(BaselineRequest(runs=[run]), stored, request)


def make_baseline(
    request: BaselineRequest, stored: Runs | None, added: Criteria | None = None
) -> Baseline:
    runs = [stored.get(it) if isinstance(it, str) and stored else it for it in request.runs]
    whole = [run for run in runs if isinstance(run, Run)]
    if len({run.id for run in whole}) < len(runs):
        raise BadInput("A run is named twice, and is no repeat of itself. Name it once.", "runs")
    own_codes = (it for run in whole for it in (run.sequence or {}).get("accept_warnings", []))
    baseline = Baseline(
        name=request.name,
        created_at=request.created_at or now(),
        tolerances=merged([], request.tolerances),
        accept=[*request.accept, *own_codes],
        runs=list(map(_slimmed, whole)),
    )
    return _checked(baseline, added or Criteria())


def _slimmed(run: Run) -> Run:
    """A whole recording is left out if it has segments of its own, as its length is arbitrary."""
    add_error_sources(run)
    # A range that somebody saved on a sequence's trace is no test that another run will have.
    segments = [
        it
        for it in compared_segments(run)
        if run.kind != "sequence" or it.kind != "window" or it.step is not None
    ]
    segments = [it for it in segments if it.role != "whole"] or segments
    return run.model_copy(update=_NOT_NEEDED | {"segments": segments})


def _checked(baseline: Baseline, added: Criteria) -> Baseline:
    tolerances = merged(baseline.tolerances, added.tolerances)
    accept = list(dict.fromkeys([*baseline.accept, *added.accept]))
    for run in (it for it in baseline.runs if it.state != "finished"):
        raise _unfit(run, f"its state is {run.state}.", "Choose one that finished.")
    _check_one_firmware(baseline.runs, accept)
    groups = groups_of(baseline.runs)
    for group, subjects in subjects_of(groups, tolerances).items():
        _check_in_every_run(group, baseline.runs)
        _check_same_pace(group, accept)
        is_withheld = (power := group.value(FIGURES[POWER])) and power.withheld
        figures = [it.figure for it in subjects if it.is_main]
        for figure in [FIGURES[POWER], *figures] if is_withheld else figures:
            doubts = finding_doubts(group, figure, accept)
            for other in group.members[1:]:
                found = condition_doubts(group.members[0], other, figure, accept)
                doubts |= dict.fromkeys(found, other[0])
            for doubt, run in doubts.items():
                fix = "Measure it again or, to overlook that, `accept` its code."
                raise _unfit(run, f"{group.name}: {doubt}", fix)
    return baseline.model_copy(update={"tolerances": tolerances, "accept": accept})


def _check_in_every_run(group: Group, runs: Sequence[Run]) -> None:
    having = {run.id for run, _ in group.members}
    for run in (it for it in runs if it.id not in having):
        problem = f"it lacks {group.name}, which run {group.members[0][0].id[:8]} has."
        raise _unfit(run, problem, "Use runs of one sequence.")


def _check_same_pace(group: Group, accept: list[str]) -> None:
    """A run that alone fell behind its rate met a busy host, and would blind the gate."""
    short = [
        (run, it) for run, made in group.members for it in made.findings if it.code == "rate_short"
    ]
    if 0 < len(short) < len(group.members) and "rate_short" not in accept:
        run, finding = short[0]
        raise _unfit(run, f"{group.name}: {finding}", "The others kept up, so measure it again.")


def _check_one_firmware(runs: Sequence[Run], accept: list[str]) -> None:
    """A change between builds would be taken for noise, and would blind the gate."""
    first = runs[0].drive
    for run in runs[1:] if "other_conditions" not in accept else ():
        if first and run.drive and run.drive.named_like(first).firmware != first.firmware:
            problem = f"its firmware is {run.drive.firmware}, not {first.firmware}."
            raise _unfit(run, f"{problem} [other_conditions]", "Use runs of one build.")
        builds = run.meta.get(_BUILD), runs[0].meta.get(_BUILD)
        if all(builds) and builds[0] != builds[1]:
            problem = f"its {_BUILD} is {builds[0]}, not {builds[1]}."
            raise _unfit(run, f"{problem} [other_conditions]", "Use runs of one build.")


def _unfit(run: Run, problem: str, fix: str) -> BadInput:
    return BadInput(f"Run {run.id[:8]} is no fit baseline: {problem} {fix}", "baseline")

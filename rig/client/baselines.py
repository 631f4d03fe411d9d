"""Comparing runs, and failing a build on a broken limit or on a regression."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import ValidationError

from rig.analysis.diff import diff_runs
from rig.analysis.older_runs import add_error_sources
from rig.client.own_service import PathLike
from rig.errors import BadInput
from rig.figures.limits import against_baseline
from rig.models.diff import Diff
from rig.models.run import Run
from rig.text import open_text
from rig.units import parse_percent

Runs = Run | PathLike | Iterable[Run | PathLike]
Tolerance = str | Mapping[str, str]
"""For mean power, like `5%`; or for each figure, like `{"mean_power": "5%", "iops": "10%"}`."""


def load_run(path: PathLike) -> Run:
    """Reads a run from a file that holds the output of `rig show RUN --json`."""
    if not Path(path).exists():
        raise BadInput(f"{path} does not exist. Give a saved run's path, or `bench.get(id)`.")
    with open_text(Path(path), str(path)) as file:
        try:
            run = Run.model_validate_json(file.read())
        except ValidationError:
            raise BadInput(f"{path} is not a run. Save one with `rig show RUN --json`.") from None
    add_error_sources(run)
    return run


def diff(first: Runs, second: Runs) -> Diff:
    """Says whether the second really differs from the first. A list of runs counts as repeats."""
    sides = (
        [side] if isinstance(side, Run | str | os.PathLike) else side for side in (first, second)
    )
    return diff_runs(
        *([it if isinstance(it, Run) else load_run(it) for it in side] for side in sides)
    )


def percents(tolerance: Tolerance) -> dict[str, float]:
    given = {"mean_power": tolerance} if not isinstance(tolerance, Mapping) else tolerance
    found = {name: parse_percent(text) for name, text in given.items()}
    if min(found.values(), default=0) < 0:
        raise BadInput("A tolerance is how much worse a figure may be. Make it 0% or more.")
    return found


def compare(
    run: Run, baseline: Run | PathLike, tolerance: Tolerance = "5%", accept: Iterable[str] = ()
) -> Run:
    """Returns a copy of the run, with a check for each of the baseline's segments."""
    baseline = baseline if isinstance(baseline, Run) else load_run(baseline)
    return against_baseline(run, baseline, percents(tolerance), accept)


def assert_passes(
    run: Run,
    baseline: Run | PathLike | None = None,
    tolerance: Tolerance = "5%",
    accept: Iterable[str] = (),
) -> None:
    """Raises unless the run finished, has checks, and each check passed or was marginal."""
    __tracebackhide__ = True
    if run.state != "finished":
        raise AssertionError(f"Run {run.id} is {run.state}. {run.error or ''}")
    checks = (compare(run, baseline, tolerance, accept) if baseline else run).checks
    if not checks:
        raise AssertionError(f"Run {run.id} has no limits, and no baseline was given.")
    if bad := [check for check in checks if check.outcome in ("fail", "unusable")]:
        lines = (f"{it.outcome}: {it.name}: {it.figure}: {it.detail}" for it in bad)
        heading = f"Run {run.id} (simulated):" if run.simulated else f"Run {run.id}:"
        raise AssertionError("\n".join([heading, *lines]))

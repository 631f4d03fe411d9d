"""Failing a test on a broken limit or on a regression."""

from collections.abc import Iterable

from rig.client.baselines import Runs, compare
from rig.client.connection import connection_that_started
from rig.gate.tolerances import Written
from rig.models.run import Run


def assert_passes(
    run: Run, baseline: Runs | None = None, tolerance: Written = None, accept: Iterable[str] = ()
) -> None:
    """Raises unless the run finished, has checks, and each check passed or was marginal.

    While the connection that made the run is open, the gate's result is stored with the run.
    """
    __tracebackhide__ = True
    if run.state != "finished":
        raise AssertionError(f"Run {run.id} is {run.state}. {run.error or ''}")
    if baseline:
        bench = connection_that_started(run.id)
        run = (bench.gate if bench else compare)(run, baseline, tolerance, accept)
    if not any(check.counts_as for check in run.checks):
        raise AssertionError(f"Run {run.id} has no limits, and no baseline was given.")
    if bad := [check for check in run.checks if check.counts_as in ("fail", "unusable")]:
        lines = [f"{it.outcome}: {it.name}: {it.figure}: {it.detail}" for it in bad]
        heading = f"Run {run.id} (simulated):" if run.simulated else f"Run {run.id}:"
        raise AssertionError(
            "\n".join([heading, *lines, *(["", run.gate.summary] if run.gate else [])])
        )

"""Which steps a run that was cut short takes again, and whether it may."""

from rig.errors import Refused
from rig.models.run import Run
from rig.models.sequence import Sequence, Step

_RESTARTED_TOGETHER = "together", "recovery"
_PREPARING, _APART = ("prepares", "wipes"), ("independent", "repeated")
_FACTS = "simulation", "drive", "firmware", "meter", "list of instruments", "list of rails", "file"


def steps_to_resume(sequence: Sequence, done: set[int]) -> list[int]:
    """Returns the steps left to run, with their preparation, as the drive may have changed."""
    steps, first, end = sequence.all_steps, len(sequence.setup), sequence.teardown_from
    start = next((number for number in range(first, end) if number not in done), end)
    if start == end:
        return list(range(end, len(steps)))
    while start > first and _restart_together(steps[start], steps[start - 1]):
        start -= 1
    ways, earlier = [step.resumes for step in steps], range(first, start)
    again = {number for number in earlier if ways[number] == "repeated"}
    last = max((number for number in earlier if ways[number] in _PREPARING), default=first - 1)
    upcoming = next((at for at in range(start, end) if ways[at] not in _APART), None)
    if upcoming is not None and (
        ways[upcoming] == "needs_preparation"
        or (ways[upcoming], upcoming) == ("prepares", last + 1)
    ):
        while last >= first and ways[last] in _PREPARING:
            again.add(last)
            last -= 1
    return [*range(first), *sorted(again), *range(start, len(steps))]


def check_resumable(run: Run) -> None:
    if run.kind != "sequence" or run.state == "finished" or not run.ended:
        what = f"is {run.state}" if run.kind == "sequence" else "is not a sequence"
        raise Refused(f"Run {run.id} {what}, so it has nothing to resume.")


def check_same_bench(run: Run, now: Run) -> None:
    """Raises if the bench differs from the run's. `now` describes a new run on this bench."""
    if run.drive and now.drive:
        now = now.model_copy(update={"drive": now.drive.named_like(run.drive)})
    for what, was, is_now in zip(_FACTS, _facts(run), _facts(now), strict=True):
        if was != is_now:
            raise Refused(
                f"The run's {what} was {was}, and this bench's is {is_now}. Resume it on its own "
                "bench, or start a new run."
            )


def _facts(run: Run) -> list[object]:
    drive, meter, bench = run.drive, run.sources[0].meter, run.bench or {}
    return [
        "on" if run.simulated else "off",
        drive
        and f"{drive.model or drive.kind} {drive.serial or ''} of {drive.capacity_bytes:,} bytes",
        drive and drive.firmware,
        meter and f"{meter.model} {meter.serial}",
        [source.name for source in run.sources],
        sorted(bench.get("rails", {})),
        sorted(it["file"] for it in bench.get("targets", {}).values() if "file" in it),
    ]


def _restart_together(one: Step, other: Step) -> bool:
    return bool(_groups_restarted_together(one) & _groups_restarted_together(other))


def _groups_restarted_together(step: Step) -> set[int]:
    return {group.number for group in step.groups if group.kind in _RESTARTED_TOGETHER}

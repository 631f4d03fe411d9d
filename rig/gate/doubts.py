"""Why two runs' figures cannot be held against each other."""

from collections.abc import Collection, Iterator

from rig.analysis.conditions import differences
from rig.analysis.pairing import Group
from rig.figures.figure import Figure
from rig.models.run import Run, Segment

Member = tuple[Run, Segment]


def finding_doubts(group: Group, figure: Figure, accepted: Collection[str]) -> dict[str, Run]:
    """Gives a sentence for each code, with the run that has it."""
    by_code = {
        finding.code: (str(finding), run)
        for run, segment in reversed(group.members)
        for finding in run.spoiling(segment, figure.key)
        if finding.code not in accepted
    }
    return dict(by_code.values())


def condition_doubts(
    baseline: Member, other: Member, figure: Figure, accepted: Collection[str]
) -> Iterator[str]:
    (theirs, _), (ours, _) = baseline, other
    if theirs.simulated != ours.simulated:
        yield "Only one of the run and its baseline is simulated."
        return
    drive = ours.drive.named_like(theirs.drive) if ours.drive and theirs.drive else ours.drive
    now, was = (it and (it.model or it.kind) for it in (drive, theirs.drive))
    if now != was and "other_drive" not in accepted:
        yield f"The baseline is of another model of drive: {was}, not {now}. [other_drive]"
    found = [it for it in differences(baseline, other) if it.spoils(figure)]
    if found and "other_conditions" not in accepted:
        listed = "; ".join(f"{it.aspect} {it.second}, not {it.first}" for it in found)
        yield f"It was not measured as the baseline was: {listed}. [other_conditions]"

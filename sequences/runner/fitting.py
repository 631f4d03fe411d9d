"""Fitting a sequence to its drive, whose power states were not known when it was unrolled."""

import itertools
from collections.abc import Iterator

from rig.errors import Refused
from rig.models.actions import UnderSettings
from rig.models.drive import DriveIdentity
from rig.models.sequence import MAX_STEPS, PHASES, Membership, Sequence, Step
from sequences.bench.drive_setup import nvme_features

_ACROSS_STATES = "claims", "together"
_GROUPS_A_STATE = 10**6  # more than a sequence can have


def needs_fitting(sequence: Sequence) -> bool:
    return any(_has_group(sequence, kind) for kind in ("power_states", "claims"))


def fitted(sequence: Sequence, drive: DriveIdentity | None, is_surveyed: bool) -> Sequence:
    """Repeats each `each_power_state` group. A drive without power states takes it once."""
    is_nvme = drive is not None and drive.kind == "nvme"
    if _has_group(sequence, "claims") and not is_nvme:
        raise Refused(
            "Only an NVMe drive, named as a `device`, declares its power. Hold any other to its "
            "data sheet, with the `datasheet` suite."
        )
    if _has_group(sequence, "claims") or (is_nvme and not is_surveyed):
        nvme_features(drive)
    declared = drive.nvme.power_states if drive and drive.nvme else []
    states = [state.number for state in declared if state.operational]
    phases = {phase: list(_repeated(getattr(sequence, phase), states)) for phase in PHASES}
    if max(map(len, phases.values())) > MAX_STEPS:
        raise Refused(
            f"In {len(states)} power states it has over {MAX_STEPS:,} steps. Thin it out."
        )
    return sequence.model_copy(update=phases)


def _has_group(sequence: Sequence, kind: str) -> bool:
    return any(group.kind == kind for step in sequence.all_steps for group in step.groups)


def _repeated(steps: list[Step], states: list[int]) -> Iterator[Step]:
    def block_of(step: Step) -> int | None:
        return next((it.number for it in step.groups if it.kind == "power_states"), None)

    for block, members in itertools.groupby(steps, block_of):
        own = list(members)
        has_own_cap = any(
            isinstance(it.action, UnderSettings) and it.action.is_capped for it in own
        )
        if block is None or has_own_cap or not states:
            yield from own
        else:
            yield from (_in_state(step, state) for state in states for step in own)


def _in_state(step: Step, state: int) -> Step:
    assert step.place
    groups = [_group_in_state(it, state) for it in step.groups if it.kind != "power_states"]
    point = step.place.point | {"power_state": state}
    place = step.place.model_copy(update={"groups": groups, "point": point})
    if isinstance(step.action, UnderSettings):
        step = step.with_action(step.action.model_copy(update={"power_state": state}))
        name = step.name and f"{step.name[:190]}, PS{state}"
    else:
        name = f"{step.title[:190]}, PS{state}"
    return step.model_copy(update={"name": name, "place": place})


def _group_in_state(group: Membership, state: int) -> Membership:
    if group.kind in _ACROSS_STATES:
        return group
    number = group.number + (state + 1) * _GROUPS_A_STATE
    return group.model_copy(
        update={"number": number, "name": group.name and f"{group.name}, PS{state}"}
    )

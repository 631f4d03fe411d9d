"""Whether a sequence can run on a bench. It changes nothing, and sends the drive nothing."""

from pathlib import Path

from rig.errors import BadInput, Refused, RigError, Unsupported
from rig.models.actions import Erase, Idle, PowerUp, Trim, Workload
from rig.models.requests import Plan, PlannedStep
from rig.models.sequence import Sequence, Step
from rig.protocols import Drive
from rig.units import format_bytes
from sequences.bench import Bench
from sequences.drive_setup import idle_policy, power_state
from sequences.drive_steps import is_frozen, whole_drive


def sequence_drive(bench: Bench, sequence: Sequence) -> Drive | None:
    names = set()
    for number, step in enumerate(sequence.steps):
        try:
            names.add(bench.target_name(step.action))
        except BadInput as error:
            raise placed(error, number, step) from None
    if len(names - {None}) > 1:
        raise BadInput("A run measures one drive. Give every step the same `target`.", "steps")
    return next((bench.drives[name] for name in names if name), None)


def plan_sequence(bench: Bench, sequence: Sequence, data_folder: Path) -> Plan:
    steps: list[PlannedStep] = []
    if sequence_drive(bench, sequence) is None and sequence.calibrate_sync:
        raise BadInput("`calibrate_sync` reads a drive. Name a `target`.", "calibrate_sync")
    was_cycled = False
    for number, step in enumerate(sequence.steps):
        try:
            steps.append(_plan_step(bench, step, was_cycled))
        except (BadInput, Refused) as error:
            raise placed(error, number, step) from None
        was_cycled |= steps[-1].cuts_power
    planned_s = sum(step.planned_s for step in steps)
    return Plan(
        name=sequence.name,
        simulated=bench.is_simulated,
        steps=steps,
        planned_s=planned_s,
        disk_bytes=bench.check_space(planned_s + len(steps), sequence.keep, data_folder),
    )


def placed(error: RigError, number: int, step: Step) -> RigError:
    field = ".".join(filter(None, [f"steps[{number}]", step.kind, error.field]))
    return type(error)(f"{field} ({step.title}): {error}", field)


def _plan_step(bench: Bench, step: Step, was_cycled: bool) -> PlannedStep:
    action, name = step.action, bench.target_name(step.action)
    drive = bench.drives.get(name or "")
    planned = PlannedStep(
        name=step.title,
        planned_s=action.planned_s,
        target=name,
        engine=None,
        overwrites=step.overwrites,
    )
    if isinstance(action, Workload | Idle):
        power_state(drive, action)
        try:
            idle_policy(drive, action.condition)
        except Unsupported as lack:
            planned.unsupported, planned.planned_s, planned.overwrites = str(lack), 0, False
            return planned
    if drive is None or (isinstance(action, Idle) and not action.wakes):
        return planned
    if isinstance(action, Workload):
        planned.engine = _plan_workload(bench, action, drive)
        return planned
    control = whole_drive(drive)
    drive.io_target(step.overwrites)
    if isinstance(action, Trim):
        control.check_trim()
    elif isinstance(action, Erase):
        control.check_erase(action.method)
        planned.cuts_power = is_frozen(drive) and not was_cycled
        if planned.cuts_power and not action.unfreeze:
            raise Refused(
                "the drive is frozen, as most firmware leaves it, and cannot be erased until it "
                "loses power. Add `unfreeze: true` for a guarded power cycle, or run `rig power "
                "cycle` first.",
                "unfreeze",
            )
    planned.cuts_power |= isinstance(action, PowerUp)
    return planned


def _plan_workload(bench: Bench, workload: Workload, drive: Drive) -> str:
    target = drive.io_target(workload.writes)
    if (workload.span_bytes or 0) > target.capacity_bytes:
        size = format_bytes(target.capacity_bytes)
        raise BadInput(f"the target holds only {size}. Lower `span`.", "span")
    if workload.block_bytes % target.sector_bytes:
        raise BadInput(
            f"the drive's sectors are {target.sector_bytes} bytes. Use a multiple of that.",
            "block_size",
        )
    if not workload.region_bytes(target.capacity_bytes):
        raise BadInput("the span is under one block a thread. Raise `span`.", "span")
    return bench.engine_name(workload, target)

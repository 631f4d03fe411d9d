"""Whether a sequence can run on a bench. It changes nothing, and sends the drive nothing."""

import functools
from typing import cast

from rig.errors import BadInput, Refused, RigError, Unsupported
from rig.models.actions import (
    Erase,
    Idle,
    OnTarget,
    OverSpan,
    PowerUp,
    Trim,
    UnderSettings,
    Workload,
)
from rig.models.fio_group import FioGroup
from rig.models.methods import Act, Precondition, Replay, SupplyChange
from rig.models.power import PowerChange
from rig.models.requests import Plan, PlannedStep
from rig.models.sequence import Sequence, Step
from rig.protocols import Drive
from rig.replays.records import fitted, load_replay, writes
from rig.storage.store import Store
from rig.units import format_bytes, rough_bytes
from sequences.bench.drive_setup import idle_policy, power_state
from sequences.bench.hardware import Hardware
from sequences.bench.power import PowerControl
from sequences.steps.conditioning import DriveCondition
from sequences.steps.drive_steps import is_frozen, whole_drive
from sequences.steps.supply_steps import power_change

STEP_OVERHEAD_S = 0.8

_GUESSED_BYTES_PER_S = {"random": 150e6, "sequential": 1e9}


def sequence_drive(bench: Hardware, sequence: Sequence) -> Drive | None:
    names = set()
    for number, step in enumerate(sequence.all_steps):
        try:
            names.add(bench.target_name(step.action))
        except BadInput as error:
            raise _placed(error, sequence, number) from None
    if len(names - {None}) > 1:
        raise BadInput("A run measures one drive. Give every step the same `target`.", "steps")
    return next((bench.drives[name] for name in names if name), None)


class _AskedOnce:
    """A drive that remembers two answers, as a plan may want them for 10,000 steps."""

    def __init__(self, drive: Drive) -> None:
        self._drive = drive
        self.identity = functools.cache(drive.identity)
        self.io_target = functools.cache(drive.io_target)

    def __getattr__(self, name: str) -> object:
        return getattr(self._drive, name)


class Planner:
    """`power` is None behind another run, when the outputs cannot be judged yet."""

    def __init__(
        self, bench: Hardware, store: Store, sequence: Sequence, power: PowerControl | None
    ) -> None:
        self._bench, self._store, self._sequence, self._power = bench, store, sequence, power
        drive = sequence_drive(bench, sequence)
        self._drive = drive and cast(Drive, _AskedOnce(drive))
        self._condition = DriveCondition(drive.identity().capacity_bytes if drive else 0)
        self._was_cycled = self._is_off = False
        self._overwritten_bytes = 0

    def plan(self, numbers: list[int] | None = None) -> Plan:
        sequence, steps, planned = self._sequence, self._sequence.all_steps, []
        if self._drive is None and sequence.calibrate_sync:
            raise BadInput("`calibrate_sync` reads a drive. Name a `target`.", "calibrate_sync")
        for number in range(len(steps)) if numbers is None else numbers:
            try:
                planned.append(self._plan_step(number, steps[number]))
            except (BadInput, Refused) as error:
                raise _placed(error, sequence, number) from None
        taken = [step for step in planned if not (step.reused or step.unsupported)]
        lack = next((step for step in planned if step.unsupported), None)
        if lack and taken and all(steps[step.number].precondition for step in taken):
            raise Refused(f"Only conditioning would run. {lack.name}: {lack.unsupported}")
        planned_s = sum(step.planned_s + STEP_OVERHEAD_S for step in taken)
        return Plan(
            name=sequence.name,
            simulated=self._bench.is_simulated,
            steps=planned,
            planned_s=planned_s,
            guessed_s=sum(step.guessed_s for step in taken),
            disk_bytes=self._bench.check_space(planned_s, sequence.keep, self._store.folder),
            destroys=self._destroyed(planned),
        )

    def _plan_step(self, number: int, step: Step) -> PlannedStep:
        action = step.action
        planned = PlannedStep(
            name=step.title,
            number=number,
            phase=self._sequence.phase(number),
            planned_s=action.planned_s,
            target=self._bench.target_name(action),
            overwrites=action.writes,
        )
        if isinstance(action, Precondition) and self._condition.meets(action):
            return planned.model_copy(update={"reused": True, "planned_s": 0, "overwrites": False})
        try:
            self._check(step, planned)
        except Unsupported as lack:
            left_out = {"unsupported": str(lack), "planned_s": 0, "guessed_s": 0}
            return planned.model_copy(update=left_out | {"overwrites": False})
        planned.planned_s += planned.guessed_s
        self._was_cycled |= planned.cuts_power
        if planned.overwrites:
            reach_bytes = self._condition.capacity_bytes
            if isinstance(action, OverSpan):
                reach_bytes = action.used_bytes(reach_bytes)
            self._overwritten_bytes = max(self._overwritten_bytes, reach_bytes)
            self._condition = self._condition.after(action)
        return planned

    def _check(self, step: Step, planned: PlannedStep) -> None:
        action, drive = step.action, self._drive
        if isinstance(action, SupplyChange):
            self._check_supply(action, planned)
            return
        if self._is_off and not (isinstance(action, Idle) and action.is_as_found):
            raise Refused("the outputs are off by then. Add `supply: {on: true}` before it.")
        if isinstance(action, UnderSettings):
            power_state(drive, action)
            idle_policy(drive, action.condition)
        if drive is None or (isinstance(action, Idle) and not action.wakes):
            return
        if isinstance(action, Workload):
            self._check_workload(step, action, drive, planned)
        elif isinstance(action, Precondition):
            self._check_workload(step, action.workload(), drive, planned)
            planned.guessed_s *= action.passes
        elif isinstance(action, Act):
            _check_span(action, drive)
            planned.engine = self._bench.act_engine(action, drive.io_target(writes=True)).label
        elif isinstance(action, Replay):
            self._check_replay(action, drive, planned)
        elif isinstance(action, FioGroup):
            self._bench.job_engine.check_group(action, drive.io_target(action.writes))
            planned.engine = "fio"
            for job in (job for job in action.jobs if not job.seconds("runtime")):
                pattern = "random" if "rand" in job.options.get("rw", "") else "sequential"
                moved_bytes = job.moved_bytes(self._condition.capacity_bytes)
                planned.guessed_s += moved_bytes / _GUESSED_BYTES_PER_S[pattern]
        elif isinstance(action, OnTarget):
            self._check_drive_step(action, drive, planned)

    def _check_supply(self, supply: SupplyChange, planned: PlannedStep) -> None:
        if self._power:
            self._power.check_ahead(power_change(supply, self._power))
        planned.cuts_power = supply.cuts
        self._is_off = supply.on is False or (self._is_off and not supply.ends_on)

    def _check_workload(
        self, step: Step, workload: Workload, drive: Drive, planned: PlannedStep
    ) -> None:
        target = drive.io_target(workload.writes)
        _check_span(workload, drive)
        if workload.block_bytes % target.sector_bytes:
            problem = f"The drive's sectors are {target.sector_bytes} bytes"
            if step.place and "block_size" in step.place.point:
                raise Unsupported(f"{problem}.")
            raise BadInput(f"{problem}. Use a multiple of that.", "block_size")
        if not (region_bytes := workload.region_bytes(target.capacity_bytes)):
            raise BadInput("the span is under one block a thread. Raise `span`.", "span")
        planned.engine = self._bench.engine_name(workload, target)
        if workload.is_one_pass:
            planned.guessed_s = region_bytes / _GUESSED_BYTES_PER_S[workload.pattern]

    def _check_replay(self, replay: Replay, drive: Drive, planned: PlannedStep) -> None:
        if replay.file:
            raise BadInput(
                "a service opens no path. POST it to /replays, and give its `id`.", "file"
            )
        if replay.id is None:
            raise Unsupported("No trace was given to replay.")
        ios = load_replay(self._store.replays_folder, replay.id)
        planned.overwrites, planned.engine = writes(ios), "replay"
        ios, _ = fitted(ios, replay, drive.io_target(planned.overwrites))
        planned.planned_s = float(ios["time_ns"][-1]) / 1e9

    def _check_drive_step(self, action: OnTarget, drive: Drive, planned: PlannedStep) -> None:
        control = whole_drive(drive)
        drive.io_target(action.writes)
        if isinstance(action, Trim):
            control.check_trim()
        elif isinstance(action, Erase):
            control.check_erase(action.method)
            planned.cuts_power = is_frozen(drive) and not self._was_cycled
            if planned.cuts_power and not action.unfreeze:
                raise Refused(
                    "the drive is frozen, as most firmware leaves it, and cannot be erased until "
                    "it loses power. Add `unfreeze: true` for a guarded power cycle, or run `rig "
                    "power cycle` first.",
                    "unfreeze",
                )
        planned.cuts_power |= isinstance(action, PowerUp)
        if planned.cuts_power and self._power:
            self._power.check_ahead(PowerChange(cycle=1))

    def _destroyed(self, planned: list[PlannedStep]) -> list[str]:
        name = next((step.target for step in planned if step.overwrites), None)
        if not (name and self._drive):
            return []
        drive, config = self._drive.identity(), self._bench.config.targets[name]
        facts = [
            drive.model,
            drive.serial and f"serial {drive.serial}",
            config.device or config.file,
        ]
        is_all = self._overwritten_bytes > 0.99 * drive.capacity_bytes
        part = "All" if is_all else f"The first {rough_bytes(self._overwritten_bytes)} of the"
        where = ", ".join(map(str, filter(None, facts)))
        return [f"{part} {rough_bytes(drive.capacity_bytes)} of the target {name} ({where})"]


def _check_span(action: OverSpan, drive: Drive) -> None:
    if (action.span_bytes or 0) > (capacity_bytes := drive.identity().capacity_bytes):
        raise BadInput(
            f"the target holds only {format_bytes(capacity_bytes)}. Lower `span`.", "span"
        )


def _placed(error: RigError, sequence: Sequence, number: int) -> RigError:
    step, phase = sequence.all_steps[number], sequence.phase(number)
    first = {"setup": 0, "steps": len(sequence.setup), "teardown": sequence.teardown_from}[phase]
    written = step.place.field if step.place else f"{phase}[{number - first}]"
    field = ".".join(filter(None, [written, step.kind, error.field]))
    source = f"{step.place.source}: " if step.place and step.place.source else ""
    return type(error)(f"{source}{field} ({step.title}): {error}", field)

"""Whether a sequence can run on a bench. It changes nothing, and sends the drive nothing."""

from rig.errors import BadInput, Refused, RigError, Unsupported
from rig.kinds.step import PowerRules
from rig.models.actions import UnderSettings, Workload
from rig.models.condition import DriveCondition
from rig.models.power_loss import Dip
from rig.models.requests import Plan, PlannedStep
from rig.models.sequence import Sequence, Step
from rig.protocols import Drive, Engines, IoTarget
from rig.storage.store import Store
from rig.units import rough_bytes
from sequences.bench.drive_setup import idle_policy, wanted_cap
from sequences.bench.hardware import Hardware
from sequences.bench.power import check_marked
from sequences.steps import workload as workload_step

STEP_OVERHEAD_S = 0.35
_START_S = 0.5
_FASTEST, _SLOWEST = 0.15, 10  # how long a pass may take, against the guess
NO_TARGET = "This step has no powered drive. A plug-in's settings must derive from `OnTarget`."


def sequence_drive(bench: Hardware, sequence: Sequence) -> Drive | None:
    names = set()
    for number, step in enumerate(sequence.all_steps):
        try:
            names.add(bench.target_name(step.action))
        except BadInput as error:
            raise _error_at_step(error, sequence, number) from None
    if len(names - {None}) > 1:
        raise BadInput("A run measures one drive. Give every step the same `target`.", "steps")
    return next((bench.drives[name] for name in names if name), None)


class Planner:
    """Plans a sequence step by step, and is the `PlanState` that each step's kind is given."""

    step: Step
    planned: PlannedStep

    def __init__(
        self, bench: Hardware, store: Store, sequence: Sequence, power: PowerRules | None
    ) -> None:
        self._bench, self._store, self._sequence = bench, store, sequence
        self._drive = drive = sequence_drive(bench, sequence)
        self.identity = drive.identity() if drive else None
        self.control = drive.control if drive else None
        self.condition = DriveCondition(self.identity.capacity_bytes if self.identity else 0)
        self.engines: Engines = bench
        self.power, self.replays_folder = power, store.replays_folder
        self.was_cycled = self.is_off = self.was_written = False
        self.destroys: list[str] = []
        self.risks: list[str] = []
        self._checked_losses: set[tuple[bool, str | None]] = set()  # each asks the meter a lot
        self._targets: dict[bool, IoTarget] = {}  # asked once, as 10,000 steps may want them
        self._overwritten: tuple[int, str] | None = None  # how many bytes, of which target

    def target(self, writes: bool) -> IoTarget:
        if not (self._drive and self.step.action.needs_drive):
            raise Refused(NO_TARGET)
        if writes not in self._targets:
            self._targets[writes] = self._drive.io_target(writes)
        return self._targets[writes]

    def check_workload(self, workload: Workload) -> None:
        workload_step.plan(workload, self)

    def check_power_loss(self, dip: Dip | None, rail: str | None) -> None:
        check_marked(self._bench.config)
        if self.power and (kind := (dip is None, rail)) not in self._checked_losses:
            self.power.check_power_loss(dip, rail)
            self._checked_losses.add(kind)

    def plan(self, numbers: list[int] | None = None) -> Plan:
        sequence, steps, planned = self._sequence, self._sequence.all_steps, []
        if self._drive is None and sequence.calibrate_sync:
            raise BadInput("`calibrate_sync` reads a drive. Name a `target`.", "calibrate_sync")
        for number in range(len(steps)) if numbers is None else numbers:
            try:
                planned.append(self._plan_step(number, steps[number]))
            except (BadInput, Refused) as error:
                raise _error_at_step(error, sequence, number) from None
        taken = [step for step in planned if not (step.reused or step.unsupported)]
        lack = next((step for step in planned if step.unsupported), None)
        if lack and taken and all(steps[it.number].resumes == "prepares" for it in taken):
            raise Refused(f"Only conditioning would run. {lack.name}: {lack.unsupported}")
        overhead_s = _START_S + STEP_OVERHEAD_S * len(taken)
        planned_s = overhead_s + sum(step.planned_s for step in taken)
        ranges_s = [step.range_s or (step.planned_s, step.planned_s) for step in taken]
        shortest_s, longest_s = (overhead_s + sum(it[end] for it in ranges_s) for end in (0, 1))
        return Plan(
            range_s=(shortest_s, longest_s) if any(step.range_s for step in taken) else None,
            name=sequence.name,
            simulated=self._bench.is_simulated,
            steps=planned,
            planned_s=planned_s,
            guessed_s=sum(step.guessed_s for step in taken),
            disk_bytes=self._bench.check_space(planned_s, sequence.keep, self._store.folder),
            destroys=[*self._destroyed(), *dict.fromkeys(self.destroys)],
            risks=list(dict.fromkeys(self.risks)),
        )

    def _plan_step(self, number: int, step: Step) -> PlannedStep:
        action, self.step = step.action, step
        self.planned = planned = PlannedStep(
            name=step.title,
            number=number,
            phase=self._sequence.phase(number),
            planned_s=action.planned_s,
            target=self._bench.target_name(action),
            overwrites=action.writes,
        )
        if self.is_off and not action.is_passive:
            raise Refused("the outputs are off by then. Add `supply: {on: true}` before it.")
        try:
            if isinstance(action, UnderSettings):
                wanted_cap(self.identity, action)
                idle_policy(self.control, action.condition)
            step.kind.plan(action, self)
        except Unsupported as lack:
            planned.unsupported = str(lack)
        if planned.reused or planned.unsupported:
            return planned.model_copy(
                update={"planned_s": 0, "guessed_s": 0, "overwrites": False, "range_s": None}
            )
        if guessed_s := planned.guessed_s:
            shortest_s, longest_s = planned.range_s or (planned.planned_s, planned.planned_s)
            planned.range_s = shortest_s + _FASTEST * guessed_s, longest_s + _SLOWEST * guessed_s
        planned.planned_s += planned.guessed_s
        self.was_cycled |= planned.cuts_power
        if planned.overwrites and action.writes:
            reach_bytes = action.used_bytes(self.target(writes=True).capacity_bytes)
            assert planned.target
            self._overwritten = max(self._overwritten or (0, ""), (reach_bytes, planned.target))
        if planned.overwrites:
            self.was_written = True
            self.condition = step.kind.leaves(action, self.condition, [])
        return planned

    def _destroyed(self) -> list[str]:
        if not (self._overwritten and (drive := self.identity)):
            return []
        overwritten_bytes, name = self._overwritten
        config = self._bench.config.targets[name]
        facts = [
            drive.model,
            drive.serial and f"serial {drive.serial}",
            config.device or config.file,
        ]
        is_all = overwritten_bytes > 0.99 * drive.capacity_bytes
        part = "All" if is_all else f"The first {rough_bytes(overwritten_bytes)} of the"
        where = ", ".join(map(str, filter(None, facts)))
        return [f"{part} {rough_bytes(drive.capacity_bytes)} of the target {name} ({where})"]


def check_usable(sequence: Sequence) -> None:
    for number, step in enumerate(sequence.all_steps):
        if step.kind.unusable:
            raise _error_at_step(Refused(step.kind.unusable), sequence, number)


def _error_at_step(error: RigError, sequence: Sequence, number: int) -> RigError:
    step, phase = sequence.all_steps[number], sequence.phase(number)
    first = {"setup": 0, "steps": len(sequence.setup), "teardown": sequence.teardown_from}[phase]
    written = step.place.field if step.place else f"{phase}[{number - first}]"
    field = ".".join(filter(None, [written, step.key, error.field]))
    source = f"{step.place.source}: " if step.place and step.place.source else ""
    return type(error)(f"{source}{field} ({step.title}): {error.cause}", field, error.remedy)

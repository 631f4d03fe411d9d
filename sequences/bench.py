"""A live bench, and whether a sequence can run on it."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rig.capture import RESERVE_BYTES, Instrument
from rig.errors import BadInput, Refused, RigError
from rig.models.bench import BenchConfig
from rig.models.documents import nearest_hint
from rig.models.fields import Keep
from rig.models.requests import Plan, PlannedStep
from rig.models.run import LOGIC_SOURCE, METER_SOURCE
from rig.models.sequence import Idle, Sequence, Step, Workload
from rig.protocols import Drive, Engine, IoTarget
from rig.units import format_bytes

_FULL_RATE_HZ = 250_000
_SEALED_BYTES_PER_SAMPLE = 5
_JOURNAL_BYTES_PER_SAMPLE = 12
_KEPT_BYTES_PER_S = {"1ms": 100_000, "125ms": 1000}


@dataclass
class Bench:
    config: BenchConfig
    instrument: Instrument
    logic: Instrument | None
    drives: dict[str, Drive]
    engines: dict[str, Engine]  # in the order that `engine: auto` tries them
    fio_version: str | None
    cautions: Callable[[], list[str]]  # about the way to the meter

    @property
    def instruments(self) -> dict[str, Instrument]:
        """By source, the meter first."""
        return {METER_SOURCE: self.instrument} | ({LOGIC_SOURCE: self.logic} if self.logic else {})

    @property
    def is_simulated(self) -> bool:
        """As far as the file tells. An instrument's identity may tell more."""
        targets = self.config.targets.values()
        return self.config.simulator is not None or any(target.sim_host for target in targets)

    def target_name(self, action: Workload | Idle) -> str | None:
        """None only for an idle step that sets nothing."""
        if action.target and action.target not in self.drives:
            hint = nearest_hint(action.target, self.drives)
            raise BadInput(f"the bench has no target {action.target!r}. {hint}", "target")
        if action.target or len(self.drives) == 1:
            return action.target or next(iter(self.drives))
        if isinstance(action, Idle) and action.condition is None:
            return None
        if self.drives:
            raise BadInput(f"name a target: one of {', '.join(self.drives)}.", "target")
        raise BadInput("the bench has no target. Add one under `targets` in its file.", "target")

    def engine_name(self, workload: Workload, target: IoTarget) -> str:
        *preferred, last = self.engines if workload.engine == "auto" else [workload.engine]
        for name in preferred:
            try:
                self.engines[name].check(workload, target)
                return name
            except Refused:
                if workload.io_engine not in (None, "psync"):
                    raise
        self.engines[last].check(workload, target)
        return last

    def plan(self, sequence: Sequence, data_folder: Path) -> Plan:
        """Checks every step against the bench, and touches nothing."""
        steps = []
        for number, step in enumerate(sequence.steps):
            try:
                steps.append(self._plan_step(step))
            except (BadInput, Refused) as error:
                raise _placed(error, number, step) from None
        if len({step.target for step in steps} - {None}) > 1:
            raise BadInput("A run measures one drive. Give every step the same `target`.", "steps")
        return Plan(
            name=sequence.name,
            simulated=self.is_simulated,
            steps=steps,
            planned_s=sequence.planned_s,
            disk_bytes=self.check_space(
                sequence.planned_s + len(steps), sequence.keep, data_folder
            ),
        )

    def check_space(self, duration_s: float, keep: Keep, data_folder: Path) -> int:
        """Returns about how much the capture will take."""
        meter, logic = self.config.meter, self.config.logic
        assert meter
        rate_hz = meter.rate_hz or _FULL_RATE_HZ / (meter.averaging or 1)
        full_bytes_per_s = rate_hz * _SEALED_BYTES_PER_SAMPLE
        disk_bytes = duration_s * min(
            _KEPT_BYTES_PER_S.get(keep, full_bytes_per_s), full_bytes_per_s
        )
        journal_bytes = min(duration_s, 60) * rate_hz * _JOURNAL_BYTES_PER_SAMPLE
        journal_bytes += min(duration_s, 60) * logic.rate_hz * len(logic.lines) if logic else 0
        needed_bytes = disk_bytes + journal_bytes + RESERVE_BYTES
        if needed_bytes > (free_bytes := shutil.disk_usage(data_folder).free):
            raise Refused(
                f"This needs about {needed_bytes / 1e9:.1f} GB in {data_folder}, which has "
                f"{free_bytes / 1e9:.1f} GB free. Free some space, or use `keep: 125ms`.",
                "keep",
            )
        return round(disk_bytes)

    def _plan_step(self, step: Step) -> PlannedStep:
        action, engine = step.action, None
        name = self.target_name(action)
        if isinstance(action, Workload):
            assert name
            target = self.drives[name].io_target(action.writes)
            if (action.span_bytes or 0) > target.capacity_bytes:
                size = format_bytes(target.capacity_bytes)
                raise BadInput(f"the target holds only {size}. Lower `span`.", "span")
            if action.block_bytes % target.sector_bytes:
                raise BadInput(
                    f"the drive's sectors are {target.sector_bytes} bytes. Use a multiple of that.",
                    "block_size",
                )
            if not action.region_bytes(target.capacity_bytes):
                raise BadInput("the span is under one block a thread. Raise `span`.", "span")
            engine = self.engine_name(action, target)
        elif name and action.condition:
            self.drives[name].policy_for(action.condition)
        return PlannedStep(
            name=step.title,
            planned_s=step.planned_s,
            target=name,
            engine=engine,
            overwrites=isinstance(action, Workload) and action.writes,
        )


def _placed(error: RigError, number: int, step: Step) -> RigError:
    kind = "workload" if step.workload else "idle"
    field = ".".join(filter(None, [f"steps[{number}]", kind, error.field]))
    return type(error)(f"{field} ({step.title}): {error}", field)

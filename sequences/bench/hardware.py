"""A live bench: its instruments, drives and engines."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rig.capture.recorder import RESERVE_BYTES, Instrument
from rig.errors import BadInput, Refused
from rig.meters.kind import kind_of
from rig.models.actions import Action, OnTarget, Workload
from rig.models.bench import BenchConfig
from rig.models.documents import nearest_hint
from rig.models.fields import Keep
from rig.models.run import LOGIC_SOURCE, METER_SOURCE, HostSystem
from rig.protocols import (
    ActEngine,
    CommandRunner,
    Drive,
    Engine,
    IntegrityEngine,
    IoTarget,
    JobEngine,
    Prober,
    Replayer,
)

_SEALED_BYTES_PER_SAMPLE = 5
_JOURNAL_BYTES_PER_SAMPLE = 12
_KEPT_BYTES_PER_S = {"1ms": 100_000, "125ms": 1000}


@dataclass
class Hardware:
    config: BenchConfig
    instrument: Instrument
    logic: Instrument | None
    drives: dict[str, Drive]
    engines: dict[str, Engine]  # in the order that `engine: auto` tries them
    job_engine: JobEngine
    act_engines: dict[str, ActEngine]  # in the order that `program: auto` tries them
    replayer: Replayer
    prober: Prober
    integrity: IntegrityEngine
    command_engine: CommandRunner
    host_system: Callable[[], HostSystem]  # of the drives' computer
    cautions: Callable[[], list[str]]  # warnings about the connection to the meter
    voltage_records: list[Path]  # where a run notes the voltages that it has changed

    @property
    def simulated_profile(self) -> str | None:
        return self.config.simulator.profile if self.config.simulator else None

    def write_back(self) -> bool:
        """Returns whether cached writes may have reached the drive."""
        if not self.drives:  # with no target, any filesystem may be on the drive
            os.sync()
            return True
        return any([drive.write_back() for drive in self.drives.values()])  # noqa: C419

    @property
    def instruments(self) -> dict[str, Instrument]:
        """Returns the instruments by source name, with the meter first."""
        return {METER_SOURCE: self.instrument} | ({LOGIC_SOURCE: self.logic} if self.logic else {})

    @property
    def is_simulated(self) -> bool:
        """Says whether the bench file names a simulator. A meter may also report being one."""
        targets = self.config.targets.values()
        return self.config.simulator is not None or any(target.sim_host for target in targets)

    def target_name(self, action: Action) -> str | None:
        """Returns the name of the step's target, or None if the step needs no drive."""
        if not isinstance(action, OnTarget):
            return None
        if action.target and action.target not in self.drives:
            hint = nearest_hint(action.target, self.drives)
            raise BadInput(f"the bench has no target {action.target!r}. {hint}", "target")
        if action.target or len(self.drives) == 1:
            return action.target or next(iter(self.drives))
        if not action.needs_drive:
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

    def check_space(self, duration_s: float, keep: Keep, data_folder: Path) -> int:
        """Returns the capture's estimated size in bytes. Raises if the disk lacks the room."""
        rate_hz, logic = kind_of(self.config).expected_rate_hz, self.config.logic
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

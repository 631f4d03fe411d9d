"""The `declared_load` step: the load for which an NVMe power state declares its active power."""

import time
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from pydantic import Field

from rig.analysis.claims import DECLARED_LOAD
from rig.errors import Unsupported
from rig.figures.figure import Measurement
from rig.kinds.step import PlanState, StepContext, StepKind
from rig.language.naming import CAP_KEYS
from rig.models.actions import UnderSettings, Workload
from rig.models.drive import DriveIdentity
from rig.models.fields import ONE_PASS, Flag
from rig.models.run import Segment
from rig.models.test_id import Role, TestId
from rig.protocols import IoTarget
from sequences.bench.drive_setup import nvme_features, wanted_cap
from sequences.steps.workload import GUESSED_BYTES_PER_S

_BURST, _HEAVY_WRITES = 1, 2
_BURST_WRITES, _BURST_BYTES, _HEAVY_BYTES = 32, 1024**2, 128 * 1024


class _Lengths(NamedTuple):
    rest_s: float  # before the burst
    after_s: float
    heavy_writes: int
    mean_s: float  # the claim is about the highest mean of this length


_AS_SPECIFIED, _SHORTENED = _Lengths(300, 30, 80_000, 10), _Lengths(1.5, 1, 1600, 1)


class DeclaredLoad(UnderSettings):
    """Runs the load that the power state names for its active power."""

    role: ClassVar[Role] = "support"

    shortened: Flag = Field(False, description="Cuts it to a few seconds, for a rehearsal.")

    @property
    def lengths(self) -> _Lengths:
        return _SHORTENED if self.shortened else _AS_SPECIFIED

    @property
    def writes(self) -> bool:
        return True

    @property
    def is_one_job(self) -> bool:
        return True

    @property
    def measures(self) -> set[Measurement]:
        return {"power"}

    @property
    def test_id(self) -> TestId:
        settings = ["shortened"] if self.shortened else []
        return TestId(kind=DECLARED_LOAD, settings=settings, title="declared load")


def _named_load(load: DeclaredLoad, drive: DriveIdentity | None) -> int:
    cap = wanted_cap(drive, load)
    state = nvme_features(drive).power_states[(cap and cap.state) or 0]
    if not state.active_w or state.active_workload not in (_BURST, _HEAVY_WRITES):
        raise Unsupported("The power state names no load for an active power.")
    assert state.active_workload
    return state.active_workload


def _heavy_passes(load: DeclaredLoad, target: IoTarget) -> list[Workload]:
    """A drive that is smaller than the load takes it in several passes."""
    fields = {"pattern": "sequential", "block_size": _HEAVY_BYTES, "read": "0%", "queue_depth": 32}
    whole, most = load.lengths.heavy_writes, target.capacity_bytes // _HEAVY_BYTES
    spans = (min(most, whole - done) * _HEAVY_BYTES for done in range(0, whole, most))
    return [Workload.model_validate(fields | {"duration": ONE_PASS, "span": it}) for it in spans]


def plan(load: DeclaredLoad, state: PlanState) -> None:
    lengths = load.lengths
    if _named_load(load, state.identity) == _BURST:
        state.target(writes=True)
        state.planned.planned_s = lengths.rest_s + lengths.after_s
    else:
        state.check_workload(_heavy_passes(load, state.target(writes=True))[0])
        writing_s = lengths.heavy_writes * _HEAVY_BYTES / GUESSED_BYTES_PER_S["sequential"]
        state.planned.guessed_s = max(writing_s, lengths.mean_s)


def run(load: DeclaredLoad, context: StepContext) -> Iterator[Segment]:
    lengths, engines = load.lengths, context.engines
    with context.claimed() as target:
        if _named_load(load, context.identity) == _BURST:
            with context.measuring() as window:
                context.wait(lengths.rest_s)
                engines.prober.timed_ios(
                    target, _BURST_WRITES, 0, _BURST_BYTES, context.checkpoint, writes=True
                )
                context.wait(lengths.after_s)
        else:
            with context.measuring() as window:
                end_s = time.monotonic() + 1.1 * lengths.mean_s
                for workload in _heavy_passes(load, target):
                    engine = engines.engines[engines.engine_name(workload, target)]
                    findings = engine.run(workload, target, context.checkpoint).findings
                context.wait(max(end_s - time.monotonic(), 0.1))
            window.segment.add_findings(it for it in findings if it.code == "host_cpu")
    if load.shortened:
        window.segment.add_finding(
            "load_shortened", "The load was shortened, and is judged over 1 s in place of 10 s."
        )
    yield window.segment


KIND = StepKind(DeclaredLoad, run, plan=plan, title_keys=CAP_KEYS)

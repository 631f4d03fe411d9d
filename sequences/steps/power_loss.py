"""The `power_loss` step: one sudden cut or dip under writes, and a check of the data."""

import contextlib
import random
import secrets
import time
from collections.abc import Iterator
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from rig.errors import BadInput, DriveError, NotBack, RigError
from rig.figures.figure import Measurement
from rig.kinds.step import PlanState, StepContext, StepKind, as_part
from rig.models.actions import OnTarget
from rig.models.drive import DriveIdentity
from rig.models.fields import BlockBytes, Bytes, Count, Percent, Seconds
from rig.models.power import MAX_WAIT_S
from rig.models.power_loss import Aftermath, Dip, PowerLoss
from rig.models.rails import RailName
from rig.models.run import Segment, Sync
from rig.models.test_id import TestId
from rig.protocols import TaggedWrites, WriteRecord
from rig.units import format_quantity
from sequences.bench.drive_setup import whole_drive
from sequences.steps.power_up import measured_start

_LEAD_S = 0.1  # of writing, in the segment before the power goes
_HOLD_UP_S, _SILENCE_S = 0.4, 0.05  # no capacitor answers for the first, so the last is silent
_DIP_PATIENCE_S = 2  # for a write that a dip has held up
_UNCANCELLED_S, _START_S, _CHECKED_BYTES_PER_S = 10, 1.5, 50e6
_BY_COMMANDS = Sync(method="the supply's commands", uncertainty_s=0)


class PowerLossTest(OnTarget):
    """Takes the power away while the drive writes, and then reads everything back."""

    dip_percent: Percent | None = Field(
        None,
        alias="dip",
        gt=0,
        le=100,
        description="Lowers the rails by this share, in place of a cut.",
    )
    dip_s: Seconds | None = Field(
        None, alias="dip_length", ge=1e-6, le=10, description="How long the dip lasts."
    )
    rail: RailName | None = Field(None, description="The only rail to dip.")
    off_s: Seconds = Field(
        5, alias="off", ge=0.5, le=MAX_WAIT_S, description="How long a cut lasts at least."
    )
    writing_s: Seconds = Field(
        5,
        alias="writing",
        ge=0.3,
        le=600,
        description="The longest time for which it writes first.",
    )
    seed: Count = Field(1, ge=0, le=2**32, description="Picks that time, and the blocks.")
    span_bytes: Bytes = Field(
        128 * 1024**2,
        alias="span",
        ge=1024**2,
        le=1024**3,
        description="How much of the drive is checked.",
    )
    block_bytes: BlockBytes = Field(
        4096, alias="block_size", le=1024**2, description="The size of each write."
    )
    queue_depth: Count = Field(4, ge=1, le=64, description="How many writes are under way.")
    flush_every: Count = Field(200, ge=1, le=10**9, description="The writes between two flushes.")
    return_s: Seconds = Field(
        120, alias="return_limit", ge=1, le=3600, description="The longest wait for the drive."
    )

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if (self.dip_percent is None) != (self.dip_s is None) or (self.rail and not self.dip_s):
            raise ValueError("a dip has both `dip` and `dip_length`, and a cut has no `rail`.")
        if self.span_bytes < self.block_bytes * self.queue_depth:
            raise ValueError("the span must hold a block for each write under way. Raise `span`.")
        return self

    @property
    def dip(self) -> Dip | None:
        if not (self.dip_percent and self.dip_s):
            return None
        return Dip(depth_percent=self.dip_percent, length_s=self.dip_s)

    @property
    def writes(self) -> bool:
        return True

    def used_bytes(self, capacity_bytes: int) -> int:
        return self.span_bytes // self.block_bytes * self.block_bytes

    @property
    def is_one_job(self) -> bool:
        return True

    @property
    def planned_s(self) -> float:
        checking_s = 2 * self.span_bytes / _CHECKED_BYTES_PER_S
        return (_LEAD_S + self.writing_s) / 2 + (self.dip_s or self.off_s) + checking_s + _START_S

    @property
    def measures(self) -> set[Measurement]:
        return {"power"} if self.dip else {"power", "power_up"}

    @property
    def test_id(self) -> TestId:
        if self.dip is None:
            return TestId(kind="power-loss", title="power cut")
        size = f"{self.dip_percent:g}% for {format_quantity(self.dip.length_s, 's')}"
        title = f"{self.rail} dip of {size}" if self.rail else f"dip of {size}"
        settings = [f"dip{self.dip_percent:g}", f"{self.dip_s:g}s", *filter(None, [self.rail])]
        return TestId(kind="power-loss", settings=settings, title=title)


class _Upset(NamedTuple):
    record: WriteRecord
    window_ns: tuple[int, int]


def plan(test: PowerLossTest, state: PlanState) -> None:
    whole_drive(state.control)
    state.check_power_loss(test.dip, test.rail)
    target = state.target(writes=True)
    if test.block_bytes % target.sector_bytes:
        raise BadInput(
            f"the drive's sectors are {target.sector_bytes} bytes. Use a multiple.", "block_size"
        )
    if test.span_bytes > target.capacity_bytes:
        raise BadInput("the drive is smaller than that. Lower it.", "span")
    state.planned.cuts_power = True
    state.destroys.append(
        "Possibly the drive's other data, or the drive itself, as it loses power while it writes"
    )
    state.risks.append("The drive's host may hang or crash when the drive vanishes")
    if test.dip:
        state.risks.append("A dip may take a rail below the bench file's `min`")


def run(test: PowerLossTest, context: StepContext) -> Iterator[Segment]:
    drive = context.identity
    assert drive
    dice = random.Random(f"{test.seed} {context.planned.number}")
    after_s = dice.uniform(2 * _LEAD_S, test.writing_s)
    writes = TaggedWrites(
        key=secrets.randbits(63),
        seed=dice.getrandbits(32),
        span_bytes=test.used_bytes(drive.capacity_bytes),
        block_bytes=test.block_bytes,
        queue_depth=test.queue_depth,
        flush_every=test.flush_every,
        volatile_cache=drive.volatile_cache is not False,
        patience_s=_DIP_PATIENCE_S if test.dip else 0,
    )
    cycles = _power_cycles(context) if test.dip else None
    record, window_ns = _upset(test, writes, after_s, context)
    aftermath, start_ns = _bring_back(test, record, window_ns[0], context)
    segment = context.measure(window_ns, _BY_COMMANDS)
    segment.role = "support"
    if aftermath == "rode through" and _power_cycles(context) != cycles:
        aftermath = "reset"
    segment.power_loss = loss = PowerLoss(
        dip=test.dip,
        after_s=after_s,
        acknowledged=record.acknowledged,
        flushes=record.flushes,
        in_flight=record.in_flight,
        may_tear=test.block_bytes > _atomic_bytes(drive),
        aftermath=aftermath,
        read_back=None,
    )
    _check_that_power_fell(test, record, segment)
    if aftermath == "dead":
        yield segment
        raise DriveError(
            f"The drive did not come back within {test.return_s:g} s of {context.step.title!r}. "
            "The outputs are on, and it is left as it is."
        )
    try:
        with context.claimed() as target:
            integrity = context.engines.integrity
            loss.read_back = integrity.read_back(writes, record, target, context.checkpoint)
    except RigError:
        yield segment
        raise
    if aftermath == "rode through" and loss.count("lost_from_cache"):
        loss.aftermath = "reset"
    yield segment
    if start_ns and not test.dip and not any(it.code == "still_powered" for it in segment.findings):
        yield as_part(measured_start(context, *start_ns), "power-up")


def _upset(
    test: PowerLossTest, writes: TaggedWrites, after_s: float, context: StepContext
) -> _Upset:
    """From the loss until the writer has stopped, a cancel waits."""
    supply, integrity = context.supply, context.engines.integrity
    with (
        supply.exposed(test.dip, test.rail) as target,
        integrity.writing(writes, target, context.checkpoint) as writing,
    ):
        context.wait(after_s)
        context.meter.expect_edge(0)
        start_ns = time.monotonic_ns() - round(_LEAD_S * 1e9)
        if test.dip:
            # If Linux hides a reset, a later flush succeeds though the cache is gone.
            writing.distrust_flushes()
            supply.dip()
        else:
            supply.cut()
        time.sleep(_HOLD_UP_S)
        end_ns, record = time.monotonic_ns(), writing.stop()
        if record.was_upset or not test.dip:
            supply.drop_drive()
    return _Upset(record, (start_ns, end_ns))


def _bring_back(
    test: PowerLossTest, record: WriteRecord, lost_ns: int, context: StepContext
) -> tuple[Aftermath, tuple[int, int] | None]:
    """Also returns when power-up was asked for, and when the drive was back, if it was off."""
    if test.dip:
        if _returned_ns(test, context):
            return "reset" if record.was_upset else "rode through", None
        context.log("The drive has hung, so its power is cycled.")
        context.supply.cut()
        lost_ns = time.monotonic_ns()
    time.sleep(max(test.off_s + _LEAD_S - (time.monotonic_ns() - lost_ns) / 1e9, 0))
    asked_ns = context.supply.end_cut()
    if (back_ns := _returned_ns(test, context)) is None:
        return "dead", None
    return "hung" if test.dip else "reset", (asked_ns, back_ns)


def _returned_ns(test: PowerLossTest, context: StepContext) -> int | None:
    end_s = time.monotonic() + test.return_s
    while (left_s := end_s - time.monotonic()) > 0:
        with contextlib.suppress(NotBack):
            return context.supply.await_drive(min(left_s, _UNCANCELLED_S))
        context.set_phase("waiting for the drive")
        context.checkpoint()
    return None


def _power_cycles(context: StepContext) -> int | None:
    with contextlib.suppress(RigError):
        smart = whole_drive(context.control).smart()
        return smart.power_cycles if smart else None
    return None


def _atomic_bytes(drive: DriveIdentity) -> int:
    return (drive.sector_bytes or 512) * (drive.nvme.atomic_sectors if drive.nvme else 1)


def _check_that_power_fell(test: PowerLossTest, record: WriteRecord, segment: Segment) -> None:
    """A drive that never lost its power would pass every check."""
    if test.dip is None:
        if record.quiet_s < _SILENCE_S:
            segment.add_finding(
                "still_powered",
                "The drive went on answering with the outputs off. Check what else feeds it.",
            )
        return
    rails = (
        it for name, it in segment.power.rails.items() if it.used and test.rail in (None, name)
    )
    fallen = max(
        (1 - it.min_v / it.max_v for it in rails if it.max_v and it.min_v is not None), default=0
    )
    if fallen < test.dip.depth_percent / 200:
        segment.add_finding(
            "shallow_dip",
            f"The trace shows a dip of only {fallen:.0%}. The drive's capacitors may hold the rail "
            "up, or the meter's `averaging` may hide it.",
        )


KIND = StepKind(
    PowerLossTest,
    run,
    plan=plan,
    title_keys={"dip", "dip_length", "rail"},
    resumes=lambda _: "independent",
    representatives=lambda segments: [it for it in segments if it.power_up],
    reads_smart=True,
)

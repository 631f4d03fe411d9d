"""The `erase` step."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from typing import ClassVar

from pydantic import Field

from rig.errors import InstrumentError, Refused, RigError
from rig.figures.figure import Measurement
from rig.kinds.step import PlanState, StepContext, StepKind
from rig.models.actions import OnTarget
from rig.models.drive import DriveIdentity, EraseMethod
from rig.models.fields import Flag
from rig.models.power import PowerChange
from rig.models.run import Segment
from rig.models.test_id import Role, TestId
from sequences.bench.drive_setup import whole_drive
from sequences.steps.power_up import cycle
from sequences.steps.trim import BY_TOOL

_UNFREEZE_OFF_S, _LONG_ERASE_S = 3, 600


class Erase(OnTarget):
    """The drive's own secure erase."""

    role: ClassVar[Role] = "preparation"

    method: EraseMethod = Field(
        "data", description="`crypto` is only for NVMe, and `enhanced` only for SATA."
    )
    unfreeze: Flag = Field(
        False, description="Allows a power cycle, which a frozen SATA drive needs first."
    )

    @property
    def is_one_job(self) -> bool:
        return True

    @property
    def writes(self) -> bool:
        return True

    @property
    def measures(self) -> set[Measurement]:
        return {"power"}

    @property
    def test_id(self) -> TestId:
        title = "secure erase" if self.method == "data" else f"{self.method} erase"
        return TestId(kind="erase", settings=[self.method], title=title)


def plan(erase: Erase, state: PlanState) -> None:
    control = whole_drive(state.control)
    state.target(writes=True)
    control.check_erase(erase.method)
    sata = state.identity.sata if state.identity else None
    state.planned.range_s = 0, (sata and sata.erase_s) or _LONG_ERASE_S
    state.planned.cuts_power = _is_frozen(state.identity) and not state.was_cycled
    if state.planned.cuts_power and not erase.unfreeze:
        raise Refused(
            "the drive is frozen, as most firmware leaves it, and cannot be erased until "
            "it loses power. Add `unfreeze: true` for a guarded power cycle, or run `rig "
            "power cycle` first.",
            "unfreeze",
        )
    if state.planned.cuts_power and state.power:
        state.power.check_ahead(PowerChange(cycle=1))


def run(erase: Erase, context: StepContext) -> Iterator[Segment]:
    control, prober = whole_drive(context.control), context.engines.prober
    control.survey()  # a suspend or a restart freezes it again
    if _is_frozen(context.identity) and erase.unfreeze:
        cycle(context, _UNFREEZE_OFF_S, "to unfreeze it")
    if _is_frozen(context.identity):
        raise Refused(
            "The drive is frozen, so it was not erased. This host may freeze it whenever it "
            "appears: make its port hot-pluggable in the firmware, or suspend and wake the host."
        )
    control.check_erase(erase.method)

    def tick() -> None:
        with contextlib.suppress(RigError):
            context.checkpoint()

    with context.claimed() as target:
        # Tools and drives have both called an erase done that was not.
        seed = secrets.randbits(64)
        if not prober.marks(target, seed, True, context.checkpoint):
            raise InstrumentError("The drive does not read back what was written. Check it.")
        context.checkpoint()
        context.meter.expect_edge(0)
        start_ns = time.monotonic_ns()
        control.erase(target, erase.method, context.log, tick)
        window_ns = start_ns, time.monotonic_ns()
        if left := prober.marks(target, seed, False, tick):
            raise InstrumentError(
                f"The erase was reported done, but {left} test blocks survived it. Try another "
                "`method`, and do not treat the drive as erased."
            )
    context.log("The erase is done, and its test blocks are gone.")
    yield context.measure(window_ns, BY_TOOL)


def _is_frozen(identity: DriveIdentity | None) -> bool:
    return bool(identity and identity.sata and identity.sata.frozen)


KIND = StepKind(
    Erase,
    run,
    plan=plan,
    title_keys={"method"},
    leaves=lambda _, condition, segments: condition.wiped(),
    resumes=lambda _: "wipes",
)

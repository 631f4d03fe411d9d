"""The `power_up` step."""

from pydantic import Field

from rig.analysis.edges import voltage_rise
from rig.analysis.inrush import rail_inrushes
from rig.errors import InstrumentError
from rig.figures.figure import Measurement
from rig.kinds.step import PlanState, StepContext, StepKind
from rig.models.actions import OnTarget
from rig.models.drive import PowerUpFigures
from rig.models.fields import Seconds
from rig.models.power import MAX_WAIT_S, PowerChange
from rig.models.run import Segment, Sync
from rig.models.test_id import TestId
from sequences.bench.drive_setup import whole_drive

_DISCHARGED_SHARE = 0.2


class PowerUp(OnTarget):
    """Cycles the power, and measures until the drive is back."""

    off_s: Seconds = Field(
        5, alias="off", ge=0.1, le=MAX_WAIT_S, description="How long the power stays off."
    )

    @property
    def is_one_job(self) -> bool:
        return True

    @property
    def planned_s(self) -> float:
        return self.off_s

    @property
    def measures(self) -> set[Measurement]:
        return {"power", "power_up"}

    @property
    def test_id(self) -> TestId:
        return TestId(kind="power-up", title="power-up")


def cycle(context: StepContext, off_s: float, why: str) -> tuple[int, int]:
    """Returns when power-up was asked for, and when the drive was back. No cancel stops it."""
    assert context.identity
    announcement = f"Cycling the power of {context.identity.serial} {why}."
    return context.supply.change(PowerChange(cycle=off_s), announcement)


def plan(_: PowerUp, state: PlanState) -> None:
    whole_drive(state.control)
    state.target(writes=False)
    state.planned.cuts_power = True
    if state.power:
        state.power.check_ahead(PowerChange(cycle=1))


def _measure(power_up: PowerUp, context: StepContext) -> Segment:
    context.meter.expect_edge(power_up.off_s)
    return measured_start(context, *cycle(context, power_up.off_s, "to measure its start"))


def measured_start(context: StepContext, asked_ns: int, ready_ns: int) -> Segment:
    """Measures from the voltage's rise, after power-up was asked for, until the drive was back."""
    trace = context.meter.trace_until(ready_ns)
    (asked_s, doubt_s), (ready_s, _) = map(context.meter.clock(trace).locate, (asked_ns, ready_ns))
    stop = trace.index_at(ready_s)
    found = voltage_rise(trace, trace.index_at(asked_s - doubt_s - trace.manifest.period_s), stop)
    if found is None:
        context.meter.check()
        raise InstrumentError(
            "The trace shows no rise in voltage at power-up. Check that nothing else feeds the "
            "drive, and lengthen `off`."
        )
    sync = Sync(method="from the voltage's rise, through the clock map", uncertainty_s=doubt_s)
    segment = context.measure_samples(trace, (found[0], stop), sync)
    if segment.power.overloaded:
        return segment  # with its warning, as an inrush that was cut off is no figure
    rails = {name: rail for name, rail in segment.power.rails.items() if rail.used}
    # It became ready at some time between the last look that missed it and the one that did not.
    looking_s = (ready_ns - max(context.supply.absent_ns, asked_ns)) / 1e9
    segment.power_up = PowerUpFigures(
        inrush_w=segment.power.peak_w["sample"],
        inrush_a={name: rail.max_a for name, rail in rails.items()},
        ready_s=segment.end_s - segment.start_s,
        ready_uncertainty_s=doubt_s + looking_s,
        energy_j=segment.power.energy_j,
        rails=rail_inrushes(trace, segment.power, (found[0], stop)),
    )
    for name, off_v in found[1].items():
        if off_v > _DISCHARGED_SHARE * (rails[name].mean_v or 0):
            segment.add_finding(
                "not_discharged",
                f"The {name} rail fell only to {off_v:.2f} V, so the inrush reads low. Lengthen "
                "`off`, and check that nothing else feeds it.",
            )
    return segment


KIND = StepKind(
    PowerUp,
    lambda power_up, context: [_measure(power_up, context)],
    plan=plan,
    title_keys=(),
    resumes=lambda _: "independent",
)

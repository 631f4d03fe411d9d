"""Steps that act on the drive as a whole: TRIM, secure erase and power-up."""

import contextlib
import secrets
import time

from rig.analysis.edges import voltage_rise
from rig.errors import InstrumentError, Refused, RigError
from rig.models.actions import Erase, PowerUp
from rig.models.drive import PowerUpFigures
from rig.models.power import PowerChange
from rig.models.run import Segment, Sync
from rig.models.sequence import Step
from rig.protocols import RESCAN_EVERY_S, Drive, DriveControl
from sequences.bench.power import PowerControl
from sequences.runner.execution import Execution
from sequences.runner.measuring import measure, step_segment

_BY_TOOL = Sync(method="the tool's start and exit", uncertainty_s=0.05)
_UNFREEZE_OFF_S = 3
_DISCHARGED_SHARE = 0.2


def whole_drive(drive: Drive) -> DriveControl:
    if drive.control is None:
        raise Refused("This needs the whole drive. Name it as a `device` in the bench file.")
    return drive.control


def is_frozen(drive: Drive) -> bool:
    return bool((sata := drive.identity().sata) and sata.frozen)


def run_trim(execution: Execution, step: Step, drive: Drive) -> Segment:
    with drive.claimed(writes=True) as target:
        execution.log(f"Trimming all of {drive.identity().serial}.")
        execution.expect_edge(0)
        start_ns = time.monotonic_ns()
        whole_drive(drive).trim(target, execution.checkpoint)
        window_ns = start_ns, time.monotonic_ns()
    return measure(execution, step, window_ns, _BY_TOOL)


def run_erase(
    execution: Execution, step: Step, erase: Erase, drive: Drive, power: PowerControl
) -> Segment:
    control, prober = whole_drive(drive), execution.bench.prober
    control.survey()  # a suspend or a restart freezes it again
    if is_frozen(drive) and erase.unfreeze:
        _cycle(execution, drive, power, _UNFREEZE_OFF_S, "to unfreeze it")
    if is_frozen(drive):
        raise Refused(
            "The drive is frozen, so it was not erased. This host may freeze it whenever it "
            "appears: make its port hot-pluggable in the firmware, or suspend and wake the host."
        )
    control.check_erase(erase.method)

    def tick() -> None:
        with contextlib.suppress(RigError):
            execution.checkpoint()

    with drive.claimed(writes=True) as target:
        # Tools and drives have both called an erase done that was not.
        seed = secrets.randbits(64)
        if not prober.marks(target, seed, True, execution.checkpoint):
            raise InstrumentError("The drive does not read back what was written. Check it.")
        execution.checkpoint()
        execution.expect_edge(0)
        start_ns = time.monotonic_ns()
        control.erase(target, erase.method, execution.log, tick)
        window_ns = start_ns, time.monotonic_ns()
        if left := prober.marks(target, seed, False, tick):
            raise InstrumentError(
                f"The erase was reported done, but {left} test blocks survived it. Try another "
                "`method`, and do not treat the drive as erased."
            )
    execution.log("The erase is done, and its test blocks are gone.")
    return measure(execution, step, window_ns, _BY_TOOL)


def run_power_up(
    execution: Execution, step: Step, power_up: PowerUp, drive: Drive, power: PowerControl
) -> Segment:
    execution.expect_edge(power_up.off_s)
    asked_ns, ready_ns = _cycle(execution, drive, power, power_up.off_s, "to measure its start")
    trace = execution.trace_until(ready_ns)
    (asked_s, doubt_s), (ready_s, _) = map(execution.clock(trace).locate, (asked_ns, ready_ns))
    stop = trace.index_at(ready_s)
    found = voltage_rise(trace, trace.index_at(asked_s - doubt_s - trace.manifest.period_s), stop)
    if found is None:
        execution.check_meter()
        raise InstrumentError(
            "The trace shows no rise in voltage at power-up. Check that nothing else feeds the "
            "drive, and lengthen `off`."
        )
    sync = Sync(method="from the voltage's rise, through the clock map", uncertainty_s=doubt_s)
    segment = step_segment(execution, step, trace, (found[0], stop), sync)
    if segment.power.overloaded:
        return segment  # with its warning, as an inrush that was cut off is no figure
    rails = {name: rail for name, rail in segment.power.rails.items() if rail.used}
    segment.power_up = PowerUpFigures(
        inrush_w=segment.power.peak_w["sample"],
        inrush_a={name: rail.max_a for name, rail in rails.items()},
        ready_s=segment.end_s - segment.start_s,
        ready_uncertainty_s=doubt_s + RESCAN_EVERY_S,
        energy_j=segment.power.energy_j,
    )
    for name, off_v in found[1].items():
        if off_v > _DISCHARGED_SHARE * (rails[name].mean_v or 0):
            segment.add_finding(
                "not_discharged",
                f"The {name} rail fell only to {off_v:.2f} V, so the inrush reads low. Lengthen "
                "`off`, and check that nothing else feeds it.",
            )
    return segment


def _cycle(
    execution: Execution, drive: Drive, power: PowerControl, off_s: float, why: str
) -> tuple[int, int]:
    """When power-up was asked for, and when the drive was back. A cancel never leaves it off."""
    execution.captures.check_not_tripped()
    execution.log(f"Cycling the power of {drive.identity().serial} {why}.")
    asked_ns = power.change(PowerChange(cycle=off_s))
    ready_ns = time.monotonic_ns()
    assert asked_ns
    greet(execution, drive)
    return asked_ns, ready_ns


def greet(execution: Execution, drive: Drive) -> None:
    """After a power-up."""
    if drive.control:
        drive.io_target(writes=False)  # the guard again, as names move
        drive.control.survey()
    # Its link may have come back slower.
    execution.run.add_findings(drive.findings(execution.store.folder))

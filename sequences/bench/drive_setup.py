"""What a drive can be set to, and the settings that a step asks for."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from rig.errors import BadInput, Refused, RigError, Unsupported
from rig.models.actions import UnderSettings
from rig.models.bench import TargetReport
from rig.models.drive import CONDITIONS, DriveIdentity, IdleCondition, NvmePowerState
from rig.protocols import AppliedSettings, Drive, DriveControl, IdlePolicy


def survey(drive: Drive) -> None:
    if drive.control:
        drive.control.survey()


def whole_drive(control: DriveControl | None) -> DriveControl:
    if control is None:
        raise Refused("This needs the whole drive. Name it as a `device` in the bench file.")
    return control


def target_report(name: str, drive: Drive, data_folder: Path) -> TargetReport:
    survey(drive)
    identity, warnings = drive.identity(), [it.text for it in drive.findings(data_folder)]
    report = TargetReport(name=name, drive=identity, conditions={}, smart=None, warnings=warnings)
    for condition in CONDITIONS.get(identity.kind, []):
        try:
            idle_policy(drive.control, condition)
            report.conditions[condition] = None
        except Unsupported as lack:
            report.conditions[condition] = str(lack)
    try:
        report.smart = drive.control.smart() if drive.control else None
    except RigError as error:
        report.warnings.append(f"SMART cannot be read. {error}")
    return report


def idle_policy(control: DriveControl | None, condition: IdleCondition | None) -> IdlePolicy:
    if condition is None:
        return IdlePolicy(lighter=[])
    if control is None:
        raise Unsupported("A file target has no such setting. Name the drive as a `device`.")
    return control.check_condition(condition)


def power_state(identity: DriveIdentity | None, action: UnderSettings) -> NvmePowerState | None:
    """Returns the power state that the step asks for. It raises rather than pick another."""
    if not action.is_capped:
        return None
    field = "power_cap" if action.power_cap_w else "power_state"
    if not (identity and identity.kind == "nvme"):
        raise Refused("Only an NVMe drive, named as a `device`, has power states.", field)
    if identity.nvme is None:
        raise Refused("The drive's power states are unknown. Run `rig doctor`.", field)
    working = [state for state in identity.nvme.power_states if state.operational]
    fitting = [
        state
        for state in working
        if state.number == action.power_state
        or (state.max_w and state.max_w <= (action.power_cap_w or 0))
    ]
    if not fitting:
        listed = ", ".join(f"{s.number} ({s.max_w or 0:g} W)" for s in working)
        raise BadInput(f"the drive has no such working state. It has {listed}.", field)
    return max(fitting, key=lambda state: state.max_w or 0)


@contextlib.contextmanager
def applied(
    control: DriveControl | None,
    condition: IdleCondition | None,
    state: NvmePowerState | None = None,
) -> Iterator[AppliedSettings]:
    idle_policy(control, condition)
    if control is None:
        yield AppliedSettings({})
        return
    with control.applied(condition, state.number if state else None) as settings:
        yield settings


@contextlib.contextmanager
def awake(control: DriveControl | None) -> Iterator[None]:
    """Turns the drive's power saving off for the block, if the drive allows that."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(Unsupported):
            stack.enter_context(applied(control, "active"))
        yield

"""What a drive can be set to, and the settings that a step asks for."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

from rig.errors import BadInput, Refused, RigError, Unsupported
from rig.models.actions import UnderSettings
from rig.models.bench import TargetReport
from rig.models.drive import CONDITIONS, DriveIdentity, IdleCondition, NvmeFeatures, PowerCap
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


def wanted_cap(identity: DriveIdentity | None, action: UnderSettings) -> PowerCap | None:
    """Returns the power state or limit that the step asks for, and raises if there is none."""
    if not action.is_capped:
        return None
    field = "power_state" if action.power_state is not None else "power_cap"
    features = nvme_features(identity, "power_limit" if action.power_limit_w else field)
    if action.power_limit_w:
        if not features.has_power_limit:
            raise Refused("The drive has no power limit feature. Use `power_cap`.", "power_limit")
        return PowerCap(state=None, max_w=math.floor(round(action.power_limit_w * 100, 6)) / 100)
    working = [state for state in features.power_states if state.operational]
    fitting = [
        state
        for state in working
        if state.number == action.power_state
        or (state.max_w and state.max_w <= (action.power_cap_w or 0))
    ]
    if not fitting:
        listed = ", ".join(f"{s.number} ({s.max_w or 0:g} W)" for s in working)
        raise BadInput(f"the drive has no such working state. It has {listed}.", field)
    state = max(fitting, key=lambda state: state.max_w or 0)
    return PowerCap(state=state.number, max_w=state.max_w)


def nvme_features(identity: DriveIdentity | None, field: str | None = None) -> NvmeFeatures:
    if not (identity and identity.kind == "nvme"):
        raise Refused("Only an NVMe drive, named as a `device`, has power states.", field)
    if identity.nvme is None:
        raise Refused("The drive's power states are unknown. Run `rig doctor`.", field)
    return identity.nvme


@contextlib.contextmanager
def applied(
    control: DriveControl | None, condition: IdleCondition | None, cap: PowerCap | None = None
) -> Iterator[AppliedSettings]:
    idle_policy(control, condition)
    if control is None:
        yield AppliedSettings({})
        return
    limit_w = cap.max_w if cap and cap.state is None else None
    with control.applied(condition, cap.state if cap else None, limit_w) as settings:
        yield settings


@contextlib.contextmanager
def awake(control: DriveControl | None) -> Iterator[None]:
    """Turns the drive's power saving off for the block, if the drive allows that."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(Unsupported):
            stack.enter_context(applied(control, "active"))
        yield

"""The named idle conditions: whether a platform has each, and the settings behind it."""

import abc
import contextlib

from drivers.drive import ata, nvme
from drivers.drive.pcie_link import link_saves_power
from drivers.drive.settings import (
    APST_LATENCY,
    ASPM,
    ASPM_POLICY,
    L1,
    L1_1,
    L1_2,
    LINK_POLICY,
    LINK_STATES,
    Settings,
)
from rig.errors import RigError, Unsupported
from rig.models.drive import CONDITIONS, DriveIdentity, IdleCondition, SataFeatures
from rig.protocols import AppliedSettings, IdlePolicy

_DEVSLEEP_TIMER_S = 1
_AHCI_DEVSLEEP = 0x18  # CAP2: the controller can raise it, on those ports that have the signal
_NO_SIGNAL = "The SATA {} has no DevSleep signal. In practice only laptops do."
_KERNEL_LATENCY_US = "100000"
_LONGEST_KERNEL_TIMER_S = 2.1


def conditions_for(
    identity: DriveIdentity, settings: Settings
) -> "SataConditions | NvmeConditions":
    if identity.kind == "sata":
        return SataConditions(settings, identity.sata)
    if identity.kind == "nvme":
        return NvmeConditions(settings)
    raise Unsupported("The target is neither a SATA nor an NVMe drive, so it has no such setting.")


def usual_timer_s(settings: dict[str, str]) -> float:
    """Returns the longest wait before a sleep state, under settings that we did not make."""
    if settings.get(APST_LATENCY, "0") != "0":
        return _LONGEST_KERNEL_TIMER_S
    return _DEVSLEEP_TIMER_S if settings.get(LINK_POLICY, "").startswith("min_power") else 0


class _Conditions(abc.ABC):
    kind: str

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @abc.abstractmethod
    def why_unavailable(self, condition: IdleCondition) -> str | None:
        """Returns why the platform cannot have the condition, or None if it can."""

    def lighter(self, condition: IdleCondition) -> list[IdleCondition]:
        if condition not in (ladder := CONDITIONS[self.kind.lower()]):
            raise Unsupported(f"{self.kind} drives have no such state.")
        if reason := self.why_unavailable(condition):
            raise Unsupported(reason)
        return [it for it in ladder[: ladder.index(condition)] if not self.why_unavailable(it)]


class SataConditions(_Conditions):
    kind = "SATA"

    def __init__(self, settings: Settings, features: SataFeatures | None) -> None:
        super().__init__(settings)
        self._features = features  # None if hdparm could not tell, and then power alone decides

    def policy(self, condition: IdleCondition) -> IdlePolicy:
        policy = self._link_policy(condition)
        lighter = [it for it in self.lighter(condition) if self._link_policy(it) != policy]
        return IdlePolicy(lighter, policy == "min_power" and not self._lacks_devsleep())

    def apply(self, condition: IdleCondition) -> AppliedSettings:
        if condition in ("slumber", "devsleep") and self._features and not self._lacks_devsleep():
            # sysfs hides PxDEVSLP.DSP, but Linux turns the drive's DevSleep on only if that is set.
            self._set_policy("min_power")
            if not ata.is_devsleep_on(self._settings.disk.host, self._settings.disk.node):
                if condition == "devsleep":
                    raise Unsupported(_NO_SIGNAL.format("port"))
                return AppliedSettings({})
        self._set_policy(self._link_policy(condition))
        timer_s = _DEVSLEEP_TIMER_S if self.policy(condition).allows_devsleep else 0
        return AppliedSettings({}, timer_s)

    def why_unavailable(self, condition: IdleCondition) -> str | None:
        policy, drive = self._settings.read(LINK_POLICY), self._features
        if policy is None:
            return "The SATA port has no link policy. Set it to AHCI in the firmware."
        if policy == "keep_firmware_settings":
            return (
                "The link policy is the firmware's, which Linux cannot go back to. Write "
                f"max_performance to {self._settings.disk.link_policy_file} yourself first."
            )
        if condition == "active":
            return None
        if self._port("link_power_management_supported") == "0":
            return "Linux says that this port has no link power management. Try another port."
        if drive and not drive.hipm and (condition == "partial" or not drive.dipm):
            return f"The drive lacks HIPM{'' if drive.dipm else ' and DIPM'}."
        return self._lacks_devsleep() if condition == "devsleep" else None

    def _set_policy(self, wanted: str) -> None:
        self._settings.set(LINK_POLICY, wanted)
        if (found := self._settings.read(LINK_POLICY)) != wanted:
            raise Unsupported(f"The link policy went back to {found} when it was set to {wanted}.")

    def _link_policy(self, condition: IdleCondition) -> str:
        # `min_power` would go on to DevSleep, so there the drive is left to start slumber.
        can_stop_at_slumber = self._features and self._features.dipm and not self._lacks_devsleep()
        if condition == "slumber" and can_stop_at_slumber:
            return "med_power_with_dipm"
        return {"active": "max_performance", "partial": "medium_power"}.get(condition, "min_power")

    def _lacks_devsleep(self) -> str | None:
        if self._features and not self._features.devsleep:
            return "The drive lacks DevSleep."
        capabilities = self._port("ahci_host_cap2")
        if capabilities and int(capabilities, 16) & _AHCI_DEVSLEEP != _AHCI_DEVSLEEP:
            return _NO_SIGNAL.format("controller")
        return None

    def _port(self, name: str) -> str:
        disk = self._settings.disk
        return (disk.host.read_text(f"{disk.scsi_host}/{name}") or "").strip()


class NvmeConditions(_Conditions):
    kind = "NVMe"

    def policy(self, condition: IdleCondition) -> IdlePolicy:
        return IdlePolicy(self.lighter(condition))

    def apply(self, condition: IdleCondition) -> AppliedSettings:
        settings = self._settings
        needs_link_awake = condition in ("active", "apst")
        if needs_link_awake and not settings.read(L1) and link_saves_power(settings.disk):
            raise Unsupported(
                "The firmware keeps ASPM on, and Linux may not change it. Turn it off there, or "
                "measure idle with no `condition`."
            )
        settings.set(APST_LATENCY, "0" if condition == "active" else _KERNEL_LATENCY_US)
        on = {"apst-l1": [L1], "apst-l1.2": [L1, *L1_1, *L1_2]}.get(condition, [])
        wanted = {name: "1" if name in on else "0" for name in settings.values(LINK_STATES)}
        # A link gets only what the computer's own policy allows, which is changed last.
        for policy in (None, "powersupersave"):
            if policy:
                settings.set(ASPM_POLICY, policy)
            for name, value in wanted.items():
                settings.set(name, value)
            if (found := settings.values(wanted)) == wanted:
                return AppliedSettings({}) if condition == "active" else self._apst_timers()
        stuck = ", ".join(name for name in wanted if found.get(name) != wanted[name])
        raise Unsupported(f"Linux took the setting, but did not change {stuck}.")

    def why_unavailable(self, condition: IdleCondition) -> str | None:
        there = self._settings.values([APST_LATENCY, *ASPM])
        if condition != "active" and APST_LATENCY not in there:
            return "The drive has no APST, or Linux has turned it off for this model."
        if condition in ("apst-l1", "apst-l1.2") and L1 not in there:
            return "The link has no ASPM L1, or the firmware keeps it from Linux."
        if condition == "apst-l1.2" and L1_2[0] not in there:
            return "The drive or its slot has no L1.2. In practice only laptops do."
        return None

    def _apst_timers(self) -> AppliedSettings:
        disk, table = self._settings.disk, None
        with contextlib.suppress(RigError):  # without nvme-cli, the kernel's own timers are assumed
            table = nvme.apst_table(disk.host, disk.controller_node)
        if table is None:
            return AppliedSettings({}, _LONGEST_KERNEL_TIMER_S)
        if not table:
            raise Unsupported("Linux uses none of the drive's sleep states: all are too slow.")
        steps = nvme.apst_steps(table)
        words = ", then ".join(f"PS{state} after {after_s:g} s" for state, after_s in steps)
        return AppliedSettings({"apst_table": words}, sum(after_s for _, after_s in steps))

"""The `DriveControl` of a drive on a Linux host."""

import contextlib
import secrets
from collections.abc import Callable, Iterator

from drivers.drive import ata, nvme, nvme_format, nvme_power
from drivers.drive.conditions import conditions_for, usual_timer_s
from drivers.drive.disk import Disk, disks_with_serial
from drivers.drive.notes import PASSWORD, Notes
from drivers.drive.settings import (
    APST_LATENCY,
    POWER_LIMIT,
    POWER_SAVING,
    POWER_STATE,
    Settings,
    any_saved,
)
from drivers.drive.tools import run_tool, tool_version
from drivers.host.computer import released
from rig.errors import InstrumentError, Refused, RigError
from rig.models.drive import DriveIdentity, EraseMethod, IdleCondition, Smart
from rig.protocols import AppliedSettings, Checkpoint, IdlePolicy, IoTarget
from rig.tool_versions import shortcoming

_TRIM_S = 3600
_TOOLS_BY_KIND = {"nvme": ["nvme"], "sata": ["hdparm", "smartctl"], "block": []}


class LinuxControl:
    def __init__(self, disk: Callable[[], Disk], notes: Notes, simulated: bool) -> None:
        self._disk, self._notes, self._simulated = disk, notes, simulated
        self._surveyed: DriveIdentity | None = None
        self.survey_problem: str | None = None

    def identity(self) -> DriveIdentity:
        identity = self._disk().identity(self._simulated)
        if known := self._surveyed:
            identity.link, identity.nvme, identity.sata = known.link, known.nvme, known.sata
            if known.sata and known.serial == identity.serial:
                identity.model, identity.firmware = known.model, known.firmware
        return identity

    def survey(self) -> None:
        disk = self._disk()
        found = disk.identity(self._simulated)
        found.link, self.survey_problem = disk.link(), None
        try:
            if found.kind == "nvme":
                found.nvme = nvme.identify(disk.host, disk.node)
            elif found.kind == "sata":
                listing = ata.listing(disk.host, disk.node)
                found.sata = ata.parse_features(listing)
                if names := ata.parse_names(listing):
                    found.model, found.firmware = names
        except RigError as error:
            self.survey_problem = str(error)
        self._surveyed = found

    def tool_versions(self) -> dict[str, tuple[int, int] | None]:
        disk = self._disk()
        programs = [*_TOOLS_BY_KIND[disk.kind], "blkdiscard"]
        return {program: tool_version(disk.host, program) for program in programs}

    def check_condition(self, condition: IdleCondition) -> IdlePolicy:
        settings = Settings(self._disk(), self._notes)
        return conditions_for(self.identity(), settings).policy(condition)

    @contextlib.contextmanager
    def applied(
        self,
        condition: IdleCondition | None,
        power_state: int | None = None,
        power_limit_w: float | None = None,
    ) -> Iterator[AppliedSettings]:
        settings, identity = Settings(self._disk(), self._notes), self.identity()
        states = identity.nvme.power_states if identity.nvme else []
        working = [str(state.number) for state in states if state.operational]
        is_held_asleep = power_state is not None and str(power_state) not in working
        before = settings.values(POWER_SAVING if condition or is_held_asleep else ())
        if condition:
            self.check_condition(condition)
        if power_state is not None:
            # A drive in APST names its sleep state, and not the one that it will wake to.
            found = settings.read(POWER_STATE) or "0"
            before[POWER_STATE] = found if found in working else "0"
        before |= settings.values([POWER_LIMIT] if power_limit_w else ())
        with settings.kept(before):
            own = conditions_for(identity, settings).apply(condition) if condition else None
            if is_held_asleep:
                settings.set(APST_LATENCY, "0")
                own = AppliedSettings({})
            values = own.values if own else {}
            if power_state is not None:
                values |= _set_power_state(settings, str(power_state), working)
            if power_limit_w:
                values |= _set_power_limit(settings, power_limit_w)
            values = settings.values(POWER_SAVING) | values
            yield AppliedSettings(values, own.timer_s if own else usual_timer_s(values))

    def restore_settings(self) -> list[str]:
        notes, restored = self._notes.read(), []
        if any_saved(notes):
            restored = Settings(self._disk(), self._notes).restore()
        if PASSWORD in notes and self._remove_password(self._disk().node):
            restored.append("it to having no password")
        return restored

    def commands_seen(self) -> int | None:
        return self._disk().commands_seen()

    def smart(self) -> Smart | None:
        disk, known = self._disk(), self._surveyed.nvme if self._surveyed else None
        if disk.kind == "nvme":
            return nvme.smart(disk.host, disk.controller_node, known)
        return ata.smart(disk.host, disk.node) if disk.kind == "sata" else None

    def check_trim(self) -> None:
        if not int(self._disk().attribute("queue/discard_max_bytes") or 0):
            raise Refused("The drive, or the adapter that it is on, has no TRIM. Remove the step.")
        if problem := shortcoming("blkdiscard", tool_version(self._disk().host, "blkdiscard")):
            raise Refused(problem)

    def trim(self, claimed: IoTarget, checkpoint: Checkpoint) -> None:
        disk = self._disk()
        # Its own exclusive open would fail against ours.
        run_tool(disk.host, ["blkdiscard", "--force", _node(claimed, disk)], _TRIM_S, checkpoint)

    def check_erase(self, method: EraseMethod) -> None:
        identity = self.identity()
        if identity.kind == "block":
            raise Refused(
                "Only an NVMe or SATA drive has a secure erase. If TRIM will do, ask for it."
            )
        if not (features := identity.nvme or identity.sata):
            if self._surveyed is None:
                return  # it is busy, and is checked again when its run starts
            raise Refused(f"An erase needs the drive's features. {self.survey_problem}")
        if method not in features.erase_methods:
            others = " or ".join(features.erase_methods)
            fix = f"Use `method: {others}`" if others else "If TRIM will do, ask for it"
            raise Refused(f"The drive has no `{method}` erase. {fix}.", "method")
        if identity.sata and identity.sata.has_password:
            raise Refused("The drive has a password. Remove it with `hdparm --security-disable`.")
        namespaces = disks_with_serial(self._disk().host, identity.serial or "")
        if identity.nvme and identity.nvme.erases_all_namespaces and len(namespaces) > 1:
            raise Refused(
                f"This drive erases all its namespaces at once, and it has {len(namespaces)}. "
                "Delete the others first."
            )

    def erase(
        self, claimed: IoTarget, method: EraseMethod, log: Callable[[str], None], tick: Checkpoint
    ) -> None:
        disk = self._disk()
        host, node = disk.host, _node(claimed, disk)
        if disk.kind == "nvme":
            log(f"Erasing {disk.serial} with an NVMe format ({method}).")
            nvme_format.erase(host, node, method, tick)
            return
        password = secrets.token_hex(4)
        log(
            f"Erasing {disk.serial} with the temporary password {password}. If it is left locked, "
            f"check its name, and run {ata.unlocking_commands(disk.node, password)}."
        )
        self._notes.put({PASSWORD: password})
        disable = ata.security_command(node, "disable", password)
        undo = host.keep_undo([{"same": disk.serial_files(), "command": disable}])
        with released(lambda: host.drop_undo(undo)), released(lambda: self._remove_password(node)):
            ata.erase(host, node, method, password, tick)

    def _remove_password(self, node: str) -> bool:
        had_one = ata.remove_password(self._disk().host, node, self._notes.read()[PASSWORD])
        self._notes.drop(PASSWORD)
        return had_one


def _set_power_state(settings: Settings, wanted: str, working: list[str]) -> dict[str, str]:
    settings.set(POWER_STATE, wanted)
    if (found := settings.read(POWER_STATE)) != wanted and found in working:
        raise InstrumentError(
            f"The drive took power state {wanted}, but is in {found}. Check whether something "
            "else sets it."
        )
    return {POWER_STATE: wanted}


def _set_power_limit(settings: Settings, watts: float) -> dict[str, str]:
    settings.set(POWER_LIMIT, wanted := str(nvme_power.limit_word(watts)))
    if settings.read(POWER_LIMIT) != wanted:
        raise InstrumentError(
            f"The drive took a power limit of {watts:g} W, but did not keep it. Try a higher one."
        )
    return {"power_limit": f"{watts:g} W"}


def _node(claimed: IoTarget, disk: Disk) -> str:
    return str(claimed.path) if claimed.kind == "block" else disk.node

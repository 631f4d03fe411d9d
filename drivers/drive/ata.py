"""hdparm and smartctl. hdparm exits with 0 after a refusal, so each effect is read back."""

import re
from typing import Any

from drivers.drive.tools import json_in, last_line, run_tool
from rig.errors import InstrumentError
from rig.models.drive import EraseMethod, SataFeatures, Smart
from rig.protocols import Checkpoint, Host

_LEAST_ERASE_DEADLINE_S = 2 * 3600
_MEDIA_ERRORS = "Reported_Uncorrect", "Uncorrectable_Error_Cnt"


def listing(host: Host, node: str) -> str:
    return run_tool(host, ["hdparm", "-I", node])


def identify(host: Host, node: str) -> SataFeatures:
    return parse_features(listing(host, node))


def is_devsleep_on(host: Host, node: str) -> bool:
    enabled = r"^\s*\*\s+(Device Sleep \(DEVSLP\)|unknown 78\[8\])"
    return bool(re.search(enabled, listing(host, node), re.MULTILINE))


def smart(host: Host, node: str) -> Smart:
    # Its status is a mask that also tells of old errors in the drive's log.
    return parse_smart(run_tool(host, ["smartctl", "--json", "-H", "-A", node], any_status=True))


def unlocking_commands(node: str, password: str) -> str:
    """Returns the commands that remove the password, for a person to paste."""
    return ", then ".join(
        f"`hdparm --security-{it} {password} {node}`" for it in ("unlock", "disable")
    )


def security_command(node: str, action: str, password: str) -> list[str]:
    return ["hdparm", "--user-master", "u", f"--security-{action}", password, node]


def erase(host: Host, node: str, method: EraseMethod, password: str, tick: Checkpoint) -> None:
    """An erase that ends well also removes the password."""
    output = run_tool(host, security_command(node, "set-pass", password), any_status=True)
    if not (features := identify(host, node)).has_password:
        raise InstrumentError(
            f"The drive refused the erase password ({last_line(output)}), so it was not erased. "
            "Attach it straight to a SATA port, and cycle its power."
        )
    action = "erase-enhanced" if method == "enhanced" else "erase"
    command = security_command(node, action, password)
    deadline_s = max(3 * (features.erase_s or 0), _LEAST_ERASE_DEADLINE_S)
    output = run_tool(host, command, deadline_s, tick, any_status=True)
    if identify(host, node).has_password:
        raise InstrumentError(f"The drive did not erase itself ({last_line(output)}). Check it.")


def remove_password(host: Host, node: str, password: str) -> bool:
    """Returns whether the drive had a password."""
    if not (features := identify(host, node)).has_password:
        return False
    for action in ["unlock", "disable"] if features.locked else ["disable"]:
        run_tool(host, security_command(node, action, password), any_status=True)
    if identify(host, node).has_password:
        raise InstrumentError(
            f"The drive still has the password {password}, and locks when it loses power. Run "
            f"{unlocking_commands(node, password)}."
        )
    return True


def parse_names(output: str) -> tuple[str, str] | None:
    """Returns the model and the firmware version."""
    model, firmware = (
        re.search(rf"{label}:[ \t]*(\S.*)", output)
        for label in ("Model Number", "Firmware Revision")
    )
    return (model[1].strip(), firmware[1].strip()) if model and firmware else None


def parse_features(output: str) -> SataFeatures:
    if "Commands/features:" not in output:
        raise InstrumentError(
            f"hdparm -I listed no features ({last_line(output)}). Run as root, with the drive "
            "on a SATA port."
        )
    listed, _, security = output.partition("Commands/features:")[2].partition("Security:")

    def state(word: str) -> bool:
        return bool(re.search(rf"^\s*{word}\s*$", security, re.MULTILINE))

    methods: list[EraseMethod] = ["data"] if state("supported") else []
    minutes = [int(number) for number in re.findall(r"(\d+)min for", security)]
    return SataFeatures(
        hipm="Host-initiated interface power management" in listed,
        dipm="Device-initiated interface power management" in listed,
        # An old hdparm knows DevSleep only by its bit.
        devsleep="(DEVSLP)" in listed or "unknown 78[8]" in listed,
        erase_methods=[*methods, "enhanced"] if state("supported: enhanced erase") else methods,
        erase_s=60 * max(minutes) if minutes else None,
        frozen=state("frozen"),
        has_password=state("enabled"),
        locked=state("locked"),
    )


def parse_smart(output: str) -> Smart:
    content = json_in(output, "smartctl")
    table: list[dict[str, Any]] = content.get("ata_smart_attributes", {}).get("table", [])
    if not table:
        said = [message["string"] for message in content.get("smartctl", {}).get("messages", [])]
        raise InstrumentError(f"smartctl gave no attributes ({last_line(' '.join(said))}).")
    raw = {row["name"]: row["raw"]["value"] for row in table}
    # Makers count writes and wear in units of their own, so those stay in `counters`.
    return Smart(
        healthy=content.get("smart_status", {}).get("passed"),
        temperature_c=content.get("temperature", {}).get("current"),
        media_errors=next((raw[name] for name in _MEDIA_ERRORS if name in raw), None),
        power_cycles=raw.get("Power_Cycle_Count"),
        counters={f"{row['id']} {row['name']}": row["raw"]["value"] for row in table},
    )

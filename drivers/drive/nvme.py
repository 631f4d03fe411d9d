"""nvme-cli: its commands, and reading what its versions print."""

import contextlib
import re
from typing import Any

from drivers.drive import nvme_power
from drivers.drive.nvme_power import WATTS_BY_SCALE
from drivers.drive.tools import json_in, last_line, run_tool
from rig.errors import InstrumentError
from rig.models.drive import EraseMethod, NvmeFeatures, NvmePowerState, OwnMeter, Ranked, Smart
from rig.protocols import Host

POWER_STATE_FEATURE, POWER_LIMIT_FEATURE = 0x02, 0x23

_APST_FEATURE = 0x0C
_KELVIN = 273
_DATA_UNIT_BYTES = 512_000
_HAS_POWER_LIMIT, _HAS_OWN_METER = 1 << 20, 1 << 21
_RANKS: dict[Ranked, str] = {
    "read_throughput": "read_tput",
    "read_latency_mean": "read_lat",
    "write_throughput": "write_tput",
    "write_latency_mean": "write_lat",
}
_HOT_BIT = 2
_THROTTLE_KEYS = (
    "thm_temp1_trans_count", "thm_temp2_trans_count", "thm_temp1_total_time",
    "thm_temp2_total_time", "warning_temp_time", "critical_comp_time",
)  # fmt: skip


def identify(host: Host, node: str) -> NvmeFeatures:
    features = parse_features(run_tool(host, ["nvme", "id-ctrl", node, "--output-format=json"]))
    if features.apst:
        with contextlib.suppress(InstrumentError):
            features.apst_timer_s = sum(it for _, it in apst_steps(apst_table(host, node))) or None
    if features.own_meter:
        features.own_meter = nvme_power.own_meter(host, node)
    return features


def smart(host: Host, node: str, features: NvmeFeatures | None) -> Smart:
    output = run_tool(host, ["nvme", "smart-log", node, "--output-format=json"])
    found = parse_smart(output, features.warning_c if features else None)
    if features and features.own_meter:
        found.power_w = nvme_power.reported_w(host, node)
    return found


def feature_value(host: Host, node: str, number: int) -> int:
    return parse_feature_value(_feature(host, node, number))


def feature_command(node: str, number: int, value: int) -> list[str]:
    # Long options, as -v became -V in 2.7.
    return ["nvme", "set-feature", node, f"--feature-id={number}", f"--value={value}"]


def apst_table(host: Host, node: str) -> dict[int, tuple[int, float]]:
    return parse_apst_table(_feature(host, node, _APST_FEATURE))


def apst_steps(table: dict[int, tuple[int, float]]) -> list[tuple[int, float]]:
    """Follows the table from state 0, and gives each state with the idle seconds before it."""
    steps, left, state = [], dict(table), 0
    while state in left:
        state, after_s = left.pop(state)
        steps.append((state, after_s))
    return steps


def parse_features(output: str) -> NvmeFeatures:
    content = json_in(output, "nvme id-ctrl")
    try:
        listed = content["psds"][: _integer(content["npss"]) + 1]
        methods: list[EraseMethod] = (
            ["data", "crypto"] if _integer(content["fna"]) & 4 else ["data"]
        )
        warning_k = _integer(content.get("wctemp", 0))
        attributes = _integer(content.get("ctratt", 0))
        undescribed = OwnMeter(error_percent=None, is_estimate=False)
        return NvmeFeatures(
            power_states=[_power_state(number, entry) for number, entry in enumerate(listed)],
            apst=bool(_integer(content["apsta"]) & 1),
            erase_methods=methods if _integer(content["oacs"]) & 2 else [],
            erases_all_namespaces=bool(_integer(content["fna"]) & 3),
            warning_c=warning_k - _KELVIN if warning_k else None,
            has_power_limit=bool(attributes & _HAS_POWER_LIMIT),
            own_meter=undescribed if attributes & _HAS_OWN_METER else None,
            atomic_sectors=_integer(content.get("awupf", 0)) + 1,
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InstrumentError(
            f"nvme id-ctrl printed an unknown layout (at {error}). Please report its version."
        ) from None


def parse_smart(output: str, warning_c: float | None) -> Smart:
    counters = {}
    for key, value in json_in(output, "nvme smart-log").items():
        with contextlib.suppress(KeyError, TypeError, ValueError):
            counters[key] = _integer(value)
    celsius = counters["temperature"] - _KELVIN if counters.get("temperature") else None
    flags, units = counters.get("critical_warning"), counters.get("data_units_written")
    return Smart(
        healthy=None if flags is None else not flags & ~_HOT_BIT,
        temperature_c=celsius,
        written_bytes=None if units is None else units * _DATA_UNIT_BYTES,
        used_percent=counters.get("percent_used"),
        media_errors=counters.get("media_errors"),
        power_cycles=counters.get("power_cycles"),
        hot=bool((flags or 0) & _HOT_BIT or (celsius and warning_c and celsius >= warning_c)),
        throttle_count=sum(counters.get(key, 0) for key in _THROTTLE_KEYS),
        counters=counters,
    )


def parse_feature_value(output: str) -> int:
    if found := re.search(r"Current value: ?(?:0x)?([0-9a-f]+)", output, re.IGNORECASE):
        return int(found[1], 16)
    raise InstrumentError(f"nvme get-feature gave no value ({last_line(output)}). Check the drive.")


def parse_apst_table(output: str) -> dict[int, tuple[int, float]]:
    """Maps each state in the table to the next state, and the idle seconds before it."""
    if not parse_feature_value(output) & 1:
        return {}
    rows = re.findall(r"^\s*[0-9a-f]{4,8}:((?: [0-9a-f]{2}){16})", output, re.MULTILINE)
    data = bytes.fromhex("".join(rows))
    entries = (int.from_bytes(data[at : at + 4], "little") for at in range(0, len(data), 8))
    return {
        state: (entry >> 3 & 0x1F, (entry >> 8) / 1000)
        for state, entry in enumerate(entries)
        if entry >> 8
    }


def _feature(host: Host, node: str, number: int) -> str:
    return run_tool(host, ["nvme", "get-feature", node, f"--feature-id={number}"])


def _power_state(number: int, entry: dict[str, Any]) -> NvmePowerState:
    if "flags" in entry:  # up to 2.5
        fine, resting = (_integer(entry["flags"]) >> bit & 1 for bit in (0, 1))
    else:
        fine, resting = _integer(entry["max_power_scale"]), _integer(entry["non-operational_state"])
    if "active_scale" in entry:
        idle_scale, active_scale = _integer(entry["idle_scale"]), _integer(entry["active_scale"])
    else:  # before 2.1 they are raw bytes
        idle_scale, active_scale = (
            _integer(entry[key]) >> 6 for key in ("idle_scale", "active_work_scale")
        )
    workload = _integer(entry.get("active_power_work", entry.get("active_work_scale", 0)))

    def scaled(key: str, unit: float) -> float | None:
        return round(_integer(entry[key]) * unit, 6) or None

    return NvmePowerState(
        number=number,
        operational=not resting,
        max_w=scaled("max_power", 0.0001 if fine else 0.01),
        idle_w=scaled("idle_power", WATTS_BY_SCALE.get(idle_scale, 0)),
        active_w=scaled("active_power", WATTS_BY_SCALE.get(active_scale, 0)),
        entry_s=scaled("entry_lat", 1e-6),
        exit_s=scaled("exit_lat", 1e-6),
        active_workload=workload & 7 or None,
        ranks={name: _integer(entry[key]) & 0x1F for name, key in _RANKS.items() if key in entry},
    )


def _integer(value: Any) -> int:
    """Versions give a number, a string of one, or an object with its `value`."""
    value = value["value"] if isinstance(value, dict) else value
    return int(value.replace(",", ""), 0) if isinstance(value, str) else int(value)

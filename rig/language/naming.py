"""Names that tell a matrix's steps apart."""

from collections.abc import Mapping
from typing import Any

from rig.models.sequence import Step

DEPTH_KEYS = "depth", "threads", "queue_depth"

_CAP_KEYS = {"power_state", "power_cap"}
_DATA_KEYS = {*_CAP_KEYS, "pattern", "spare", "compressible"}
_IN_TITLE = {
    "workload": {*_DATA_KEYS, *DEPTH_KEYS, "block_size", "read", "rate", "condition"},
    "precondition": _DATA_KEYS,
    "idle": {*_CAP_KEYS, "condition"},
    "supply": {"margin", "volts"},
    "erase": {"method"},
    **dict.fromkeys(["act", "replay", "fio"], _CAP_KEYS),
}
_LABELS = {
    **dict.fromkeys(["pattern", "block_size", "condition", "rate"], "{}"),
    **dict.fromkeys(["depth", "queue_depth"], "QD{}"),
    **{key: f"{{}} {key}" for key in ("threads", "read", "spare", "compressible")},
    "power_state": "PS{}",
    "power_cap": "{} cap",
}


def point_label(point: Mapping[str, Any]) -> str:
    labels = (_LABELS[k].format(it) if k in _LABELS else f"{k} {it}" for k, it in point.items())
    return ", ".join(labels)


def without_cap(point: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in point.items() if key not in _CAP_KEYS}


def step_name(step: Step, title: str, in_name: set[str], point: Mapping[str, Any]) -> str | None:
    """Adds to the step's name, or else to `title`, the matrix's values that it does not show."""
    shown = in_name if step.name else _IN_TITLE.get(step.kind, set())
    label = point_label({key: value for key, value in point.items() if key not in shown})
    return " ".join(f"{step.name or title}, {label}".split())[:200] if label else step.name

"""Names that tell a matrix's steps apart."""

from collections.abc import Collection, Mapping
from typing import Any

from rig.models.sequence import Step

DEPTH_KEYS = "depth", "threads", "queue_depth"
CAP_KEYS = "power_state", "power_cap", "power_limit"
DATA_KEYS = *CAP_KEYS, "pattern", "spare", "compressible"

_LABELS = {
    **dict.fromkeys(["pattern", "block_size", "condition", "rate"], "{}"),
    **dict.fromkeys(["depth", "queue_depth"], "QD{}"),
    **{key: f"{{}} {key}" for key in ("threads", "read", "spare", "compressible")},
    "power_state": "PS{}",
    "power_cap": "{} cap",
    "power_limit": "{} limit",
}


def point_label(point: Mapping[str, Any]) -> str:
    labels = (_LABELS[k].format(it) if k in _LABELS else f"{k} {it}" for k, it in point.items())
    return ", ".join(labels)


def without_cap(point: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in point.items() if key not in CAP_KEYS}


def step_name(step: Step, title: str, in_name: set[str], point: Mapping[str, Any]) -> str | None:
    """Returns the step's name, or `title`, with the matrix values that it does not yet show."""
    shown: Collection[str] | None = in_name if step.name else step.kind.title_keys
    if shown is None:
        shown = {*step.action.model_dump(exclude_defaults=True), *CAP_KEYS} - {"target"}
    label = point_label({key: value for key, value in point.items() if key not in shown})
    return " ".join(f"{step.name or title}, {label}".split())[:200] if label else step.name

"""A sequence of steps. The same model serves YAML files and REST."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from rig.errors import BadInput
from rig.models.actions import Action, Erase, Idle, PowerUp, Trim, Workload
from rig.models.documents import Document, nearest_hint
from rig.models.fields import MAX_DURATION_S, InputModel, Keep, Name, Seconds

_KINDS = "workload", "idle", "trim", "erase", "power_up"
_PARAMETER = re.compile(r"\$\{([^}]*)\}")


class Step(InputModel):
    name: Name | None = None
    workload: Workload | None = None
    idle: Idle | None = None
    trim: Trim | None = None
    erase: Erase | None = None
    power_up: PowerUp | None = None

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(
                f"a step has exactly one of {', '.join(_KINDS)}. With no settings, write it like "
                "`trim: {}`."
            )
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind) is not None)

    @property
    def action(self) -> Action:
        action: Action = getattr(self, self.kind)
        return action

    @property
    def title(self) -> str:
        return self.name or self.action.title

    @property
    def overwrites(self) -> bool:
        return self.workload.writes if self.workload else bool(self.trim or self.erase)


class Sequence(InputModel):
    version: Literal[1] = 1
    name: Name = "sequence"
    description: str | None = None
    keep: Keep = Field("full", description="The finest detail that stays on disk.")
    check_wiring: bool | None = Field(
        None, description="First see that reads move the meter. Default: in runs of 60 s or more."
    )
    calibrate_sync: bool = Field(False, description="First bound the meter's delay with reads.")
    smart: bool = Field(True, description="Read it before and after each step.")
    temperature_every_s: Seconds = Field(
        10,
        alias="temperature_every",
        ge=0,
        le=MAX_DURATION_S,
        description="Under load; 0 is never.",
    )
    parameters: dict[str, Any] = Field({}, description="Values for each `${name}` in the rest.")
    steps: list[Step] = Field(min_length=1, max_length=10_000)

    @property
    def planned_s(self) -> float:
        return sum(step.action.planned_s for step in self.steps)


def build_sequence(document: Document, overrides: Mapping[str, object]) -> Sequence:
    """Fill each `${name}` from the document's `parameters` and the overrides, then validate."""
    content = dict(document.content)
    parameters = content.pop("parameters", None) or {}
    if not isinstance(parameters, dict):
        raise document.error(("parameters",), "write each parameter as `name: default`.")
    for name in overrides:
        if name not in parameters:
            raise BadInput(
                f"{document.label} has no parameter {name!r}. {nearest_hint(name, parameters)}",
                f"parameters.{name}",
            )
    values = parameters | dict(overrides)
    unused = set(overrides)

    def fill(node: Any, path: tuple[str | int, ...]) -> Any:
        if isinstance(node, dict):
            return {key: fill(value, (*path, key)) for key, value in node.items()}
        if isinstance(node, list):
            return [fill(value, (*path, position)) for position, value in enumerate(node)]
        if not isinstance(node, str):
            return node
        for name in _PARAMETER.findall(node):
            unused.discard(name)
            if name not in values:
                raise document.error(path, f"no parameter {name!r}. {nearest_hint(name, values)}")
        if whole := _PARAMETER.fullmatch(node):
            return values[whole[1]]
        return _PARAMETER.sub(lambda match: str(values[match[1]]), node)

    filled = fill(content, ())
    if unused:
        raise document.error(("parameters", min(unused)), "nothing uses it, so it cannot be set.")
    return document.validate(Sequence, filled | {"parameters": values})

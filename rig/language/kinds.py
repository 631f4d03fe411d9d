"""The kinds of step that are installed, and reading a stored sequence with them."""

import functools
from collections.abc import Mapping
from importlib.metadata import EntryPoint
from typing import Any, NoReturn

from pydantic import ConfigDict, Field, create_model

from rig.errors import BadInput, Refused
from rig.kinds.step import StepKind
from rig.language.source import WrittenStepFields
from rig.models.actions import Action, OnTarget
from rig.models.documents import Document, keys_of
from rig.models.sequence import PHASES, Sequence, Step, StepFields
from rig.plugins import Kinds


class StepKinds(Kinds[StepKind[Any]]):
    def __init__(self) -> None:
        super().__init__("steps", StepKind)

    @functools.cached_property
    def keys(self) -> list[str]:
        """A plug-in cannot take a key that the language has, such as `matrix`."""
        return [name for name in self.names if name not in keys_of(WrittenStepFields)]

    def _error(self, point: EntryPoint) -> str | None:
        if point.name not in self.keys:
            return "its name is a key of the sequence language"
        return super()._error(point)

    @functools.cached_property
    def actions(self) -> dict[str, type[Action]]:
        return {key: kind.settings for key, kind in self.working().items() if key in self.keys}

    @functools.cached_property
    def setting_keys(self) -> list[str]:
        return list(dict.fromkeys(key for it in self.actions.values() for key in keys_of(it)))

    def step_model(self, key: str) -> type[Step]:
        return _step_model(key, self[key])

    def stored(self, content: Mapping[str, Any]) -> Sequence:
        """Reads `Sequence.document()`. A step whose plug-in is gone can be judged, but not run."""
        steps = {phase: list(map(self._stored_step, content.get(phase, []))) for phase in PHASES}
        return Sequence.model_validate({**content, **steps})

    def _stored_step(self, content: Mapping[str, Any]) -> Step:
        key = next(key for key in content if key not in StepFields.model_fields)
        try:
            return Document("", content).validate(self.step_model(key))
        except KeyError:
            reason = f"no installed plug-in has the step `{key}`. Install its package again."
        except BadInput as error:
            reason = str(error)
        return _step_model(key, _stand_in(reason)).model_validate(content)


class _UnknownSettings(OnTarget):
    model_config = ConfigDict(extra="allow")

    @property
    def needs_drive(self) -> bool:
        return False

    def can_measure(self, measurement: str) -> bool:
        return True


@functools.cache
def _stand_in(reason: str) -> StepKind[Any]:
    def refuse(*_: object) -> NoReturn:
        raise Refused(reason)

    return StepKind(_UnknownSettings, refuse, unusable=reason)


@functools.cache
def _step_model(key: str, kind: StepKind[Any]) -> type[Step]:
    model = create_model("Step", __base__=Step, action=(kind.settings, Field(alias=key)))
    model.key, model.kind = key, kind
    return model

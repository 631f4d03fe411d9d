"""Unrolling groups, matrices, repeats and included suites into flat lists of steps."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rig.errors import BadInput
from rig.language.allowance import Allowance, TooLarge
from rig.language.kinds import StepKinds
from rig.language.naming import DEPTH_KEYS, point_label, step_name, without_cap
from rig.language.parameters import FORWARDED, ONLY, filled, names_in, parameter_values
from rig.language.source import Controls, Group, WrittenSequenceFields, WrittenStepFields, as_list
from rig.models.documents import Document, Location, field_path, keys_of, nearest_hint
from rig.models.sequence import (
    MAX_STEPS,
    PHASES,
    Membership,
    Origin,
    Sequence,
    Simulation,
    Step,
    StepFields,
)

FindSuite = Callable[[str, Document], Document]
"""By its name, and the document that names it."""
Simulates = Callable[[str], bool]
"""Whether a sequence that asks for this simulated drive will get it."""

_MAX_NESTING = 12


@dataclass
class _Setting:
    """A value that a group hands down to its steps' actions."""

    value: Any
    document: Document
    location: Location
    is_varied: bool
    taken: bool = False


@dataclass(frozen=True)
class _Scope:
    document: Document
    values: Mapping[str, Any]
    phase: str = "steps"
    settings: Mapping[str, _Setting] = field(default_factory=dict)
    limits: Mapping[str, Any] = field(default_factory=dict)
    point: Mapping[str, Any] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    sweep: str | None = None
    role: str | None = None
    trail: tuple[Hashable, ...] = ()  # each enclosing written step, and its matrix point
    repetitions: tuple[int, ...] = ()
    groups: tuple[tuple[Membership, int], ...] = ()  # each with the trail's length at its start
    nesting: int = 0
    copies: int = 1  # how often, at least, the groups around it run what they hold


def build_sequence(
    document: Document,
    overrides: Mapping[str, object],
    kinds: StepKinds,
    find_suite: FindSuite | None = None,
    simulates: Simulates | None = None,
) -> Sequence:
    try:
        Allowance().spend_on(document.content)  # YAML's aliases can repeat a long text
        return _Expansion(overrides, kinds, find_suite).sequence(document, simulates)
    except TooLarge as error:
        raise document.error((), str(error)) from None
    except RecursionError:
        raise BadInput(f"{document.label} nests too deeply. Simplify it.") from None


class _Expansion:
    def __init__(
        self, overrides: Mapping[str, object], kinds: StepKinds, find_suite: FindSuite | None
    ) -> None:
        self._kinds, self._find_suite = kinds, find_suite
        self._step_keys = [*keys_of(WrittenStepFields), *kinds.keys]
        self._own = {k: v for k, v in overrides.items() if not k.startswith(FORWARDED)}
        self._forwarded = {
            k.removeprefix(FORWARDED): v for k, v in overrides.items() if k not in self._own
        }
        only = as_list(self._own.pop(ONLY, []))
        self._only = [str(part) for part in only] if isinstance(only, list) else []
        self._parts: dict[str, None] = {}
        self._includes = self._visits = 0
        self._steps: dict[str, list[Step]] = {phase: [] for phase in PHASES}
        self._numbers: dict[Hashable, int] = {}
        self._repeats: Counter[Hashable] = Counter()
        self._allowance = Allowance()
        self._included: dict[tuple[str, str], Document] = {}

    def sequence(self, document: Document, simulates: Simulates | None) -> Sequence:
        scope = _Scope(document, parameter_values(document, self._own, simulated=False))
        if simulates and (profile := self._simulated_profile(scope)) and simulates(profile):
            scope = _Scope(document, parameter_values(document, self._own, simulated=True))
        self._document(scope, is_included=False)
        for part in self._only:
            if part not in self._parts:
                hint = nearest_hint(part, self._parts)
                raise BadInput(f"{document.label} has no part {part!r}. {hint}", "parameters.only")
        if self._forwarded and not self._includes:
            raise BadInput(f"{document.label} includes no suite. Leave out `{FORWARDED}`.")
        unrolled = {*PHASES, "parameters", "scales", "defaults", "help"}
        head = {key: it for key, it in document.content.items() if key not in unrolled}
        values = {**scope.values, ONLY: self._only} if self._only else scope.values
        content = self._filled(head, (), replace(scope, values=values))
        return document.validate(Sequence, content | self._steps | {"parameters": values})

    def _simulated_profile(self, scope: _Scope) -> str | None:
        at = ("simulation",)
        if written := self._filled(scope.document.content.get("simulation"), at, scope):
            return scope.document.validate(Simulation, written, at).profile
        return None

    def _filled(self, node: Any, location: Location, scope: _Scope) -> Any:
        return filled(scope.document, node, location, scope.values, self._allowance)

    def _document(self, scope: _Scope, is_included: bool) -> None:
        document = scope.document
        _check_keys(document, document.content, (), [*keys_of(WrittenSequenceFields), *PHASES])
        if "steps" not in document.content:
            raise document.error(("steps",), "this key is required. Add it.")
        scope = self._with_defaults(scope, document.content, ())
        for phase in PHASES:
            into = scope.phase if is_included and phase != "teardown" else phase
            self._list(document.content.get(phase) or [], (phase,), replace(scope, phase=into))

    def _list(self, nodes: object, location: Location, scope: _Scope) -> None:
        if not isinstance(nodes, list):
            raise scope.document.error(location, "expected a list. Start each step with `- `.")
        for at, node in enumerate(nodes):
            self._written_step(node, (*location, at), scope)

    def _written_step(self, node: object, location: Location, scope: _Scope) -> None:
        document = scope.document
        if not isinstance(node, dict):
            raise document.error(location, "expected `key: value` pairs here, like `trim: {}`.")
        if scope.nesting > _MAX_NESTING:
            raise document.error(location, "it nests too deeply. Does a suite include itself?")
        self._check_step_keys(document, node, location)
        written = _part(node, Controls)
        controls = document.validate(Controls, self._filled(written, location, scope), location)
        if controls.part:
            self._parts[controls.part] = None
            if self._only and controls.part not in self._only:
                return
        if needed := _missing_for_summary(controls):
            raise document.error((*location, "summary"), f"it needs a `matrix`{needed}. Add one.")
        _check_keys(document, controls.headline or {}, (*location, "headline"), [*controls.matrix])
        body = {key: it for key, it in node.items() if key not in keys_of(Controls)}
        is_alike_in_each_copy = names_in(written).isdisjoint(scope.point)
        points = controls.repeat * math.prod(map(len, controls.matrix.values()))
        scope = replace(scope, copies=points * (scope.copies if is_alike_in_each_copy else 1))
        self._visits += points
        for inner, varied in self._points(controls, body, location, scope):
            steps = max(scope.copies, len(self._steps[scope.phase]) + 1)
            if steps > MAX_STEPS or self._visits > 2 * MAX_STEPS:
                raise document.error(location, f"it makes over {MAX_STEPS:,} steps. Thin it out.")
            count_before = sum(map(len, self._steps.values()))
            if body.keys() & {"steps", "suite"}:
                self._group(body, location, inner)
            else:
                self._leaf(body, location, inner)
            for key, setting in varied.items():
                if not setting.taken and sum(map(len, self._steps.values())) > count_before:
                    raise document.error(setting.location, self._no_such_field(key, body))

    def _points(
        self, controls: Controls, body: dict[str, Any], location: Location, scope: _Scope
    ) -> Iterator[tuple[_Scope, dict[str, _Setting]]]:
        variables: set[str] = set()
        if controls.matrix:
            self._allowance.spend_on(body)
            variables = names_in(body)
        here = (*scope.trail, (scope.document.label, location))
        for repetition in range(controls.repeat):
            repetitions = (
                (*scope.repetitions, repetition) if controls.repeat > 1 else scope.repetitions
            )
            for combination in itertools.product(*controls.matrix.values()):
                point = dict(zip(controls.matrix, combination, strict=True))
                self._allowance.spend_on([scope.point, point])
                self._allowance.spend(len(scope.values))
                varied = {
                    key: _Setting(value, scope.document, (*location, "matrix", key), True)
                    for key, value in point.items()
                    if key not in variables
                }
                inner = replace(
                    scope,
                    values={**scope.values, **point},
                    settings={**scope.settings, **varied},
                    point={**scope.point, **point},
                    trail=(*here, repr(point)),
                    repetitions=repetitions,
                    nesting=scope.nesting + 1,
                )
                name = str(self._filled(body.get("name", ""), location, inner))
                groups = self._memberships(controls, name, point, here, inner)
                yield replace(inner, groups=(*scope.groups, *groups)), varied

    def _memberships(
        self, controls: Controls, name: str, point: dict[str, Any], here: Hashable, scope: _Scope
    ) -> Iterator[tuple[Membership, int]]:
        wanted = controls.headline
        is_headline = wanted is not None and all(
            str(point.get(k)) == str(wanted[k]) for k in wanted
        )
        kinds = {controls.summary: True, "together": controls.together, "headline": is_headline}
        kinds |= {"power_states": controls.each_power_state, "claims": bool(controls.claims)}
        kinds["day"] = bool(controls.day)
        for kind in (kind for kind, is_wanted in kinds.items() if kind and is_wanted):
            apart = {"knee": DEPTH_KEYS, "change": tuple(point)}.get(kind, ())
            shared = {key: it for key, it in scope.point.items() if key not in apart}
            fields = {
                "kind": kind,
                "number": self._number((kind, here, repr(shared), scope.repetitions)),
                "name": name and ", ".join(filter(None, [name, point_label(shared)])),
                "test_name": name
                and ", ".join(filter(None, [name, point_label(without_cap(shared))])),
                "variant": point_label(point) if kind == "change" else "",
            }
            if kind == "day":
                fields["day"] = controls.day
            if kind == "claims" and controls.claims:
                fields["idle_tolerance_percent"] = controls.claims.idle_tolerance_percent
            yield Membership.model_validate(fields), len(scope.trail)

    def _group(self, body: dict[str, Any], location: Location, scope: _Scope) -> None:
        document = scope.document
        if len(body.keys() & {"steps", "suite", *self._kinds.keys}) > 1:
            raise document.error(location, "a step has only one of an action, steps and suite.")
        written = self._filled(_part(body, Group), location, scope)
        group = document.validate(Group, written, location)
        own = {key: body[key] for key in ("tag", "sweep", "role", "limits") if key in body}
        own = self._filled(own, location, scope)
        shared = document.validate(StepFields, own | {"tag": None}, location)
        scope = replace(
            self._with_defaults(scope, body, location),
            tags=(*scope.tags, *filter(None, [str(own.get("tag") or "")])),
            sweep=shared.sweep or scope.sweep,
            role=shared.role or scope.role,
            limits={**scope.limits, **(own.get("limits") or {})},
        )
        if "steps" in body:
            self._list(body["steps"], (*location, "steps"), scope)
            return
        self._includes += 1
        try:
            if not (group.suite and self._find_suite):
                raise BadInput("name a suite.")
            if (key := (group.suite, document.label)) not in self._included:
                self._included[key] = self._find_suite(group.suite, document)
            included = self._included[key]
            self._allowance.spend_on(included.content)
            values = parameter_values(included, group.arguments | self._forwarded, False)
        except BadInput as error:
            raise document.error((*location, "suite"), str(error)) from None
        self._document(replace(scope, document=included, values=values, copies=1), is_included=True)

    def _with_defaults(self, scope: _Scope, node: Mapping[str, Any], at: Location) -> _Scope:
        document, at = scope.document, (*at, "defaults")
        if not isinstance(defaults := node.get("defaults") or {}, dict):
            raise document.error(at, "expected `key: value` pairs here.")
        if defaults:
            _check_keys(document, defaults, at, self._kinds.setting_keys)
        settings = {
            key: _Setting(value, document, (*at, key), False)
            for key, value in self._filled(defaults, at, scope).items()
        }
        varied = {key: it for key, it in scope.settings.items() if it.is_varied}
        return replace(scope, settings={**scope.settings, **settings, **varied})

    def _leaf(self, body: dict[str, Any], location: Location, scope: _Scope) -> None:
        document = scope.document
        content = self._filled(body, location, scope)
        content = {k: it for k, it in content.items() if not (it is None and k in self._kinds.keys)}
        kind = self._kind_of(document, content, location)
        model, own_keys = self._kinds.step_model(kind), self._kinds[kind].setting_keys
        for key in content[kind]:
            if key in self._step_keys and key not in own_keys:
                raise document.error(
                    (*location, kind, key), f"it goes beside `{kind}`. Unindent it."
                )
        handed = {key: it for key, it in scope.settings.items() if key in own_keys}
        for key, setting in list(handed.items()):
            setting.taken = True
            if key in content[kind] and setting.is_varied:
                raise document.error((*location, kind, key), "a matrix varies this. Remove one.")
            if key in content[kind]:
                del handed[key]
            else:
                content[kind][key] = setting.value
        self._allowance.spend_on([scope.limits, scope.tags, [it.value for it in handed.values()]])
        moved = {(kind, key): (it.document, it.location) for key, it in handed.items()}
        step = document.validate(model, content, location, moved)
        if limits := {name: it for name, it in scope.limits.items() if step.has_figure(name)}:
            content["limits"] = limits | (content.get("limits") or {})
            step = document.validate(model, content, location)
        if step.place is None:  # else it has been unrolled before
            in_name, plain_title = names_in(body.get("name")), step.test_id.full_title
            test_name = step_name(step, plain_title, in_name, without_cap(scope.point))
            update = {
                "name": step_name(step, step.action_title, in_name, scope.point),
                "sweep": step.sweep or scope.sweep,
                "role": step.role or scope.role,
                "tag": "/".join(filter(None, [*scope.tags, step.tag]))[:200] or None,
                "place": self._origin(location, scope, test_name),
            }
            step = step.model_copy(update=update)
        self._steps[scope.phase].append(step)

    def _kind_of(self, document: Document, step: dict[str, Any], location: Location) -> str:
        if len(keys := [key for key in step if key in self._kinds.keys]) != 1:
            raise document.error(
                location,
                f"a step has exactly one of {', '.join(self._kinds.keys)}, steps and suite. With "
                "no settings, write it like `trim: {}`.",
            )
        try:
            self._kinds[key := keys[0]]
        except BadInput as broken:
            raise document.error((*location, key), str(broken)) from None
        if not isinstance(step[key], dict):
            raise document.error((*location, key), "expected `key: value` pairs here.", True)
        return key

    def _check_step_keys(self, document: Document, step: dict[str, Any], at: Location) -> None:
        for key in (key for key in step if key not in self._step_keys):
            hint = nearest_hint(key, [it for it in self._step_keys if it != "place"])
            if key in self._kinds.setting_keys:
                hint = "Indent it under its action."
            elif step.keys().isdisjoint(["steps", "suite", *self._kinds.keys]):
                hint += (
                    " If it is a plug-in's step, install its package both here and where the "
                    "service runs. `rig plugins` names the package where it is installed."
                )
            raise document.error((*at, key), f"unknown key. {hint}")

    def _no_such_field(self, key: str, body: dict[str, Any]) -> str:
        own = (keys_of(action) for kind, action in self._kinds.actions.items() if kind in body)
        hint = nearest_hint(key, [it for it in next(own, self._kinds.setting_keys) if it != key])
        return f"no step here has this field, or uses it as ${{{key}}}. {hint}"

    def _origin(self, location: Location, scope: _Scope, test_name: str | None) -> Origin:
        groups = [
            group.model_copy(update={"counterpart": self._number(scope.trail[start:])})
            if group.kind == "change"
            else group
            for group, start in scope.groups
        ]
        if scope.repetitions:
            self._repeats[scope.trail] += 1
            groups.append(Membership(kind="spread", number=self._number(("spread", scope.trail))))
        return Origin(
            source=scope.document.where(location),
            field=field_path(scope.document.root + location),
            test_name=test_name,
            point=dict(scope.point),
            repetition=self._repeats.get(scope.trail),
            groups=groups,
        )

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))


def _part(node: dict[str, Any], model: type) -> dict[str, Any]:
    return {key: node[key] for key in keys_of(model) if key in node}


def _check_keys(
    document: Document, node: Mapping[str, Any], location: Location, valid: list[str]
) -> None:
    for key in node:
        if key not in valid:
            hint = nearest_hint(key, [it for it in valid if it != "place"])
            raise document.error((*location, key), f"unknown key. {hint}")


def _missing_for_summary(controls: Controls) -> str:
    if controls.summary == "knee" and not controls.matrix.keys() & set(DEPTH_KEYS):
        return f" over one of {', '.join(DEPTH_KEYS)}"
    return " to compare across" if controls.summary == "change" and not controls.matrix else ""

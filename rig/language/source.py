"""A sequence as people write it, and its JSON Schema."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, create_model

from rig.models.actions import Action
from rig.models.documents import keys_of
from rig.models.fields import Count, Flag, InputModel, Name, Percent
from rig.models.review import Day
from rig.models.sequence import SequenceFields, StepFields, SummaryKind

_PARAMETER = {"type": "string", "pattern": r"\$\{[^}]+\}"}


def as_list(values: object) -> object:
    """Returns the value as a list. Text is split at commas, as the command line has no lists."""
    if isinstance(values, str):
        return [value.strip() for value in values.split(",") if value.strip()]
    return values if isinstance(values, list | dict) else [values]


Values = Annotated[list[Any], BeforeValidator(as_list), Field(min_length=1)]


class Claims(InputModel):
    idle_tolerance_percent: Percent = Field(
        10, alias="idle_tolerance", ge=0, le=100, description="Idle power is declared as typical."
    )


class Controls(InputModel):
    """What turns one written step into many."""

    matrix: dict[str, Values] = Field(
        {}, description="Runs it at each combination. A key is a field, or a `${name}` within."
    )
    repeat: Count = Field(1, ge=1, le=1000, description="Runs it all again, and gives the spread.")
    summary: SummaryKind | None = None
    headline: dict[str, Any] | None = Field(
        None, description="The matrix's points that are results in themselves. `{}` is all."
    )
    each_power_state: Flag = Field(False, description="Runs it in each working NVMe power state.")
    claims: Claims | None = Field(None, description="Holds its steps to what the drive declares.")
    day: Day | None = Field(None, description="Works out a laptop's day from its steps.")
    together: Flag = Field(False, description="A resumed run starts it again from its first step.")
    part: Name | None = Field(None, description="A name for `--set only=`.")


class Group(InputModel):
    defaults: dict[str, Any] = Field({}, description="For each step within that has the field.")
    suite: str | None = Field(None, description="A shipped suite, or a file's path.")
    arguments: dict[str, Any] = Field({}, alias="with", description="That suite's parameters.")


class WrittenStepFields(Controls, Group, StepFields):
    steps: list[Any] | None = None


class WrittenSequenceFields(SequenceFields):
    help: dict[str, str] = Field({}, description="A line about each of the `parameters`.")
    scales: dict[str, dict[str, Any]] = Field(
        {}, description="Sets of other defaults, chosen with the parameter `scale`."
    )
    defaults: dict[str, Any] = Field({}, description="For each step that has the field.")


def written_model(actions: Mapping[str, type[Action]]) -> type[InputModel]:
    """Returns the model of a whole file with these kinds of step. It serves only for schemas."""
    fields: dict[str, Any] = {
        f"action_{number}": (action | None, Field(None, alias=key))
        for number, (key, action) in enumerate(actions.items())
    }
    fields["steps"] = "list[WrittenStep] | None", None
    step: Any = create_model("WrittenStep", __base__=WrittenStepFields, **fields)
    return create_model(
        "WrittenSequence",
        __base__=WrittenSequenceFields,
        __doc__="A powerrig sequence. Any value may be `${name}`, for one of its `parameters`.",
        setup=(list[step], []),
        steps=(list[step], ...),
        teardown=(list[step], Field([], description="Runs however the steps end.")),
    )


def json_schema(actions: Mapping[str, type[Action]]) -> dict[str, Any]:
    schema = written_model(actions).model_json_schema()
    for model in (schema, *schema["$defs"].values()):
        for name, field in model.get("properties", {}).items():
            notes = {key: field.pop(key) for key in ("description", "default") if key in field}
            field.pop("title", None)
            model["properties"][name] = notes | {
                "anyOf": [*field.get("anyOf", [field]), _PARAMETER]
            }
    step = schema["$defs"]["WrittenStep"]
    for key in actions:  # a matrix or `defaults` may bring what it needs
        name = step["properties"][key]["anyOf"][0]["$ref"].rpartition("/")[2]
        schema["$defs"][name].pop("required", None)
    matrix = step["properties"]["matrix"]["anyOf"][0]
    matrix["additionalProperties"] = {"type": ["array", "string", "number"]}
    fields = {"enum": sorted({key for action in actions.values() for key in keys_of(action)})}
    for model in (schema, step):
        model["properties"]["defaults"]["propertyNames"] = fields
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema

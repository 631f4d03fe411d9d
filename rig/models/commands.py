"""A command that a bench file offers to sequences by name."""

from pydantic import Field

from rig.models.fields import InputModel


class CommandConfig(InputModel):
    run: list[str] = Field(min_length=1, description="The program and its arguments.")

"""A command that a bench file offers to sequences by name."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from rig.models.fields import MAX_DURATION_S, Flag, InputModel, Seconds


class CommandConfig(InputModel):
    run: Annotated[str | list[str], Field(min_length=1)] = Field(
        description="A line for `sh -c`, or a program and its arguments."
    )
    timeout_s: Seconds = Field(3600, alias="timeout", gt=0, le=MAX_DURATION_S)
    folder: Path | None = Field(None, description="Where it starts. Default: the home folder.")
    writes: Flag = Field(True, description="Whether a plan lists it under DESTROYS.")

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, written: Any) -> Any:
        return {"run": written} if isinstance(written, str | list) else written

    @field_validator("run", mode="before")
    @classmethod
    def _only_text(cls, run: Any) -> Any:
        """YAML reads `[sleep, 5]` with a number in it. Other types lose their spelling."""
        if isinstance(run, list):
            run = [str(word) if type(word) is int else word for word in run]
        if not all(isinstance(word, str) for word in (run if isinstance(run, list) else [run])):
            raise ValueError("a command is text, or a list of words. Put each in quotes.")
        return run

    @field_validator("folder")
    @classmethod
    def _whole_path(cls, folder: Path | None) -> Path | None:
        if folder and not folder.is_absolute():
            raise ValueError("it is a path on the drive's host. Start it with `/`.")
        return folder

    @property
    def words(self) -> list[str]:
        return ["sh", "-c", self.run] if isinstance(self.run, str) else self.run

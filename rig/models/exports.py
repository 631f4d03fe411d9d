"""What to export, and what was exported."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rig.exports.formats import ExportFormat
from rig.models.base import Model
from rig.models.fields import InputModel, Seconds
from rig.models.labels import RunFilter
from rig.models.meta import meta_from


class ExportRequest(InputModel):
    format: ExportFormat = "csv"
    segment: str | None = Field(None, description="Its name or id. Default: the whole run.")
    start_s: Seconds | None = Field(None, ge=0)
    end_s: Seconds | None = Field(None, ge=0)
    raw: bool = Field(False, description="Every sample. The default for parquet and sr.")
    bin: Seconds | None = Field(
        None, gt=0, le=1e7, description="Mean, minimum and maximum of each."
    )
    dialect: Literal["comma", "semicolon"] = Field(
        "comma", description="`semicolon` has decimal commas."
    )
    source: Literal["meter", "logic"] = "meter"
    redact: bool = Field(False, description="Leave out serial numbers and host names.")

    @model_validator(mode="after")
    def _no_contradiction(self) -> Self:
        has_range = (self.start_s, self.end_s) != (None, None)
        if self.raw and self.bin:
            raise ValueError("raw samples have no bins. Ask for one or the other.")
        if self.segment and has_range:
            raise ValueError("a segment has its own start and end. Give it, or them.")
        if self.format == "archive" and (self.segment or has_range or self.bin):
            raise ValueError("an archive is the whole run. For a part, choose another format.")
        if self.format != "csv" and self.dialect != "comma":
            raise ValueError("only CSV has dialects. Leave the dialect out.")
        return self


class ExportNote(Model):
    file_name: str = Field(description="A safe one for it.")
    bin_s: float | None = Field(description="Null for raw samples.")
    simulated: bool
    notes: list[str] = Field(description="What it holds, and what to beware of.")


class TableRequest(InputModel):
    """With no `run`, it takes all that pass the filters."""

    format: Literal["csv", "parquet", "json"] = "csv"
    run: list[str] = Field([], max_length=1000, description="Its id. Give it again for more.")
    meta: list[str] = Field([], max_length=100, description="Exactly, like `build=1.10`.")
    firmware: str | None = Field(None, max_length=200, description="The drive's, exactly.")
    search: str = Field("", max_length=200)
    redact: bool = Field(False, description="Leave out serial numbers and host names.")

    @property
    def run_filter(self) -> RunFilter:
        return RunFilter(self.search, meta_from(self.meta), self.firmware)

"""A report as it is asked for and saved, and what came of it."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from rig.models.base import Model
from rig.models.fields import Capacity, Count, Flag, InputModel, Name, Number, Watts
from rig.models.review import Day

Colour = Annotated[str, StringConstraints(pattern=r"^#[0-9A-Fa-f]{6}$")]
RunKey = Annotated[Name, Field(description="A run's id, or a start that only one id has.")]
Limits = tuple[Number, Number]

MAX_DRIVES = 60
# Okabe and Ito's colours, which people with any common colour blindness can tell apart. Their
# orange is too near the highlight.
_PALETTE = ["#0072B2", "#009E73", "#56B4E9", "#CC79A7", "#555555"]


class Theme(InputModel):
    background: Colour = "#FFFFFF"
    text: Colour = "#1A1A1A"
    grid: Colour = "#DDDDDD"
    warning: Colour = "#9A3B00"
    highlight: Colour = "#D55E00"
    palette: list[Colour] = Field(_PALETTE, min_length=1, description="Bars take the first.")
    font: Annotated[str, StringConstraints(pattern=r"^[\w][\w .-]{0,60}$")] = "DejaVu Sans"
    font_size: Number = Field(9, ge=6, le=14, description="In points, on a chart 8 inches wide.")
    width_px: Count = Field(1600, ge=400, le=4000)
    credit: Name | None = Field(None, description="At the foot of each chart.")


class ReportDrive(InputModel):
    name: Name
    capacity_bytes: Capacity | None = Field(None, alias="capacity")
    rated_power_w: Watts | None = Field(None, alias="rated_power", gt=0)
    tags: list[Name] = []
    runs: list[RunKey] = Field(min_length=1, description="The first that has a test counts.")
    choose: dict[Name, RunKey] = Field({}, description="For a test, another run that counts.")
    entered_as: list[Name] = Field([], description="Its names in entered figures. Default `name`.")


class ReportSpec(InputModel):
    """Give `runs`, which are sorted into drives, or `drives`, or both."""

    version: Literal[1] = 1
    title: Name = "Drive power review"
    runs: list[RunKey] = Field([], max_length=500)
    drives: list[ReportDrive] = Field([], max_length=MAX_DRIVES)
    highlight: Name | None = Field(None, description="A drive's name or run. Default the first.")
    prefer: list[Name] = Field([], description="`RUN` or `TEST=RUN`. Default the newest.")
    by: Name | None = Field(None, description="Parts a drive's `runs` by `firmware` or a meta key.")
    trend: Name | None = Field(
        None, description="Charts runs over `date`, `firmware` or a meta key."
    )
    day: Day | None = Field(None, description="A laptop's day. Default: the highlighted drive's.")
    tests: list[Name] = Field([], description="Only charts whose test has all the words of one.")
    metrics: list[Name] = Field([], description="Only these bar charts.", examples=[["power"]])
    redact: Flag = Field(False, description="Leave out serial numbers and host names.")
    theme: Theme = Field(default_factory=Theme)
    segments: dict[RunKey, Annotated[Count, Field(ge=0)]] = Field(
        {}, description="Of a run, only the first so many count."
    )
    axes: dict[Name, dict[Literal["x", "y", "y2", "y3"], Limits]] = Field(
        {}, description="By chart."
    )

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not (self.runs or self.drives):
            raise ValueError("a report needs `runs` or `drives`. Name a run.")
        if self.by and self.trend:
            raise ValueError("`by` parts a drive's runs, and `trend` joins them. Give one.")
        for chart, axes in self.axes.items():
            if any(low >= high for low, high in axes.values()):
                raise ValueError(f"an axis of {chart} does not rise. Write it like [0, 10].")
        return self


class ChartEntry(Model):
    id: str = Field(description="Its files are charts/ID.png, .svg and .csv.")
    section: str
    test: str
    title: str
    subtitle: str
    simulated: bool
    notes: list[str]


class ReportIndex(Model):
    title: str
    simulated: bool = Field(description="Whether any figure in it is.")
    drives: list[str]
    warnings: list[str] = Field(description="About the report. Each chart has its own notes.")
    charts: list[ChartEntry]
    files: list[str]
    summary: list[list[str]] = Field([], description="The ranking, as text, with headings first.")


class ReportPreview(ReportIndex):
    drive_names: list[str] = Field(description="As `highlight` takes them.")
    highlight: str | None
    has_claims: bool
    test: str
    svg: dict[str, str] = Field(description="That test's charts, by their ids.")
    csv: dict[str, str] = Field(description="Their numbers.")

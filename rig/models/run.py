"""The run document. docs/figures.md defines each figure."""

import functools
import itertools
import math
import uuid
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, computed_field, model_validator

from rig.errors import BadInput, NotFound
from rig.figures.figure import FigureValue
from rig.figures.scatter import mean_scatter
from rig.figures.table import FIGURES
from rig.models.base import Model
from rig.models.documents import nearest_hint
from rig.models.drive import DriveIdentity, Health, PowerCap, PowerUpFigures
from rig.models.error_sources import Band, ErrorSources, LoadFigures
from rig.models.fields import Keep
from rig.models.finding import Finding, WithFindings
from rig.models.idle import IdleFigures
from rig.models.outcomes import (
    ActTrial,
    EnteredFigure,
    Gate,
    LimitCheck,
    Outcome,
    ReplayFigures,
    Result,
)
from rig.models.patterns import Distribution, Periodic, SingleIos
from rig.models.power_loss import PowerLoss
from rig.models.review import CopyFigures
from rig.models.segment_labels import segment_labels
from rig.models.test_id import Role, TestId
from rig.models.upgrade import upgraded
from rig.units import rough_duration, scale_for

RunState = Literal["queued", "running", "finished", "failed", "cancelled", "interrupted"]
SegmentKind = Literal["workload", "idle", "window"]

SIMULATOR_LABEL = "powerrig simulator"
"""Every simulated instrument has this in its name."""
METER_SOURCE, LOGIC_SOURCE = "meter", "logic"
FIXTURE_SERIAL = "Fixture serial"
ZERO_TEST = TestId(kind="zero")


def new_id() -> str:
    return str(uuid.uuid4())


def now() -> datetime:
    return datetime.now(UTC)


class Channel(Model):
    """One stored column. In `unit`, it is raw x scale x gain + offset + its band's shift."""

    column: str
    name: str
    type: Literal["voltage", "current", "power", "digital", "time"]
    rail: str | None = Field(None, description="A power channel with no rail is the total.")
    unit: Literal["V", "A", "W", "s", ""]
    dtype: str = Field(examples=["<i4"])
    scale: float = Field(1, gt=0)
    gain: float = Field(1, gt=0)
    offset: float = 0
    clips_at_zero: bool = Field(False, description="The instrument cannot report less.")
    full_scale: float | None = Field(
        None, gt=0, description="A raw value this large, of either sign, is an overload."
    )
    supply_limit: float | None = Field(
        None, gt=0, description="At this raw value the supply holds the current down."
    )
    accuracy: list[Band] | None = Field(None, description="Lowest first. Empty if it is unknown.")

    @property
    def has_shifts(self) -> bool:
        return any(band.shift for band in self.accuracy or ())

    def is_overloaded(self, lowest_raw: float, highest_raw: float) -> bool:
        return (
            self.full_scale is not None and max(-float(lowest_raw), highest_raw) >= self.full_scale
        )


class Peak(Model):
    mean_w: float
    start_s: float
    length_s: float = Field(description="The nearest whole number of samples.")


class RailFigures(Model):
    mean_w: float | None = None
    mean_v: float | None = None
    min_v: float | None = None
    max_v: float | None = None
    mean_a: float | None = None
    min_a: float | None = None
    max_a: float | None = None
    used: bool = Field(True, description="Whether it counts towards the total.")


class LineFigures(Model):
    high_share: float = Field(description="Of the window's samples.")
    uncertainty_s: float = Field(description="Of each edge, where the line has its own clock.")


class ZeroFigures(Model):
    """What a rail reads with no load. Null where that could not be found."""

    offset_a: float | None = Field(None, description="Calibrate with its negative.")
    offset_w: float | None = None
    noise_a: float | None = Field(None, description="The standard deviation of one sample.")
    noise_w: float | None = None
    uncertainty_a: float | None = Field(None, description="How far the offset can be trusted.")
    clipped_share: float = Field(description="Of samples, at the meter's floor of zero.")


class PowerFigures(WithFindings):
    start_s: float
    end_s: float
    samples: int
    coverage: float = Field(description="The share of the window that has samples.")
    exact: bool = Field(description="False when thinned data widened the window to whole bins.")
    mean_w: float | None = Field(description="Null if the window has no samples, or an overload.")
    min_w: float | None
    energy_j: float | None
    peak_w: dict[str, float | None] = Field(
        description="The highest moving mean over each named window.",
        examples=[{"sample": 9.1, "100us": 7.9, "1ms": 6.0, "100ms": 4.4, "1s": 4.2, "10s": None}],
    )
    peaks: dict[str, Peak | None] = Field(description="The same peaks, with their times.")
    rails: dict[str, RailFigures]
    lines: dict[str, LineFigures] = {}
    overloaded: list[str] = Field(
        [], description="Channels that reached the top of their range. What rests on them is null."
    )
    simulated: bool = False
    errors: ErrorSources | None = Field(None, description="What its error bars are made from.")


class TraceView(Model):
    """Point k covers edges_s[k] to edges_s[k + 1]. A point inside a gap is null."""

    edges_s: list[float]
    samples: list[int]
    min_w: list[float | None]
    mean_w: list[float | None]
    max_w: list[float | None]
    exact: bool
    simulated: bool = False


class Transfer(Model):
    ios: int
    iops: float
    mb_per_s: float = Field(description="MB is 10^6 bytes.")
    latency_us: dict[str, float] = Field(
        examples=[{"mean": 506, "p50": 495, "p99": 720, "p99.99": 1400, "max": 1525}]
    )
    latency_range_us: dict[str, tuple[float, float]] = Field(
        {}, description="The 95% intervals that the engine's histogram gives."
    )


class IoSeries(Model):
    """Equal intervals that fill the segment."""

    interval_s: float
    read_iops: list[float]
    write_iops: list[float]
    mean_w: list[float | None] = Field([], description="Null in a gap.")

    def part(self, intervals: slice) -> "IoSeries":
        lists = {
            key: getattr(self, key)[intervals] for key in ("read_iops", "write_iops", "mean_w")
        }
        return IoSeries(interval_s=self.interval_s, **lists)

    @functools.cached_property
    def scatters(self) -> dict[str, float | None]:
        """Each mean's scatter as a share of it: `read`, `write`, `both`, `power`, `per_watt`."""
        reads, writes = np.array(self.read_iops), np.array(self.write_iops)
        watts = np.array(self.mean_w or np.full(len(reads), np.nan), np.float64)
        is_read = ~np.isnan(watts)
        series = {"read": reads, "write": writes, "both": reads + writes, "power": watts[is_read]}
        shares = {name: it / it.mean() for name, it in series.items() if it.sum() > 0}
        if {"both", "power"} <= shares.keys():
            shares["per_watt"] = shares["both"][is_read] - shares["power"]
        return {name: mean_scatter(shares.get(name, [])) for name in [*series, "per_watt"]}


class EngineInfo(Model):
    name: Literal["fio", "builtin", "act_storage", "replay"] | str
    version: str
    io_engine: str
    job: str | None = Field(None, description="The job file that fio was given.")


class IoFigures(Transfer):
    """Reads and writes together, and each apart."""

    read: Transfer | None
    write: Transfer | None
    series: IoSeries
    engine: EngineInfo
    cpu_limited: bool | None = Field(None, description="The host may have held the drive back.")
    cached: bool = Field(
        False, description="It went through the page cache, so it has no work per watt."
    )
    edge_uncertainty_s: float | None = Field(None, description="By the engine's own clock.")


class Efficiency(Model):
    kiops_per_w: float
    mb_per_s_per_w: float


class Sync(Model):
    method: str
    uncertainty_s: float = Field(description="Of each edge of the segment.")


BY_SAMPLE = Sync(method="sample index", uncertainty_s=0)


class Precision(Model):
    """How a step fared that measured until its mean power's scatter was small enough."""

    asked_w: float
    scatter_w: float | None
    reached: bool
    spent_s: float = Field(description="In all its rounds. The segment is the last one.")


class Segment(WithFindings):
    id: str = Field(default_factory=new_id)
    name: str
    kind: SegmentKind
    step: int | None = Field(None, description="From 0, through set-up, steps and teardown.")
    phase: Literal["setup", "steps", "teardown"] | None = None
    point: dict[str, Any] = Field({}, description="Its value of each matrix.")
    repetition: int | None = None
    meta: dict[str, str] = Field({}, description="What a script said of it, beside the run's own.")
    attempt: int = 1
    superseded: bool = Field(False, description="A later attempt or analysis took its place.")
    added: bool = Field(False, description="It was laid over the trace afterwards.")
    test: TestId
    role: Role = Field("test", description="The part that it plays in a method.")
    parameters: dict[str, Any] = {}
    is_one_job: bool = Field(
        False, description="It is a whole job, and no sample of a steady load."
    )
    start_s: float
    end_s: float
    power: PowerFigures
    io: IoFigures | None = None
    efficiency: Efficiency | None = None
    idle: IdleFigures | None = None
    power_up: PowerUpFigures | None = None
    distribution: Distribution | None = None
    periodic: list[Periodic] | None = Field(None, description="In an idle step; costliest first.")
    single_ios: SingleIos | None = None
    power_loss: PowerLoss | None = None
    copy_job: CopyFigures | None = None
    act: ActTrial | None = None
    replay: ReplayFigures | None = None
    drive_condition: str | None = Field(None, description="What the run had made of the drive.")
    cap: PowerCap | None = None
    health: Health | None = None
    settings: dict[str, str] = Field({}, description="The drive's and its link's, as read back.")
    zero: dict[str, ZeroFigures] | None = Field(None, description="By rail, in a zero run.")
    calibration: dict[str, LoadFigures] | None = Field(
        None, description="By rail, across resistors."
    )
    precision: Precision | None = None
    sync: Sync

    @computed_field(description="The same for the same test on any drive.")  # type: ignore[prop-decorator]
    @property
    def test_key(self) -> str:
        return self.test.key

    @computed_field(description="Those that apply to it, by key.")  # type: ignore[prop-decorator]
    @property
    def figures(self) -> dict[str, FigureValue]:
        return {key: value for key, figure in FIGURES.items() if (value := figure.of(self))}


class WindowFigures(PowerFigures):
    @computed_field(description="The same with their error bars, by key.")  # type: ignore[prop-decorator]
    @property
    def figures(self) -> dict[str, FigureValue]:
        return self.as_segment("").figures

    @computed_field(description="The texts of those in watts, all in one unit.")  # type: ignore[prop-decorator]
    @property
    def watt_texts(self) -> dict[str, str]:
        factor, unit = scale_for(self.mean_w or 1, "W")
        watts = {key: it for key, it in self.figures.items() if it.unit == "W"}
        return {
            key: it.text if it.withheld else f"{it.digits(factor)} {unit}"
            for key, it in watts.items()
        }

    def as_segment(self, name: str) -> Segment:
        return Segment(
            name=name,
            kind="window",
            test=TestId.of_window(name),
            start_s=self.start_s,
            end_s=self.end_s,
            power=PowerFigures(**dict(self)),
            sync=BY_SAMPLE,
            findings=self.findings,
        )


class MeterIdentity(Model):
    url: str
    model: str | None = None
    serial: str | None = None
    simulated: bool = False
    details: dict[str, str] = {}

    @property
    def key(self) -> str:
        """Names the one instrument that does the measuring, however it is reached."""
        parts = self.model, self.serial or self.url, self.details.get(FIXTURE_SERIAL)
        return ", ".join(filter(None, parts))


class ClockFit(Model):
    """The meter's clock against the host's CLOCK_MONOTONIC."""

    first_sample_monotonic_s: float
    drift_ppm: float = Field(description="Positive when the meter's clock is slow.")
    uncertainty_s: float


class SyncCalibration(Model):
    """The meter's fixed delay, bounded by how soon its power rose after a read."""

    reads: int = Field(description="Whose rise was found.")
    delay_bound_s: float
    uncalibrated_s: float = Field(description="The bound from the start command alone.")


class Capture(Model):
    """One unbroken stream from a source."""

    folder: str = Field(description="Relative to the run's folder.")
    start_s: float = Field(0, description="The run time of its first sample.")
    started_at: datetime | None = None
    period_s: float
    polled: bool = Field(False, description="Readings were asked for one by one, not streamed.")
    samples: int = 0
    keep: Keep
    pruned: bool = Field(False, description="Its samples were deleted later on. Its bins remain.")
    checksum: str | None = Field(None, description="The SHA-256 of its checksums, once it ended.")
    channels: list[Channel]
    gaps: list[tuple[int, int]] = Field([], description="Missing sample indices, as [from, to).")
    clock: ClockFit | None = None
    calibration: SyncCalibration | None = None
    settings: dict[str, Any] = Field({}, description="As read back from the instrument.")

    @property
    def end_s(self) -> float:
        missing = sum(stop - start for start, stop in self.gaps)
        return self.start_s + (self.samples + missing) * self.period_s


class Source(Model):
    name: str
    meter: MeterIdentity | None = None
    captures: list[Capture] = []

    @computed_field(description="How long each pause between two captures really was.")  # type: ignore[prop-decorator]
    @property
    def pauses_s(self) -> list[float | None]:
        return [
            max((after.started_at - it.started_at).total_seconds() - (it.end_s - it.start_s), 0)
            if it.started_at and after.started_at
            else None
            for it, after in itertools.pairwise(self.captures)
        ]

    @property
    def is_logic(self) -> bool:
        return self.name == LOGIC_SOURCE


class Mark(Model):
    name: str
    time_s: float
    uncertainty_s: float
    meta: dict[str, str] = {}


class LogEntry(Model):
    at: datetime = Field(default_factory=now)
    text: str


class UnsupportedStep(Model):
    step: int
    name: str
    test: TestId
    reason: str

    @computed_field  # type: ignore[prop-decorator]
    @property
    def test_key(self) -> str:
        return self.test.key


class DriveFault(Model):
    step: int
    name: str
    reason: str


class HostClock(Model):
    """An ssh host's CLOCK_MONOTONIC against ours."""

    offset_s: float
    drift_ppm: float | None = Field(description="Positive if it is fast. Null until it shows.")
    uncertainty_s: float


class HostSystem(Model):
    """The computer that the drive is attached to."""

    cpu: str
    cpu_count: int
    memory_bytes: int
    kernel: str
    os: str
    fio: str | None
    clock: HostClock | None = None


class Progress(Model):
    step: int = Field(description="From 0.")
    steps: int
    name: str
    elapsed_s: float
    remaining_s: float | None = Field(description="Null for an open-ended recording.")
    longest_s: float | None = Field(None, description="What may remain, with open-ended steps.")
    is_late: bool = Field(False, description="The step has run well over its plan.")

    @computed_field(description="The time left, in words.")  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        if self.remaining_s is None:
            return f"{rough_duration(int(self.elapsed_s))} so far"
        left_s = math.ceil(self.remaining_s)
        if self.longest_s and self.longest_s > 1.25 * left_s + 2:
            longest = rough_duration(math.ceil(self.longest_s))
            return (
                f"{rough_duration(left_s)} to {longest} left" if left_s else f"up to {longest} left"
            )
        if self.is_late:
            return (
                f"slower than planned, over {rough_duration(left_s)} left"
                if left_s
                else "slower than planned"
            )
        return f"about {rough_duration(left_s)} left" if left_s else "nearly done"


class RunSummary(WithFindings):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    id: str = Field(default_factory=new_id)
    name: str
    kind: Literal["sequence", "recording", "import", "entered"]
    state: RunState = "queued"
    error: str | None = None
    simulated: bool = False
    created_at: datetime = Field(default_factory=now)
    started_at: datetime | None = None
    ended_at: datetime | None = None
    period_s: float | None = Field(None, description="Of the primary meter.")
    samples: int = Field(0, description="Of the primary meter.")
    progress: Progress | None = None
    attempt: int = Field(1, description="One more for each resume.")
    verdict: Outcome | None = Field(None, description="The worst of its checks, once it has ended.")
    tags: list[str] = []
    meta: dict[str, str] = Field({}, examples=[{"build": "1.10"}])
    owner: str | None = Field(None, description="Who started it: a token's name, or a user.")

    @model_validator(mode="before")
    @classmethod
    def _from_any_release(cls, document: Any) -> Any:
        return upgraded(document) if isinstance(document, dict) else document

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")


class Run(RunSummary):
    segments: list[Segment] = []
    results: list[Result] = []
    checks: list[LimitCheck] = Field([], description="One for each limit, and a gate's.")
    gate: Gate | None = None
    drive_fault: DriveFault | None = Field(None, description="An I/O error, or a limit's trip.")
    steps_done: list[int] = []
    unsupported: list[UnsupportedStep] = Field([], description="Steps that have no segment.")
    log: list[LogEntry] = Field(
        [], description="Each erase, TRIM and power cut, before it is done."
    )
    marks: list[Mark] = []
    sources: list[Source] = Field([], description="The first is the primary meter.")
    drive: DriveIdentity | None = None
    bench: dict[str, Any] | None = None
    sequence: dict[str, Any] | None = Field(None, description="As run, parameters filled in.")
    software: dict[str, str] = {}
    system: HostSystem | None = None
    entered: list[EnteredFigure] = Field([], description="Typed in, and not measured here.")

    @property
    def capture(self) -> Capture | None:
        """The primary meter's latest capture, once there is one."""
        return self.sources[0].captures[-1] if self.sources and self.sources[0].captures else None

    @property
    def captures(self) -> list[Capture]:
        """Of every source."""
        return [capture for source in self.sources for capture in source.captures]

    @property
    def logic_capture(self) -> Capture | None:
        return next((s.captures[-1] for s in self.sources if s.is_logic and s.captures), None)

    @property
    def current_segments(self) -> list[Segment]:
        return [segment for segment in self.segments if not segment.superseded]

    def spoiling(self, segment: Segment, key: str) -> list[Finding]:
        """The findings, of the segment or of the whole run, that spoil one of its figures."""
        return [finding for finding in segment.findings + self.findings if key in finding.spoils]

    def labelled_segments(self) -> list[tuple[str, Segment]]:
        segments = self.current_segments
        return list(zip(segment_labels(segments), segments, strict=True))

    def segment_named(self, name: str) -> Segment:
        """Takes its name as it is printed, like `power-up #2`."""
        labelled = self.labelled_segments()
        found = [pair for pair in labelled if pair[0] == name]
        found = found or [pair for pair in labelled if pair[1].name == name]
        if not found:
            hint = nearest_hint(name, [label for label, _ in labelled])
            raise NotFound(f"The run has no segment {name!r}. {hint}")
        if len(found) > 1:
            choices = " or ".join(repr(label) for label, _ in found[:3])
            raise BadInput(f"{len(found)} segments have that name. Say {choices}.", "segment")
        return found[0][1]

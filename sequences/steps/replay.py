"""The `replay` step."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from rig.analysis.step_results import figure_text, result
from rig.errors import BadInput, Unsupported
from rig.figures.figure import Measurement
from rig.kinds.step import PlanState, StepContext, StepKind
from rig.language.library import file_label
from rig.language.naming import CAP_KEYS
from rig.models.actions import IO_MEASURED, UnderSettings
from rig.models.fields import MAX_DURATION_S, Count, Flag, Name, Seconds
from rig.models.outcomes import ReplayFigures, Result
from rig.models.run import Segment
from rig.models.sequence import Step
from rig.models.test_id import TestId
from rig.protocols import Checkpoint, IoResult, IoTarget
from rig.replays.records import fitted, load_replay, writes

_DIGEST = "^[0-9a-f]{64}$"


class Replay(UnderSettings):
    """Sends a recorded trace's I/O to the target, whatever it was recorded on."""

    file: str | None = Field(
        None, description="A fio iolog (version 2 or 3) or a binary blktrace (`blkparse -d`)."
    )
    id: str | None = Field(
        None, pattern=_DIGEST, description="The id from `POST /replays`, in place of a file."
    )
    label: Name | None = Field(None, description="Its name in reports; by default the file's.")
    queue_depth: Count = Field(
        32, ge=1, le=1024, description="The most I/Os that may be under way."
    )
    longest_gap_s: Seconds | None = Field(
        None, alias="longest_gap", ge=0, le=MAX_DURATION_S, description="Cuts pauses to this."
    )
    wrap: Flag = Field(
        False, description="Folds offsets beyond the target back into it, instead of refusing them."
    )

    @model_validator(mode="before")
    @classmethod
    def _id_for_a_file(cls, fields: Any) -> Any:
        """So that one parameter of a suite serves the command line and REST."""
        file = fields.get("file") if isinstance(fields, dict) else None
        return fields | {"file": None, "id": file} if re.fullmatch(_DIGEST, str(file)) else fields

    @property
    def is_one_job(self) -> bool:
        return True

    @property
    def writes(self) -> bool:
        """It may. Only the stored trace can tell."""
        return self.id is not None

    @property
    def measures(self) -> set[Measurement]:
        return IO_MEASURED | {"replay"}

    @property
    def test_id(self) -> TestId:
        settings = [(self.id or "none")[:16], f"qd{self.queue_depth}"]
        if self.longest_gap_s is not None:
            settings.append(f"gap{self.longest_gap_s:g}")
        title = f"replay of {self.label}" if self.label else "replay"
        return TestId(kind="replay", settings=settings, title=title)

    def with_paths(self, locate: Callable[[str], Path]) -> Self:
        return self.model_copy(update={"file": str(locate(self.file))}) if self.file else self

    def with_uploads(self, store_replay: Callable[[str], str]) -> Self:
        if not self.file:
            return self
        label = self.label or file_label(Path(self.file).name)
        return self.model_copy(update={"file": None, "id": store_replay(self.file), "label": label})


def plan(replay: Replay, state: PlanState) -> None:
    if replay.file:
        raise BadInput("a service opens no path. POST it to /replays, and give its `id`.", "file")
    if replay.id is None:
        raise Unsupported("No trace was given to replay.")
    ios, planned = load_replay(state.replays_folder, replay.id), state.planned
    planned.overwrites, planned.engine = writes(ios), "replay"
    ios, _ = fitted(ios, state.target(planned.overwrites), replay.longest_gap_s, replay.wrap)
    planned.planned_s = float(ios["time_ns"][-1]) / 1e9


def run(replay: Replay, context: StepContext) -> Iterator[Segment]:
    assert replay.id
    ios = load_replay(context.replays_folder, replay.id)
    ios, notes = fitted(ios, context.target(writes(ios)), replay.longest_gap_s, replay.wrap)
    found: list[ReplayFigures] = []

    def work(target: IoTarget, checkpoint: Checkpoint) -> IoResult:
        context.meter.expect_edge(0)
        sent, figures = context.engines.replayer.run(ios, replay.queue_depth, target, checkpoint)
        found.append(figures)
        return sent

    segment = context.run_io(work, replay)
    assert segment
    segment.replay = found[0]
    segment.add_findings(notes)
    yield segment


def results(_: Replay, step: Step, segments: list[Segment]) -> Iterator[Result]:
    found = (segment := segments[0]).replay
    assert found
    energy_j = segment.power.energy_j
    keys = "busy_throughput", "latency_mean", "energy"
    rate, latency, energy = (figure_text(segment, key) for key in keys)
    text = f"{rate} over {found.busy_s:.4g} s of busy time, a service time of {latency}"
    text += f", and {energy}"
    figures = found.model_dump() | {"energy_j": energy_j}
    yield result("replay", segment.name, segment.test_key, [segment], figures, text)


KIND = StepKind(
    Replay,
    run,
    plan=plan,
    title_keys=CAP_KEYS,
    results=results,
    applies_settings=True,
    reads_smart=True,
)

"""The connection through which a script uses a bench."""

import contextlib
import os
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from rig.analysis.diff import diff_runs
from rig.client.baselines import Runs, baseline_request, gate_request
from rig.client.own_service import PathLike, own_service
from rig.client.recording import Recording
from rig.client.remote import RemoteBench
from rig.errors import BadInput, InstrumentError, Refused, RigError
from rig.gate.tolerances import Written as Tolerances
from rig.gate.tolerances import as_texts
from rig.language.kinds import StepKinds
from rig.language.library import Library, with_stored_replays
from rig.models.baseline import BaselineSummary
from rig.models.diff import Diff
from rig.models.documents import Document
from rig.models.events import EventRequest, Events, Stretch
from rig.models.explanation import Explanation
from rig.models.exports import TableRequest
from rig.models.fields import Keep
from rig.models.labels import RunChange, RunFilter
from rig.models.meta import checked_meta, meta_pairs
from rig.models.power import PowerChange, PowerState
from rig.models.requests import Plan, RecordingRequest
from rig.models.run import Run, RunSummary, Segment, TraceView, WindowFigures
from rig.models.sequence import Sequence

Written = PathLike | Mapping[str, Any]
"""A suite's name, a file's path, or a sequence as a dictionary."""
Side = RunSummary | str | Iterable[RunSummary | str]
Window = Segment | str | tuple[float | None, float | None] | None
Meta = Mapping[str, str] | None

_POLL_S = 0.1
_OPEN: "weakref.WeakSet[Connection]" = weakref.WeakSet()


def connect(
    url: str | None = None,
    *,
    bench: PathLike | None = None,
    simulator: str | None = None,
    data: PathLike | None = None,
    token: str | None = None,
    pin: str | None = None,
) -> "Connection":
    """Connects to `url` or $RIG_URL. With neither, it starts a service, simulated by default."""
    if (url and (bench or simulator or data)) or (bench and simulator):
        raise BadInput("Give one of `url`, `bench` and `simulator`. A service keeps its own data.")
    if url and not str(url).startswith(("http://", "https://")):
        raise BadInput(f"{url} is not a service's URL. For a bench file, write `bench=...`.")
    if not (bench or simulator or data):
        url = url or os.environ.get("RIG_URL")
    with contextlib.ExitStack() as stack:
        if url:
            client = RemoteBench(url, token, pin)
        else:
            client = RemoteBench(*stack.enter_context(own_service(bench, data, simulator)))
        stack.callback(client.close)
        client.recordings.clock_ns()  # so that a wrong address shows here
        return Connection(client, stack.pop_all())


def connection_that_started(run_id: str) -> "Connection | None":
    return next((it for it in _OPEN if run_id in it.started), None)


class Connection:
    def __init__(self, client: RemoteBench, owned: contextlib.ExitStack) -> None:
        self._client, self._owned = client, owned
        self._recording: Recording | None = None
        self._kinds = StepKinds()
        self.meta: dict[str, str] = {}  # each run that it starts gets these
        self.started: list[str] = []  # the ids of those runs
        _OPEN.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        _OPEN.discard(self)
        self._owned.close()

    def plan(self, sequence: Written, /, **parameters: object) -> Plan:
        """Checks a sequence and returns what it would do, without running it."""
        return self._client.sequences.plan(self._load(sequence, parameters))

    def start(self, sequence: Written, /, **parameters: object) -> Run:
        """The keyword `meta`, with a dictionary, is the run's metadata and no parameter."""
        own: Any = parameters.pop("meta") if isinstance(parameters.get("meta"), Mapping) else {}
        meta = checked_meta({**self.meta, **own})
        return self._own(self._client.sequences.start(self._load(sequence, parameters), meta))

    def run(self, sequence: Written, /, **parameters: object) -> Run:
        """Runs a sequence and returns the ended run, even if it failed. Ctrl-C cancels it."""
        self._check_not_recording()
        return self._wait_or_cancel(self.start(sequence, **parameters))

    def resume(self, run: RunSummary | str) -> Run:
        self._check_not_recording()
        return self._wait_or_cancel(self._own(self._client.sequences.resume(_id(run))))

    def wait(self, run: RunSummary | str) -> Run:
        while not self._client.runs.get(_id(run), first_segment=None).ended:
            time.sleep(_POLL_S)
        return self.get(run)

    def cancel(self, run: RunSummary | str) -> Run:
        return self.wait(self._client.cancel(_id(run)))

    def get(self, run: RunSummary | str) -> Run:
        return self._client.runs.get(_id(run))

    def runs(
        self, limit: int = 100, meta: Meta = None, firmware: str | None = None
    ) -> list[RunSummary]:
        return self._client.runs.newest(limit, 0, RunFilter("", checked_meta(meta), firmware))

    def label(self, run: RunSummary | str, **change: object) -> Run:
        """Applies any of `name`, `add_tags`, `remove_tags` and `meta`."""
        return self._client.runs.change(_id(run), Document("", change).validate(RunChange))

    def table(self, runs: Side = (), meta: Meta = None, firmware: str | None = None) -> pa.Table:
        """Returns a row for each segment of those runs, or of all that match."""
        filters = {"meta": meta_pairs(checked_meta(meta)), "firmware": firmware}
        asked = Document("", {"format": "parquet", "run": _ids(runs), **filters})
        content = b"".join(self._client.runs.table(asked.validate(TableRequest)))
        return pq.read_table(pa.BufferReader(content))

    def add_baseline(
        self,
        name: str,
        runs: Runs,
        tolerance: Tolerances = None,
        accept: Iterable[str] = (),
        replace: bool = False,
    ) -> BaselineSummary:
        """Stores a baseline of runs, their ids, or files."""
        criteria = {"tolerances": as_texts(tolerance), "accept": list(accept)}
        request = baseline_request(runs, name=name, replace=replace, **criteria)
        return self._client.runs.add_baseline(request)

    def gate(
        self,
        run: RunSummary | str,
        baseline: Runs,
        tolerance: Tolerances = None,
        accept: Iterable[str] = (),
    ) -> Run:
        """Holds the run against a baseline's name, a file or runs, and stores the result."""
        return self._client.runs.gate(_id(run), gate_request(baseline, tolerance, accept))

    @contextlib.contextmanager
    def record(
        self, name: str = "recording", keep: Keep = "full", meta: Meta = None
    ) -> Iterator[Recording]:
        """Captures while the block runs. It begins once samples flow, after any run before it."""
        asked = {"name": name, "keep": keep, "meta": {**self.meta, **(meta or {})}}
        request = Document("", asked).validate(RecordingRequest)
        self._check_not_recording()
        run = self._own(self._client.recordings.start(request))
        recording = self._recording = Recording(self._client, run.id)
        try:
            while run.progress is None:
                if run.ended:
                    raise InstrumentError(f"The recording did not start. {run.error}")
                time.sleep(_POLL_S)
                run = self._client.runs.get(run.id, first_segment=None)
            yield recording
        except BaseException:
            with contextlib.suppress(RigError):
                self.cancel(run)
            raise
        if (ended := recording.stop()).state != "finished":
            raise InstrumentError(f"The recording {ended.id} is {ended.state}. {ended.error}")

    def power(self, **change: object) -> PowerState:
        """Applies any of `on`, `cycle`, `mode`, `volts` and `pattern`, and returns the outputs."""
        return self._client.change_power(Document("", change).validate(PowerChange))

    def diff(self, first: Side, second: Side) -> Diff:
        """Like `rig.diff`, but takes the ids of this service's runs too."""
        return diff_runs(*(list(map(self.get, _ids(side))) for side in (first, second)))

    def stats(self, run: RunSummary | str, window: Window = None) -> WindowFigures:
        return self._client.runs.stats(_id(run), *self._edges_s(run, window))

    def events(
        self, run: RunSummary | str, above: str, window: Window = None, **options: object
    ) -> Events:
        """The options are `over`, `rail`, `limit` and `offset`."""
        asked = Document("", {"above": above, **options, **_stretch(window)})
        return self._client.runs.events(_id(run), asked.validate(EventRequest))

    def explain(self, run: RunSummary | str, window: Window = None) -> Explanation:
        return self._client.runs.explain(_id(run), Document("", _stretch(window)).validate(Stretch))

    def view(self, run: RunSummary | str, window: Window = None, points: int = 1000) -> TraceView:
        return self._client.runs.view(_id(run), *self._edges_s(run, window), points)

    def arrow(self, run: RunSummary | str, window: Window = None) -> pa.Table:
        """Returns every sample: `time_s`, `power_w`, and rail columns like `5V_v` and `5V_a`."""
        return pa.ipc.open_stream(
            self._client.runs.arrow_stream(_id(run), *self._edges_s(run, window))
        ).read_all()

    def numpy(self, run: RunSummary | str, window: Window = None) -> dict[str, NDArray[Any]]:
        """Returns the columns of `arrow` as NumPy arrays."""
        table = self.arrow(run, window)
        return {name: np.asarray(table[name]) for name in table.column_names}

    def _own(self, run: Run) -> Run:
        self.started.append(run.id)
        return run

    def _check_not_recording(self) -> None:
        if (
            self._recording
            and not self._client.runs.get(self._recording.id, first_segment=None).ended
        ):
            raise Refused(
                "Runs take turns, so this would wait for ever behind your own recording. Call its "
                "`stop()` first. A sequence captures for itself."
            )

    def _edges_s(self, run: RunSummary | str, window: Window) -> tuple[float | None, float | None]:
        if isinstance(window, str):
            window = self.get(run).segment_named(window)
        if isinstance(window, Segment):
            return window.start_s, window.end_s
        return window or (None, None)

    def _wait_or_cancel(self, run: Run) -> Run:
        try:
            return self.wait(run)
        except KeyboardInterrupt:
            self.cancel(run)
            raise

    def _load(self, written: Written, parameters: Mapping[str, object]) -> Sequence:
        library = Library(
            [suite.name for suite in self._client.sequences.suites()],
            self._client.sequences.suite,
            self._kinds,
        )
        parameters = {
            k: str(it) if isinstance(it, os.PathLike) else it for k, it in parameters.items()
        }

        def simulates(profile: str) -> bool:
            return self._client.state().simulates(profile)

        if isinstance(written, Mapping):
            sequence = library.build(Document("The sequence", written), parameters, simulates)
        else:
            sequence = library.load(os.fspath(written), parameters, simulates)
        return with_stored_replays(sequence, self._client.runs.add_replay)


def _id(run: RunSummary | str) -> str:
    return run if isinstance(run, str) else run.id


def _ids(side: Side) -> list[str]:
    return [_id(side)] if isinstance(side, RunSummary | str) else list(map(_id, side))


def _stretch(window: Window) -> dict[str, object]:
    if isinstance(window, Segment | str):
        return {"segment": window if isinstance(window, str) else window.id}
    return dict(zip(("start_s", "end_s"), window or (), strict=False))

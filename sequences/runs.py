"""The runs in a data directory on this computer."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from rig.models.baseline import Baseline, BaselineRequest, BaselineSummary, GateRequest
from rig.models.events import EventRequest, Events, Stretch
from rig.models.explanation import Explanation
from rig.models.exports import ExportNote, ExportRequest, TableRequest
from rig.models.fields import KeptBins
from rig.models.labels import ANY_RUN, DriveChange, DriveLabel, RunChange, RunFilter
from rig.models.reports import ReportIndex, ReportPreview, ReportSpec
from rig.models.requests import StoredReplay
from rig.models.run import Run, RunSummary, TraceView, WindowFigures
from rig.models.upkeep import AuditEntry, Pruning, Verification
from rig.models.views import LinesView
from rig.plugins import Kinds
from rig.replays.formats import read_replay
from rig.replays.records import save_replay
from rig.service import Progress
from rig.storage.store import Store
from rig.storage.trace.batches import sample_batches
from rig.storage.windows import window_figures, window_lines, window_parts, window_view
from rig.text import Upload
from sequences.runner.recovery import recover

ItemT = TypeVar("ItemT")


@contextlib.contextmanager
def open_runs(data_folder: Path | None) -> Iterator["LocalRuns"]:
    """Opens the stored runs, after ending any whose process died while they were running."""
    store = Store(data_folder)
    with contextlib.closing(store.catalog):
        recover(store)
        yield LocalRuns(store)


class LocalRuns:
    def __init__(self, store: Store) -> None:
        self.store = store

    def newest(self, limit: int, offset: int = 0, wanted: RunFilter = ANY_RUN) -> list[RunSummary]:
        if wanted.search:
            self.store.drives.match_new_runs()  # as their drives' names are searched too
        return self.store.catalog.newest(limit, offset, wanted)

    def get(self, run_id: str, first_segment: int | None = 0) -> Run:
        return self.store.run(run_id, first_segment)

    def change(self, run_id: str, change: RunChange) -> Run:
        self.store.catalog.relabel(self.store.catalog.summary(run_id).id, change)
        return self.get(run_id)

    def delete(self, run_id: str) -> None:
        self.store.delete(run_id)

    def baselines(self) -> list[BaselineSummary]:
        return [self.baseline(name).summary for name in self.store.baselines.names()]

    def baseline(self, name: str) -> Baseline:
        return self.store.baselines.get(name)

    def add_baseline(self, request: BaselineRequest) -> BaselineSummary:
        from rig.gate.baselines import check_name, make_baseline

        check_name(request.name)
        self.store.baselines.save(made := make_baseline(request, self), request.replace)
        runs = ", ".join(run.id[:8] for run in made.runs)
        self.store.audit.add(f"Made the baseline {made.name} of {runs}.")
        return made.summary

    def delete_baseline(self, name: str) -> None:
        self.store.baselines.delete(name)
        self.store.audit.add(f"Deleted the baseline {name}.")

    def gate(self, run_id: str, request: GateRequest) -> Run:
        from rig.gate.baselines import baseline_for
        from rig.gate.judge import gated

        baseline = baseline_for(request, self)
        with self.store.holding_ended(run_id) as held:
            run = gated(self.get(held.id), baseline)
            self.store.catalog.save(run)
        assert run.gate
        against = baseline.name or ", ".join(it.id[:8] for it in baseline.runs)
        criteria = "".join(f", {it}" for it in [*baseline.tolerances, *baseline.accept])
        self.store.audit.add(f"Gated against {against}{criteria}: {run.gate.outcome}.", run.id)
        return run

    def add_replay(self, path: Path, label: str) -> StoredReplay:
        return save_replay(self.store.replays_folder, read_replay(path, label))

    def stats(self, run_id: str, start_s: float | None, end_s: float | None) -> WindowFigures:
        with self._reading(run_id, None) as run:
            return window_figures(self.store, run, start_s, end_s)

    def events(self, run_id: str, request: EventRequest) -> Events:
        from rig.storage.events import find_events

        with self._reading(run_id, 0) as run:
            return find_events(self.store, run, request)

    def explain(self, run_id: str, stretch: Stretch) -> Explanation:
        from rig.storage.explaining import explain

        with self._reading(run_id, 0) as run:
            return explain(self.store, run, stretch)

    def view(
        self, run_id: str, start_s: float | None, end_s: float | None, points: int
    ) -> TraceView:
        with self._reading(run_id, None) as run:
            return window_view(self.store, run, start_s, end_s, points)

    def lines(
        self, run_id: str, start_s: float | None, end_s: float | None, points: int
    ) -> list[LinesView]:
        with self._reading(run_id, None) as run:
            return window_lines(self.store, run, start_s, end_s, points)

    def samples(
        self, run_id: str, start_s: float | None, end_s: float | None
    ) -> Iterator[pa.RecordBatch]:
        """Raises before the first batch if the window's samples were not kept."""
        with contextlib.ExitStack() as stack:
            run = stack.enter_context(self._reading(run_id, None))
            parts = [
                sample_batches(it.trace, it.start, it.stop, it.capture.start_s, run.simulated)
                for it in window_parts(self.store, run, start_s, end_s)
            ]
            return _holding_open(stack.pop_all(), itertools.chain(*parts))

    def import_files(
        self, files: list[Upload], fio: Upload | None, typed: dict[str, Any], on_progress: Progress
    ) -> Run:
        from rig.importers.options import parse_request
        from rig.importers.run import import_files
        from rig.kinds.importer import Importer

        kinds = Kinds("importers", Importer)
        options, result = parse_request(typed, fio)
        return import_files(self.store, kinds, files, options, result, on_progress)

    def analyse(self, run_id: str, fio: Upload | None, typed: dict[str, Any]) -> Run:
        from rig.importers.options import parse_request
        from rig.importers.reanalysis import analyse_again

        return analyse_again(self.store, self.get(run_id, None).id, *parse_request(typed, fio))

    def enter(self, file: Upload, name: str | None, meta: dict[str, str]) -> Run:
        from rig.importers.entered import enter_figures

        return enter_figures(self.store, file, name, meta)

    def export(self, run_id: str, request: ExportRequest) -> tuple[ExportNote, Iterator[bytes]]:
        from rig.exports.export import export_run

        with contextlib.ExitStack() as stack:
            run = stack.enter_context(self._reading(run_id, 0))
            note, chunks = export_run(self.store, run, request)
            return note, _holding_open(stack.pop_all(), chunks)

    def table(self, request: TableRequest) -> Iterator[bytes]:
        from rig.exports.segment_table import table_chunks

        self.store.drives.all()
        with self.store.reading(None):
            return table_chunks(self.store, request)

    def report(self, spec: ReportSpec, folder: Path, on_progress: Progress) -> ReportIndex:
        from rig.reports.build import build_report

        with self.store.reading(None):
            return build_report(self.store, spec, folder, on_progress)

    def preview(self, spec: ReportSpec, test: str | None) -> ReportPreview:
        from rig.reports.build import preview_report

        with self.store.reading(None):
            return preview_report(self.store, spec, test)

    def verify(self, run_ids: list[str], repair: bool, on_progress: Progress) -> Verification:
        from rig.storage.upkeep.verify import verify

        return verify(self.store, run_ids, repair, on_progress)

    def prune(self, run_id: str, dry_run: bool, keep: KeptBins | None = None) -> Pruning:
        from rig.storage.upkeep.prune import prune

        return prune(self.store, run_id, dry_run, keep)

    def audit(self, limit: int) -> list[AuditEntry]:
        return self.store.audit.latest(limit)

    def drives(self) -> list[DriveLabel]:
        return self.store.drives.all()

    def drive(self, key: str) -> DriveLabel:
        return self.store.drives.find(key)

    def change_drive(self, key: str | None, change: DriveChange) -> DriveLabel:
        """Changes a drive's label, or adds a new drive if `key` is None."""
        return self.store.drives.change(key and self.drive(key).id, change)

    @contextlib.contextmanager
    def _reading(self, run_id: str, first_segment: int | None) -> Iterator[Run]:
        with self.store.reading(run_id):
            yield self.get(run_id, first_segment)


def _holding_open(hold: contextlib.ExitStack, items: Iterator[ItemT]) -> Iterator[ItemT]:
    """Keeps `hold` open until the items run out or their reader drops them."""

    def holding() -> Iterator[Any]:
        with hold:
            yield None
            yield from items

    next(started := holding())  # a generator that never started would not clean up
    return started

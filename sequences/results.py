"""Reading stored runs. It needs no bench."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from rig.analysis.joined import joined_figures, joined_view, shift_power
from rig.analysis.lines import add_logic_lines
from rig.analysis.power import check_times, power_figures, window_indices
from rig.analysis.view import trace_view
from rig.errors import BadInput
from rig.models.requests import StoredReplay
from rig.models.run import Capture, PowerFigures, Run, RunSummary, TraceView
from rig.replays.formats import read_replay
from rig.replays.records import save_replay
from rig.store import Store
from rig.trace.batches import sample_batches
from rig.trace.reader import Trace
from sequences.closing import recover

Part = tuple[Capture, Trace, tuple[int, int]]


class Results:
    """Each look-up first ends runs whose owner died, so that none shows as running for ever."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def runs(self, limit: int, offset: int = 0) -> list[RunSummary]:
        recover(self.store)
        return self.store.catalog.newest(limit, offset)

    def run(self, run_id: str, first_segment: int | None = 0) -> Run:
        recover(self.store)
        return self.store.catalog.get(run_id, first_segment)

    def add_replay(self, path: Path, label: str) -> StoredReplay:
        return save_replay(self.store.replays_folder, read_replay(path, label))

    def stats(self, run_id: str, start_s: float | None, end_s: float | None) -> PowerFigures:
        run, parts = self.run(run_id, first_segment=None), []
        for capture, trace, indices in self._window(run, start_s, end_s):
            parts.append(power_figures(trace, *indices))
            if logic := self.store.logic_trace(run, capture):
                add_logic_lines(parts[-1], trace, logic)
            shift_power(parts[-1], capture.start_s)
        return joined_figures(parts).model_copy(update={"simulated": run.simulated})

    def view(
        self, run_id: str, start_s: float | None, end_s: float | None, points: int
    ) -> TraceView:
        run, views = self.run(run_id, first_segment=None), []
        parts = self._window(run, start_s, end_s)
        total = sum(stop - start for _, _, (start, stop) in parts)
        for capture, trace, (start, stop) in parts:
            share = max((points - len(parts) + 1) * (stop - start) // total, 1)
            views.append(trace_view(trace, start, stop, share))
            views[-1].edges_s = [edge_s + capture.start_s for edge_s in views[-1].edges_s]
        return joined_view(views).model_copy(update={"simulated": run.simulated})

    def samples(
        self, run_id: str, start_s: float | None, end_s: float | None
    ) -> Iterator[pa.RecordBatch]:
        """Raises before the first batch if the window's samples were not kept."""
        run = self.run(run_id, first_segment=None)
        parts = [
            sample_batches(trace, *indices, capture.start_s, run.simulated)
            for capture, trace, indices in self._window(run, start_s, end_s)
        ]
        return (batch for part in parts for batch in part)

    def _window(self, run: Run, start_s: float | None, end_s: float | None) -> list[Part]:
        """A resumed run has several captures."""
        captures = run.sources[0].captures if run.sources else []
        if len(captures) < 2:
            trace = self.store.trace(run)
            return [(captures[0], trace, window_indices(trace, start_s, end_s))]
        check_times(start_s, end_s)
        parts = []
        for capture in captures:
            trace = self.store.trace(run, capture)
            length_s = trace.end_index * capture.period_s
            from_s = max((start_s or 0) - capture.start_s, 0)
            to_s = length_s if end_s is None else end_s - capture.start_s
            to_s = to_s if capture is captures[-1] else min(to_s, length_s)
            if trace.index_at(from_s) < min(trace.index_at(to_s), trace.end_index):
                parts.append((capture, trace, window_indices(trace, from_s, to_s)))
        if not parts:
            raise BadInput("The window holds no sample. See each capture's `start_s`.", "start_s")
        return parts

"""Reading stored runs. It needs no bench."""

from rig.analysis.lines import add_logic_lines
from rig.analysis.power import power_figures, window_indices
from rig.analysis.view import trace_view
from rig.models.run import PowerFigures, Run, RunSummary, TraceView
from rig.store import Store
from sequences.closing import recover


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

    def stats(self, run_id: str, start_s: float | None, end_s: float | None) -> PowerFigures:
        run = self.run(run_id, first_segment=None)
        trace = self.store.trace(run)
        figures = power_figures(trace, *window_indices(trace, start_s, end_s))
        figures.simulated = run.simulated
        if logic := self.store.logic_trace(run):
            add_logic_lines(figures, trace, logic)
        return figures

    def view(
        self, run_id: str, start_s: float | None, end_s: float | None, points: int
    ) -> TraceView:
        run = self.run(run_id, first_segment=None)
        trace = self.store.trace(run)
        view = trace_view(trace, *window_indices(trace, start_s, end_s), points)
        view.simulated = run.simulated
        return view

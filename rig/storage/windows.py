"""A stretch of run time, in the captures that hold it. A resumed run has several."""

from dataclasses import dataclass

from rig.analysis.error_sources import error_sources, meter_sources
from rig.analysis.joined import joined_figures, joined_view, shift_power
from rig.analysis.lines import add_logic_lines, lines_view, logic_lines_view
from rig.analysis.power import check_times, power_figures, window_indices
from rig.analysis.view import trace_view
from rig.errors import BadInput
from rig.models.events import Stretch
from rig.models.run import Capture, Run, Segment, Source, TraceView, WindowFigures
from rig.models.views import LinesView
from rig.storage.store import Store
from rig.storage.trace.reader import Trace


@dataclass(frozen=True)
class Part:
    capture: Capture
    trace: Trace
    start: int
    stop: int

    @property
    def rows(self) -> tuple[int, int]:
        return self.trace.row_at(self.start), self.trace.row_at(self.stop)


def find_segment(run: Run, key: str) -> Segment:
    """Takes its id or its name."""
    return next((it for it in run.segments if it.id == key), None) or run.segment_named(key)


def stretch_parts(store: Store, run: Run, stretch: Stretch) -> list[Part]:
    edges = find_segment(run, stretch.segment) if stretch.segment else stretch
    return window_parts(store, run, edges.start_s, edges.end_s)


def window_parts(
    store: Store, run: Run, start_s: float | None, end_s: float | None, source: Source | None = None
) -> list[Part]:
    """Splits a window among a source's captures. The default source is the meter."""
    captures = source.captures if source else run.sources[0].captures if run.sources else []
    if len(captures) < 2 and not source:
        trace = store.trace(run)
        return [Part(captures[0], trace, *window_indices(trace, start_s, end_s))]
    check_times(start_s, end_s)
    parts = []
    for capture in captures:
        trace = store.trace(run, capture)
        length_s = trace.end_index * capture.period_s
        from_s = max((start_s or 0) - capture.start_s, 0)
        to_s = length_s if end_s is None else end_s - capture.start_s
        to_s = to_s if capture is captures[-1] else min(to_s, length_s)
        if trace.index_at(from_s) < min(trace.index_at(to_s), trace.end_index):
            parts.append(Part(capture, trace, *window_indices(trace, from_s, to_s)))
    if not parts:
        raise BadInput(
            "The window holds no sample, as the run had paused or ended. Choose another.", "start_s"
        )
    return parts


def window_figures(
    store: Store, run: Run, start_s: float | None, end_s: float | None
) -> WindowFigures:
    figures, parts = [], window_parts(store, run, start_s, end_s)
    for part in parts:
        figures.append(power_figures(part.trace, part.start, part.stop))
        if logic := store.logic_trace(run, part.capture):
            add_logic_lines(figures[-1], part.trace, logic)
        shift_power(figures[-1], part.capture.start_s)
    joined = WindowFigures(**dict(joined_figures(figures)) | {"simulated": run.simulated})
    if len(parts) == 1:
        joined.errors = error_sources(run, joined, part.trace, (part.start, part.stop), 0)
    else:  # its scatter cannot be followed across a pause
        joined.errors = meter_sources(run, joined, part.capture.channels)
    from_s, to_s = min(start_s or joined.start_s, joined.start_s), max(end_s or 0, joined.end_s)
    length_s = joined.end_s - joined.start_s
    if len(run.sources[0].captures) > 1 and to_s - from_s > length_s + 2 * (run.period_s or 0):
        joined.coverage *= length_s / (to_s - from_s)
        joined.add_finding("gaps", "The window reaches into a pause of the run, which is left out.")
    return joined


def window_view(
    store: Store, run: Run, start_s: float | None, end_s: float | None, points: int
) -> TraceView:
    parts, views = window_parts(store, run, start_s, end_s), []
    total = sum(part.stop - part.start for part in parts)
    for part in parts:
        share = max((points - len(parts) + 1) * (part.stop - part.start) // total, 1)
        views.append(trace_view(part.trace, part.start, part.stop, share))
        if offset_s := part.capture.start_s:
            views[-1].edges_s = [edge_s + offset_s for edge_s in views[-1].edges_s]
    return joined_view(views).model_copy(update={"simulated": run.simulated})


def window_lines(
    store: Store, run: Run, start_s: float | None, end_s: float | None, points: int
) -> list[LinesView]:
    views = []
    for part in window_parts(store, run, start_s, end_s):
        asked = part.start, min(part.stop, part.trace.end_index), points
        found = [lines_view(part.trace, *asked)]
        if logic := store.logic_trace(run, part.capture):
            found.append(logic_lines_view(part.trace, logic, *asked))
        for view in filter(None, found):
            view.starts_s = [time_s + part.capture.start_s for time_s in view.starts_s]
            view.ends_s = [time_s + part.capture.start_s for time_s in view.ends_s]
            views.append(view)
    return views

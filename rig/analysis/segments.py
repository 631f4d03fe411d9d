"""Building a run's segments from its trace."""

from typing import Any

from rig.analysis.distribution import distribution_of
from rig.analysis.error_sources import error_sources
from rig.analysis.lines import add_logic_lines
from rig.analysis.power import power_figures
from rig.analysis.series import interval_watts
from rig.models.run import BY_SAMPLE, Efficiency, IoFigures, Run, Segment, Sync
from rig.models.test_id import TestId
from rig.storage.trace.reader import Trace

_TOLERATED_UNCERTAINTY = 0.01


def build_segment(
    run: Run,
    trace: Trace,
    indices: tuple[int, int],
    sync: Sync,
    io: IoFigures | None = None,
    logic: Trace | None = None,
    **identity: Any,
) -> Segment:
    power = power_figures(trace, *indices)
    power.simulated = run.simulated
    power.errors = error_sources(run, power, trace, indices, sync.uncertainty_s)
    if logic:
        add_logic_lines(power, trace, logic)
    segment = Segment(
        start_s=power.start_s,
        end_s=power.end_s,
        power=power,
        io=io,
        sync=sync,
        findings=power.findings,
        distribution=distribution_of(
            power, [(trace, trace.row_at(indices[0]), trace.row_at(indices[1]))]
        ),
        **identity,
    )
    if io and not power.overloaded:
        io.series.mean_w = interval_watts(trace, *indices, len(io.series.read_iops))
    if io and not io.cached and power.mean_w and power.mean_w > 0:
        segment.efficiency = Efficiency(
            kiops_per_w=io.iops / 1000 / power.mean_w, mb_per_s_per_w=io.mb_per_s / power.mean_w
        )
    if sync.uncertainty_s > _TOLERATED_UNCERTAINTY * (segment.end_s - segment.start_s):
        fix = " Measure for longer." if io or segment.kind == "idle" else ""
        segment.add_finding(
            "edges",
            f"Its edges are uncertain by {sync.uncertainty_s * 1000:.1f} ms, over "
            f"{_TOLERATED_UNCERTAINTY:.0%} of its length.{fix}",
        )
    return segment


def window_segment(
    run: Run,
    trace: Trace,
    name: str,
    indices: tuple[int, int],
    sync: Sync = BY_SAMPLE,
    logic: Trace | None = None,
) -> Segment:
    test = TestId.of_window(name)
    return build_segment(
        run, trace, indices, sync, logic=logic, name=name, kind="window", test=test
    )


def whole_segment(run: Run, trace: Trace, logic: Trace | None = None) -> Segment:
    segment = window_segment(run, trace, "all", (0, trace.end_index), logic=logic)
    segment.role = "whole"
    return segment


def recording_segments(run: Run, trace: Trace, logic: Trace | None) -> list[Segment]:
    """Returns the segment `all`, and then one from each mark to the next."""
    segments = [whole_segment(run, trace, logic)]
    edges = [min(trace.index_at(mark.time_s), trace.end_index) for mark in run.marks]
    edges.append(trace.end_index)
    for number, mark in enumerate(run.marks):
        if edges[number] < edges[number + 1]:
            uncertainty_s = max(edge.uncertainty_s for edge in run.marks[number : number + 2])
            sync = Sync(method="marks, through the clock map", uncertainty_s=uncertainty_s)
            indices = edges[number], edges[number + 1]
            segments.append(window_segment(run, trace, mark.name, indices, sync, logic))
            segments[-1].meta = mark.meta
    return segments

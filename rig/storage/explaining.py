"""Reading a stored run's trace, to say why its power is what it is."""

import contextlib
import math

import numpy as np

from rig.analysis import sentences
from rig.analysis.distribution import distribution_of
from rig.analysis.edges import voltage_rise
from rig.analysis.energy_model import energy_model
from rig.analysis.inrush import rail_inrushes
from rig.analysis.periodic import find_periodic
from rig.analysis.power import power_figures
from rig.analysis.series import cell_watts
from rig.errors import BadInput
from rig.figures.bursts import burst_energy
from rig.figures.distribution import PERCENTILES
from rig.figures.idle import level_estimate
from rig.figures.power import mean_power
from rig.figures.table import FIGURES
from rig.figures.uncertainty import Estimate
from rig.models.events import Stretch
from rig.models.explanation import Explanation, Inrush, PerIo, PeriodicBursts, SegmentExplanation
from rig.models.patterns import Periodic
from rig.models.run import Run, Segment
from rig.storage.store import Store
from rig.storage.trace.table_reader import MissingChunk
from rig.storage.windows import Part, find_segment, window_figures, window_parts

_OFF_SHARE, _LONGEST_START_S = 0.2, 10


def explain(store: Store, run: Run, stretch: Stretch) -> Explanation:
    labelled = run.labelled_segments()
    if stretch.segment:
        wanted = find_segment(run, stretch.segment)
        labelled = [(next((it for it, own in labelled if own is wanted), wanted.name), wanted)]
    elif (stretch.start_s, stretch.end_s) != (None, None) or not labelled:
        window = window_figures(store, run, stretch.start_s, stretch.end_s)
        name = f"{window.start_s:g} s to {window.end_s:g} s"
        labelled = [(name, window.as_segment(name))]
    return Explanation(
        run=run.id,
        simulated=run.simulated,
        segments=[_explained(store, run, *pair) for pair in labelled],
        model=energy_model(run) if stretch == Stretch() else None,
    )


def _explained(store: Store, run: Run, name: str, segment: Segment) -> SegmentExplanation:
    found = SegmentExplanation(
        name=name,
        id=segment.id if any(it is segment for it in run.segments) else None,
        start_s=segment.start_s,
        end_s=segment.end_s,
        sentences=[],
        percentiles={},
        above=[],
        periodic=[],
        per_io=None,
        inrush=None,
    )
    mean = FIGURES["mean_power"].of(segment)
    if mean and mean.withheld:
        found.sentences = [mean.withheld]
        return found
    parts = window_parts(store, run, segment.start_s, segment.end_s)
    _add_distribution(found, segment, parts)
    _add_inrush(found, segment, parts[0])
    _add_per_io(found, run, segment)
    if not (segment.single_ios or segment.power_up):
        _add_periodic(found, segment, _periodic(segment, parts))
    doubts = run.spoiling(segment, "mean_power")
    found.sentences += (f"This is in doubt. {finding}" for finding in doubts)
    return found


def _add_distribution(found: SegmentExplanation, segment: Segment, parts: list[Part]) -> None:
    if not (segment.distribution and segment.distribution.above):
        distribution = distribution_of(segment.power, [(it.trace, *it.rows) for it in parts])
        segment = segment.model_copy(update={"distribution": distribution})
    values = {name: FIGURES[f"power_{name}"].of(segment) for name in PERCENTILES}
    found.percentiles = {name: it for name, it in values.items() if it}
    found.above = segment.distribution.above if segment.distribution else []
    found.sentences += filter(None, [sentences.percentiles_sentence(found.percentiles)])


def _periodic(segment: Segment, parts: list[Part]) -> list[Periodic]:
    """An idle step found its own, from finer means than a thinned run keeps."""
    if segment.periodic is not None:
        return segment.periodic
    longest = max(parts, key=lambda part: part.stop - part.start)
    cells = cell_watts(longest.trace, *longest.rows)
    periodic = find_periodic(cells.watts, cells.cell_s)
    late_s = longest.capture.start_s + cells.start_s - segment.start_s
    own_j = float(np.nansum(cells.watts)) * cells.cell_s
    for it in periodic:
        it.first_s += late_s
        it.share *= own_j / (segment.power.energy_j or math.inf) if len(parts) > 1 else 1
    return periodic


def _add_periodic(found: SegmentExplanation, segment: Segment, periodic: list[Periodic]) -> None:
    for it in periodic:
        energy = FIGURES["energy"].value_from(burst_energy(segment, it))
        found.periodic.append(PeriodicBursts(**dict(it), low=energy.low, high=energy.high))
    found.sentences += sentences.periodic_sentences(segment, periodic)


def _add_per_io(found: SegmentExplanation, run: Run, segment: Segment) -> None:
    if ios := segment.single_ios:
        joules, floor_w = burst_energy(segment, ios), ios.floor_w
    elif segment.io and not segment.io.cached and (floor := _awake_floor(run, segment)):
        watts, iops = mean_power(segment), FIGURES["iops"].of(segment)
        if not (isinstance(watts, Estimate) and iops and iops.estimate and iops.value):
            return
        if (joules := (watts - floor) / iops.estimate).value <= 0:
            return
        floor_w = floor.value
    else:
        return
    energy = FIGURES["energy"].value_from(joules)
    found.per_io = PerIo(energy_j=joules.value, low=energy.low, high=energy.high, floor_w=floor_w)
    if ios:
        found.per_io.busy_s, found.per_io.waveform = ios.busy_s, ios.waveform
    found.sentences.append(sentences.per_io_sentence(segment, joules, floor_w))


def _awake_floor(run: Run, load: Segment) -> Estimate | None:
    """Returns the floor of the run's idle step that was awake, under the load's power state."""
    for it in run.current_segments:
        is_alike = (it.cap and it.cap.label) == (load.cap and load.cap.label)
        if it.idle and it.idle.condition in ("active", None) and it.idle.floor_w and is_alike:
            return level_estimate(
                it, it.idle.floor_w, it.idle.levels[0].scatter_w if it.idle.levels else None
            )
    return None


def _add_inrush(found: SegmentExplanation, segment: Segment, part: Part) -> None:
    if segment.power_up and segment.power_up.rails:
        rails, energy_j = segment.power_up.rails, segment.power_up.energy_j
        found.inrush = Inrush(
            start_s=segment.start_s, end_s=segment.end_s, energy_j=energy_j, rails=rails
        )
    else:
        with contextlib.suppress(MissingChunk, BadInput):
            found.inrush = _inrush_in(segment, part)
    if found.inrush:
        found.sentences += sentences.inrush_sentences(found.inrush, segment.power_up is not None)


def _inrush_in(segment: Segment, part: Part) -> Inrush | None:
    """Finds a power-up in a trace that starts with a rail off."""
    trace, start, stop = part.trace, part.start, min(part.stop, part.trace.end_index)
    if not segment.power_up:
        rails = (it for it in segment.power.rails.values() if it.used and it.max_v)
        if not any((it.min_v or 0) < _OFF_SHARE * (it.max_v or 0) for it in rails):
            return None
        if (rise := voltage_rise(trace, start, stop)) is None:
            return None
        start, stop = (
            rise[0],
            min(stop, rise[0] + round(_LONGEST_START_S / trace.manifest.period_s)),
        )
    power, late_s = power_figures(trace, start, stop), part.capture.start_s
    if power.energy_j is None:
        return None
    return Inrush(
        start_s=power.start_s + late_s,
        end_s=power.end_s + late_s,
        energy_j=power.energy_j,
        rails=rail_inrushes(trace, power, (start, stop)),
    )

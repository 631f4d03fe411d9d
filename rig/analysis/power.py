"""The power figures of a window of time."""

import math

from rig.analysis.lines import line_figures
from rig.analysis.overload import withhold_overloaded
from rig.errors import BadInput
from rig.models.run import Peak, PowerFigures, RailFigures
from rig.protocols import Records
from rig.storage.trace.peaks import find_peak
from rig.storage.trace.reader import Trace
from rig.storage.trace.watts import calibrated, has_power, linear

_MAX_TIME_S = 1e9
_IMPOSSIBLE_W = -0.001
_ABSURD_W = 1000  # a stray sample is also this many times the lowest, as a rack may draw 1 kW


def check_times(start_s: float | None, end_s: float | None) -> None:
    for field, time_s in (("start_s", start_s), ("end_s", end_s)):
        if time_s is not None and not (math.isfinite(time_s) and 0 <= time_s <= _MAX_TIME_S):
            raise BadInput(f"{time_s:g} is not a time in the run. Count seconds from 0.", field)


def window_indices(trace: Trace, start_s: float | None, end_s: float | None) -> tuple[int, int]:
    """Returns the indices of the samples that start in [start_s, end_s), or of all samples."""
    if not trace.rows:
        raise BadInput("This run has no samples yet. Wait for its capture to start.")
    check_times(start_s, end_s)
    start = 0 if start_s is None else trace.index_at(start_s)
    stop = trace.end_index if end_s is None else trace.index_at(end_s)
    if start >= trace.end_index:
        raise BadInput(
            f"The window starts at {start_s:g} s, but the trace ends at "
            f"{trace.times_s([trace.end_index])[0]:g} s. Give seconds from its first sample.",
            "start_s",
        )
    if stop <= start:
        raise BadInput(
            "The window holds no sample. Put its end at least one period "
            f"({trace.manifest.period_s:g} s) after its start.",
            "end_s",
        )
    return start, stop


def power_figures(trace: Trace, start: int, stop: int) -> PowerFigures:
    """Computes the figures for the sample indices [start, stop)."""
    manifest = trace.manifest
    rows = asked_rows = trace.row_at(start), trace.row_at(stop)
    peaks: dict[str, Peak | None] = dict.fromkeys(manifest.peak_samples)
    total, ceilings = None, []
    if rows[0] < rows[1]:
        total, rows = trace.total(*rows)
        start = min(start, int(trace.gaps.index_of(rows[0])))
        stop = max(stop, int(trace.gaps.index_of(rows[1] - 1)) + 1)
        for name, length in manifest.peak_samples.items():
            watts, first_row, at_most_w = find_peak(trace, name, *rows)
            if at_most_w is not None:
                ceilings.append(f"the {name} peak up to {at_most_w:.4g} W")
            if length and watts is not None:
                peaks[name] = Peak(
                    mean_w=watts,
                    start_s=trace.times_s(trace.gaps.index_of([first_row]))[0],
                    length_s=round(length * manifest.period_s, 12),
                )
    samples = rows[1] - rows[0]
    start_s, end_s = trace.times_s([start, stop])
    figures = PowerFigures(
        start_s=start_s,
        end_s=end_s,
        samples=samples,
        coverage=samples / (stop - start),
        exact=rows == asked_rows and not ceilings,
        mean_w=None,
        min_w=None,
        energy_j=None,
        peak_w={name: peak.mean_w if peak else None for name, peak in peaks.items()},
        peaks=peaks,
        rails={},
    )
    if total is not None:
        watts_sum = float(total["watts_sum"])
        figures.mean_w, figures.min_w = watts_sum / samples, float(total["watts_min"])
        figures.energy_j = watts_sum * manifest.period_s
        figures.rails, figures.lines = rail_figures(trace, total), line_figures(manifest, total)
        withhold_overloaded(figures, manifest, total)
    if figures.mean_w is not None and figures.mean_w < _IMPOSSIBLE_W:
        figures.add_finding(
            "stray_value",
            f"The mean is {figures.mean_w:.4g} W, and a drive gives no power back. Look for a "
            f"reversed shunt, a wrong offset or a stray value (lowest: {figures.min_w:.4g} W).",
        )
    highest_w = figures.peak_w["sample"] or 0
    if highest_w > _ABSURD_W and highest_w > _ABSURD_W * max(abs(figures.min_w or 0), 1):
        figures.add_finding(
            "stray_value",
            f"A sample reads {highest_w:.4g} W, which is likely a stray value, and it is in the "
            "mean. Check the meter's link or the file.",
        )
    if manifest.polled:
        figures.add_finding(
            "polled",
            f"Polled: these figures rest on {samples:,} spot readings, {manifest.period_s:g} s "
            "apart. Whatever happened between them is unseen, so the true peak may be far higher.",
        )
    if figures.coverage < 1:
        cause = "it runs past the trace's end" if stop > trace.end_index else "the trace has gaps"
        figures.add_finding(
            "gaps",
            f"The window lacks {stop - start - samples:,} of its {stop - start:,} samples, as "
            f"{cause}. Mean, peaks and energy cover only the rest.",
        )
    if rows != asked_rows:
        figures.add_finding(
            "thinned",
            f"Only {manifest.kept} bins were kept, so the window was widened to whole bins.",
        )
    if ceilings:
        figures.add_finding(
            "hidden_peak",
            f"Only {manifest.kept} bins were kept, and one at an edge may hide more than is given: "
            f"{', '.join(ceilings)}.",
        )
    return figures


def rail_figures(trace: Trace, total: Records) -> dict[str, RailFigures]:
    manifest, samples = trace.manifest, total["samples_sum"]

    def value(kind: str, rail: str, rule: str) -> float | None:
        channel = manifest.channel(kind, rail)
        if channel is None:
            return manifest.fixed_volts if kind == "voltage" else None
        raw = total[f"{channel.column}_{rule}"]
        return float(linear(channel, raw / samples) if rule == "sum" else calibrated(channel, raw))

    return {
        rail: RailFigures(
            mean_w=total[f"rail{number}_watts_sum"] / samples
            if has_power(manifest, rail)
            else None,
            mean_v=value("voltage", rail, "sum"),
            min_v=value("voltage", rail, "min"),
            max_v=value("voltage", rail, "max"),
            mean_a=value("current", rail, "sum"),
            min_a=value("current", rail, "min"),
            max_a=value("current", rail, "max"),
            used=rail in manifest.used_rails,
        )
        for number, rail in enumerate(manifest.rails)
    }

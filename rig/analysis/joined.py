"""A resumed run's captures on one time axis."""

from rig.models.finding import Finding
from rig.models.run import Peak, PowerFigures, RailFigures, Segment, TraceView


def shift_power(power: PowerFigures, by_s: float) -> None:
    power.start_s, power.end_s = (round(at_s + by_s, 12) for at_s in (power.start_s, power.end_s))
    for peak in filter(None, power.peaks.values()):
        peak.start_s = round(peak.start_s + by_s, 12)


def shift_segment(segment: Segment, by_s: float) -> None:
    shift_power(segment.power, by_s)
    segment.start_s, segment.end_s = segment.power.start_s, segment.power.end_s
    if segment.health:
        for temperature in segment.health.temperatures:
            temperature.time_s += by_s
        for reported in segment.health.powers:
            reported.time_s += by_s


def joined_figures(parts: list[PowerFigures]) -> PowerFigures:
    """Combines the figures of each capture in a window. The time between captures is a gap."""
    if len(parts) == 1:
        return parts[0]
    if clipped := next((part for part in parts if part.overloaded), None):
        whole = {"start_s": parts[0].start_s, "end_s": parts[-1].end_s, "rails": {}}
        return clipped.model_copy(update=whole | {"samples": sum(it.samples for it in parts)})
    filled = [part for part in parts if part.mean_w is not None]
    if not filled:
        return parts[0]
    spans_s = [(part.end_s - part.start_s) * part.coverage for part in filled]

    def mean(values: list[float | None]) -> float | None:
        pairs = [(it, span_s) for it, span_s in zip(values, spans_s, strict=True) if it is not None]
        return sum(it * span_s for it, span_s in pairs) / sum(spans_s) if pairs else None

    def rail_figures(name: str) -> RailFigures:
        rails = [part.rails[name] for part in filled]
        fields: dict[str, object] = {"used": rails[0].used}
        for key in RailFigures.model_fields.keys() - {"used"}:
            values = [getattr(rail, key) for rail in rails]
            rule = {"min": min, "max": max}.get(key[:3])
            fields[key] = rule(values) if rule and None not in values else mean(values)
        return RailFigures.model_validate(fields)

    def highest(name: str) -> Peak | None:
        found = filter(None, (part.peaks[name] for part in filled))
        return max(found, key=lambda peak: peak.mean_w, default=None)

    peaks = {name: highest(name) for name in filled[0].peaks}
    shared_rails = [name for name in filled[0].rails if all(name in it.rails for it in filled)]
    findings = [finding for part in parts for finding in part.findings]
    findings.append(
        Finding("gaps", "The window spans a pause before the run was resumed, which is left out.")
    )
    return PowerFigures(
        start_s=parts[0].start_s,
        end_s=parts[-1].end_s,
        samples=sum(part.samples for part in parts),
        coverage=sum(spans_s) / (parts[-1].end_s - parts[0].start_s),
        exact=all(part.exact for part in parts),
        mean_w=mean([part.mean_w for part in filled]),
        min_w=min(part.min_w or 0 for part in filled),
        energy_j=sum(part.energy_j or 0 for part in filled),
        peak_w={name: peak.mean_w if peak else None for name, peak in peaks.items()},
        peaks=peaks,
        rails={name: rail_figures(name) for name in shared_rails},
        findings=list(dict.fromkeys(findings)),
    )


def joined_view(parts: list[TraceView]) -> TraceView:
    """Extends the first view with the others, with one empty point between each two."""
    view = parts[0]
    for part in parts[1:]:
        view.edges_s += part.edges_s
        view.samples += [0, *part.samples]
        for name in ("min_w", "mean_w", "max_w"):
            getattr(view, name).extend([None, *getattr(part, name)])
        view.exact &= part.exact
    return view

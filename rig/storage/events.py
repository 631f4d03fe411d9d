"""A run's events: the stretches of its trace above a level, with the I/O beside each."""

import math

from rig.errors import BadInput
from rig.models.events import Event, EventRequest, Events
from rig.models.run import Channel, Run
from rig.storage.store import Store
from rig.storage.trace.events import Above, EventSearch, Tally
from rig.storage.trace.reader import Trace
from rig.storage.trace.signal import Signal
from rig.storage.windows import Part, stretch_parts
from rig.units import format_quantity, format_seconds


def find_events(store: Store, run: Run, request: EventRequest) -> Events:
    tally, events, rows = Tally(request.offset, request.limit), list[Event](), 0
    for part in stretch_parts(store, run, request):
        trace, length = part.trace, _mean_length(part.trace, request.over)
        channel = _current_channel(trace, request.rail) if request.is_current else None
        search = EventSearch(Signal(trace, channel), request.level, length, tally)
        search.run(*part.rows)
        events += _events(part, search, tally.page[len(events) :], length, channel is not None)
        rows += part.rows[1] - part.rows[0]
    _add_surroundings(run, events)
    is_unused = channel is not None and channel.rail not in trace.manifest.used_rails
    share = tally.rows_above / rows if tally.is_exact and rows else None
    over_s = round(length * trace.manifest.period_s, 12)
    return Events(
        count=tally.count,
        exact=tally.is_exact,
        share=share,
        over_s=over_s,
        simulated=run.simulated,
        text=_text(tally, share, request, channel, over_s if length > 1 else None)
        + (" The drive does not use that rail." if is_unused else ""),
        events=events,
    )


def _mean_length(trace: Trace, over_s: float | None) -> int:
    period_s = trace.manifest.period_s
    if over_s and over_s < period_s * (1 - 1e-6):
        apart = format_seconds(period_s)
        raise BadInput(
            f"The samples are {apart} apart, so no mean is shorter. Lengthen it.", "over"
        )
    return round(over_s / period_s) if over_s else 1


def _current_channel(trace: Trace, rail: str | None) -> Channel:
    channels = {it.rail or "": it for it in trace.manifest.channels if it.type == "current"}
    used = [name for name in channels if name in trace.manifest.used_rails] or list(channels)
    if not channels:
        raise BadInput("This trace has no current. Give the level in watts.", "above")
    if found := channels.get(rail or (used[0] if len(used) == 1 else "")):
        return found
    raise BadInput(f"Name the rail: {' or '.join(channels)}.", "rail")


def _events(
    part: Part, search: EventSearch, stretches: list[Above], length: int, is_current: bool
) -> list[Event]:
    """An event spans all the samples of the means that are above the level."""
    trace, period_s, events = part.trace, part.trace.manifest.period_s, []
    firsts = trace.gaps.index_of([it.start - length + 1 for it in stretches])
    for it, start_s in zip(stretches, trace.times_s(firsts) + part.capture.start_s, strict=True):
        duration_s = round((it.stop - it.start + length - 1) * period_s, 12)
        beside = max(it.start - length, part.rows[0]), min(it.stop + 1, part.rows[1])
        is_whole = search.has_samples(*beside)
        events.append(
            Event(
                start_s=round(start_s, 12),
                end_s=round(start_s + duration_s, 12),
                duration_s=duration_s if is_whole else None,
                peak_w=it.peak_w if math.isfinite(it.peak_w) else None,
                peak_a=it.peak if is_current else None,
                energy_j=it.watts_sum * period_s if is_whole else None,
            )
        )
    return events


def _add_surroundings(run: Run, events: list[Event]) -> None:
    """Gives each event the shortest segment that it starts in, and that segment's I/O just then."""
    labelled = [pair for pair in run.labelled_segments() if pair[1].role != "whole"]
    labelled.sort(key=lambda pair: pair[1].end_s - pair[1].start_s)
    for event in events:
        holding = (it for it in labelled if it[1].start_s <= event.start_s < it[1].end_s)
        event.segment, segment = next(holding, (None, None))
        if segment and segment.io:
            series = segment.io.series
            at = int((event.start_s - segment.start_s) / series.interval_s)
            at = min(at, len(series.read_iops) - 1)
            event.read_iops, event.write_iops = series.read_iops[at], series.write_iops[at]
        event.text = _event_text(event)


def _event_text(event: Event) -> str:
    peak = format_quantity(event.peak_w or 0, "W")
    peak = peak if event.peak_a is None else format_quantity(event.peak_a, "A")
    if event.duration_s is None or event.energy_j is None:
        text = f"Between {event.start_s:.3f} and {event.end_s:.3f} s, up to {peak}"
    else:
        length, energy = (
            format_quantity(event.duration_s, "s"),
            format_quantity(event.energy_j, "J"),
        )
        text = f"At {event.start_s:.6f} s for {length}, up to {peak}, using {energy}"
    if event.segment:
        text += f", in {event.segment}"
    if event.read_iops is not None:
        text += f", at {event.read_iops:,.0f} reads and {event.write_iops:,.0f} writes a second"
    return f"{text}."


def _text(
    tally: Tally,
    share: float | None,
    request: EventRequest,
    channel: Channel | None,
    over_s: float | None,
) -> str:
    level = format_quantity(request.level, "A" if channel else "W", 6)
    what = f"The current on {channel.rail}" if channel else "Power"
    what += f", averaged over {format_seconds(over_s)}," if over_s else ""
    times = "once" if tally.count == 1 else f"{tally.count:,} times"
    if share is None:
        return (
            f"{what} was above {level} at least {times}. Not all samples were kept, so events "
            "that lie close together count as one."
        )
    if not tally.count:
        return f"{what} was never above {level}."
    return f"{what} was above {level} {times}, for {100 * share:.3g}% of the time."

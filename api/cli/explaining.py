"""Commands that say why the power is what it is."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.context import Backend, Data, Json, RunId, Url, validated_options

if TYPE_CHECKING:
    from rig.models.events import Events
    from rig.models.explanation import Explanation

SegmentName = Annotated[str | None, typer.Option(metavar="NAME", help="Only this one.")]
Start = Annotated[str | None, typer.Option(metavar="TIME", help="Default: the start.")]
End = Annotated[str | None, typer.Option(metavar="TIME", help="Default: the end.")]


def events(
    context: typer.Context,
    run_id: RunId,
    above: Annotated[
        str, typer.Option(metavar="LEVEL", help="Total power, like 6W, or a current, like 1.5A.")
    ],
    over: Annotated[
        str | None, typer.Option(metavar="TIME", help="A moving mean. Default: single samples.")
    ] = None,
    rail: Annotated[str | None, typer.Option(help="Whose current, if there are several.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", help="How many to list.")] = 100,
    offset: Annotated[int, typer.Option(metavar="N", help="How many to skip first.")] = 0,
    segment: SegmentName = None,
    start: Start = None,
    end: End = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Count and list the stretches of a run that are above a level."""
    from api.cli import display
    from rig.models.events import EventRequest

    asked = {"above": above, "over": over, "rail": rail, "limit": limit, "offset": offset}
    request = validated_options(EventRequest, **asked, segment=segment, start_s=start, end_s=end)
    with Backend.of(context, data, url).runs() as stored:
        found = stored.events(run_id, request)
    display.show(found, as_json, lambda it: _print_events(it, offset))


def explain(
    context: typer.Context,
    run_id: RunId,
    segment: SegmentName = None,
    start: Start = None,
    end: End = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Say what makes up a run's power: repeating bursts, percentiles and the cost of an I/O."""
    from api.cli import display
    from rig.models.events import Stretch

    stretch = validated_options(Stretch, segment=segment, start_s=start, end_s=end)
    with Backend.of(context, data, url).runs() as stored:
        display.show(stored.explain(run_id, stretch), as_json, _print_explanation)


def _print_events(found: Events, offset: int) -> None:
    from api.cli.terminal import label, say, table
    from rig.units import format_quantity

    def cell(value: float | None, unit: str) -> str:
        return "-" if value is None else format_quantity(value, unit)

    label(found.simulated)
    say(found.text)
    rows = [
        [
            it.segment or "",
            f"{it.start_s:.6f}",
            cell(it.duration_s, "s")
            if it.duration_s
            else f"within {cell(it.end_s - it.start_s, 's')}",
            cell(it.peak_w, "W") if it.peak_a is None else cell(it.peak_a, "A"),
            cell(it.energy_j, "J"),
            "" if it.read_iops is None else f"{it.read_iops + (it.write_iops or 0):,.0f}",
        ]
        for it in found.events
    ]
    if rows:
        table(["segment", "start s", "duration", "peak", "energy", "IOPS"], rows)
    elif offset and found.count:
        say(f"None is left after --offset {offset}.")
    if (listed := offset + len(rows)) < found.count and rows:
        say(f"For the next ones, add --offset {listed}.")


def _print_explanation(found: Explanation) -> None:
    from api.cli.terminal import label, page_width, say

    label(found.simulated)
    parts = [(it.name, it.sentences) for it in found.segments]
    parts += [("Where the energy goes", [found.model.text])] if found.model else []
    for heading, sentences in parts:
        print()
        say(heading)
        for sentence in sentences:
            for line in textwrap.wrap(
                sentence, page_width(), initial_indent="  ", subsequent_indent="    "
            ):
                say(line)

"""Commands on runs that already exist."""

import json
import sys
from typing import Annotated

import typer

from api.cli.context import (
    Backend,
    Data,
    Firmware,
    Json,
    Meta,
    MetaFilter,
    RunId,
    Search,
    Tags,
    Untags,
    Url,
    tag_changes,
    validated_options,
)
from rig.errors import BadInput


def runs(
    context: typer.Context,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many at most.")] = 10_000,
    search: Search = "",
    meta: MetaFilter = None,
    firmware: Firmware = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """List runs, newest first: as a table on a terminal, and as JSON elsewhere."""
    from api.cli import display
    from rig.models.labels import RunFilter
    from rig.models.meta import meta_from

    with Backend.of(context, data, url).runs() as stored:
        listed = stored.newest(limit, 0, RunFilter(search, meta_from(meta), firmware))
    display.show(listed, as_json or not sys.stdout.isatty(), display.print_runs)


def show(
    context: typer.Context,
    run_id: RunId,
    figures: Annotated[
        bool,
        typer.Option(
            "--figures",
            help="Also list every figure, the parts of its error bar, and what would shrink it.",
        ),
    ] = False,
    sequence: Annotated[
        bool,
        typer.Option("--sequence", help="Print only its sequence, which `rig run` can repeat."),
    ] = False,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Show one run."""
    from api.cli import display
    from api.cli.figure_tables import print_every_figure

    with Backend.of(context, data, url).runs() as stored:
        run = stored.get(run_id)
    if sequence:
        if run.sequence is None:
            raise BadInput(f"Run {run.id[:8]} is no run of a sequence. Leave out --sequence.")
        print(json.dumps(run.sequence, indent=1))
        return
    display.show(run, as_json, display.print_run)
    if figures and not as_json:
        print_every_figure(run)
    if run.error and not as_json:
        print(f"error: {run.error}")


def label(
    context: typer.Context,
    run_id: RunId,
    name: Annotated[str | None, typer.Option(help="Its new name.")] = None,
    tag: Tags = None,
    untag: Untags = None,
    meta: Meta = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Change a run's name, tags or metadata. `--meta KEY=` removes a key."""
    from api.cli import display
    from rig.models.labels import RunChange
    from rig.models.meta import split_pairs

    changes = {key: value or None for key, value in split_pairs(meta).items()}
    change = validated_options(RunChange, name=name, meta=changes, **tag_changes(tag, untag))
    with Backend.of(context, data, url).runs() as stored:
        run = stored.change(run_id, change)
    display.show(run, as_json, lambda one: display.print_runs([one]))


def delete(
    context: typer.Context,
    run_id: RunId,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    data: Data = None,
    url: Url = None,
) -> None:
    """Delete a run, with its figures and samples, for good."""
    from api.cli.questions import confirm
    from rig.text import printable

    with Backend.of(context, data, url).runs() as stored:
        run = stored.get(run_id, first_segment=None)
        if yes or confirm(printable(f"Delete {run.name} ({run.id}) for good?"), "--yes"):
            stored.delete(run.id)
            print(f"Deleted run {run.id}")


def stats(
    context: typer.Context,
    run_id: RunId,
    start: Annotated[str | None, typer.Option(metavar="TIME", help="Default: the start.")] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="Default: the end.")] = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Print the power figures for any window of a run."""
    from api.cli import display
    from rig.units import parse_seconds

    start_s, end_s = (None if time is None else parse_seconds(time) for time in (start, end))
    with Backend.of(context, data, url).runs() as stored:
        power = stored.stats(run_id, start_s, end_s)
    display.show(power, as_json, display.print_stats)


def cancel(context: typer.Context, run_id: RunId, url: Url = None, as_json: Json = False) -> None:
    """Cancel a run on a service. What it has measured is kept."""
    import threading

    from api.cli import display
    from api.cli.progress import follow

    with Backend.of(context, None, url).client() as client:
        run = follow(client, client.cancel(run_id), threading.Event())
    display.show(run, as_json, display.print_run)


def mark(
    context: typer.Context,
    run_id: RunId,
    name: Annotated[str, typer.Argument(help="Names the stretch up to the next mark.")],
    meta: Meta = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Name this moment in a recording on a service."""
    from api.cli import display
    from rig.models.meta import meta_from
    from rig.models.requests import MarkRequest

    request = validated_options(MarkRequest, name=name, meta=meta_from(meta))
    with Backend.of(context, None, url).client() as client:
        made = client.recordings.mark(run_id, request)
    if as_json:
        display.print_json(made)
    else:
        print(f"{made.name}: {made.time_s:.4f} s")

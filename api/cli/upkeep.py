"""Commands that look after stored data."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from api.cli.context import Backend, Data, Json, Url
from rig.errors import BadInput, RigError

Runs = Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="Ids, or their starts.")]


def verify(
    context: typer.Context,
    run_ids: Runs = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Rebuild nothing.")] = False,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Check stored data against its checksums, and rebuild damaged summaries."""
    from api.cli import display
    from api.cli.progress import share_bar
    from api.cli.terminal import say

    with Backend.of(context, data, url).runs() as stored, share_bar("verifying") as advance:
        found = stored.verify(run_ids or [], not dry_run, advance)
    if as_json:
        display.print_json(found)
    else:
        for damage in found.damage:
            say(f"run {damage.run_id[:8]}: {damage.detail}" if damage.run_id else damage.detail)
        verdict = "All is sound." if found.ok else "Some data is DAMAGED."
        say(f"Runs checked: {found.runs}. {verdict}")
    raise typer.Exit(0 if found.ok else 1)


def prune(
    context: typer.Context,
    run_ids: Runs = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="TIME", help="Every run that ended so long ago, like 30d.")
    ] = None,
    keep: Annotated[
        Literal["1ms", "125ms"] | None,
        typer.Option(help="Also merge the bins into ones this long."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what it would free.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Delete runs' samples for good. Figures and summaries stay."""
    from api.cli import display
    from api.cli.questions import confirm
    from api.cli.terminal import say
    from rig.models.upkeep import Pruning
    from rig.units import parse_seconds, rough_bytes

    if bool(run_ids) == bool(older_than):
        raise BadInput("Name the runs, or else give --older-than.")
    if older_than and not older_than.endswith(("d", "h", "min", "s")):
        raise BadInput(f"--older-than {older_than} needs a unit. Write it like 30d or 12h.")
    with Backend.of(context, data, url).runs() as stored:

        def pruned(run_id: str, only_asking: bool) -> Pruning:
            try:
                return stored.prune(run_id, only_asking, keep)
            except RigError as error:
                if run_ids:
                    raise
                return Pruning(run_id=run_id, name="", freed_bytes=0, skipped=str(error))

        chosen = run_ids or [
            run.id
            for run in stored.newest(10_000)
            if run.ended_at
            and (datetime.now(UTC) - run.ended_at).total_seconds() > parse_seconds(older_than)
        ]
        found = [pruned(run_id, True) for run_id in dict.fromkeys(chosen)]
        size_bytes = sum(it.freed_bytes for it in found)
        question = (
            f"Delete {rough_bytes(size_bytes)} of {'detail' if keep else 'samples'} for good?"
        )
        if is_done := bool(size_bytes) and not dry_run and (yes or confirm(question, "--yes")):
            found = [it if it.skipped else pruned(it.run_id, False) for it in found]
    if as_json:
        display.print_json(found)
        return
    for it in found:
        freed = f"{'freed' if is_done else 'would free'} {rough_bytes(it.freed_bytes)}"
        say(f"{it.run_id[:8]} {it.name}: {f'left, as {it.skipped}' if it.skipped else freed}")
    if not found:
        say("No run is that old.")


def backup(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty one.")],
    link_to: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="An earlier backup, to share unchanged files with."),
    ] = None,
    data: Data = None,
) -> None:
    """Copy the data directory, even while a run is going on."""
    from api.cli.progress import share_bar
    from api.cli.terminal import say
    from rig.storage.store import Store
    from rig.storage.upkeep.backup import back_up

    if (backend := Backend.of(context, data)).url:
        raise BadInput("A backup is made on the service's own computer. Give --data there.")
    with share_bar("copying") as advance:
        count = back_up(Store(backend.data), folder, link_to, advance)
    say(f"Runs copied: {count}. Check them with: rig verify --data {folder}")


def audit(
    context: typer.Context,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="How many of the latest.")] = 100,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Show who changed power or settings, or destroyed data, and when."""
    from api.cli import display
    from api.cli.terminal import say

    with Backend.of(context, data, url).runs() as stored:
        entries = stored.audit(limit)
    if as_json:
        display.print_json(entries)
        return
    for it in entries:
        run = f", run {it.run_id[:8]}" if it.run_id else ""
        say(f"{it.at.astimezone():%Y-%m-%d %H:%M:%S} {it.who}{run}: {it.text}")

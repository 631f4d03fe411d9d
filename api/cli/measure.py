"""Commands that make a run without a sequence."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.context import (
    BenchFile,
    Data,
    Json,
    MeterUrl,
    Place,
    Url,
    bench_or_meter,
    deferred_interrupts,
    validated_options,
)

if TYPE_CHECKING:
    from rig.models.run import Run


def record(
    context: typer.Context,
    meter: MeterUrl = None,
    seconds: Annotated[str | None, typer.Option(metavar="N", help="Default: until Ctrl-C.")] = None,
    name: Annotated[str, typer.Option(help="A name for the run.")] = "recording",
    keep: Annotated[str, typer.Option(help="What stays on disk: full, 1ms or 125ms.")] = "full",
    bench: BenchFile = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Capture power without running any I/O."""
    from api.cli.progress import follow
    from rig.models.requests import RecordingRequest

    config = bench_or_meter(bench, meter)
    request = validated_options(RecordingRequest, name=name, duration=seconds, keep=keep)
    place = Place.of(context, data, url)
    with deferred_interrupts() as interrupted, place.service(config) as service:
        ended = follow(service, service.start_recording(request), interrupted, seconds is None)
    report(ended, as_json)


def import_capture(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV or similar text table.")],
    window: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=START:END", help="A segment, in seconds from the first sample."),
    ] = None,
    volts: Annotated[str | None, typer.Option(metavar="V", help="For current alone.")] = None,
    period: Annotated[
        str | None, typer.Option(metavar="TIME", help="Like 4us, if the file's times will not do.")
    ] = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Store and analyse a capture made elsewhere."""
    from api.cli.progress import progress_bar
    from rig.client import Client
    from rig.importers.run import ImportOptions, import_file
    from rig.text import open_text

    options = ImportOptions.parse(window or [], volts, period)
    open_text(file, str(file)).close()
    with Place.of(context, data, url).results() as results, progress_bar() as bar:
        task = bar.add_task(file.name, total=1, note="")

        def advance(share: float) -> None:
            bar.update(task, completed=share)

        if isinstance(results, Client):
            query = {"window": window, "volts": volts, "period": period}
            imported = results.import_file(file, query, advance)
        else:
            imported = import_file(results.store, file, str(file), options, advance)
    report(imported, as_json)


def report(run: Run, as_json: bool) -> None:
    from api.cli import display

    (display.print_json if as_json else display.print_run)(run)
    if run.state != "finished":
        print(f"rig: run {run.state}: {run.error}", file=sys.stderr)
        raise typer.Exit(1)
    if run.verdict in ("fail", "unusable"):
        what = "broke a limit" if run.verdict == "fail" else "has a limit that could not be judged"
        print(f"rig: the run {what}.", file=sys.stderr)
        raise typer.Exit(1)

"""Commands that check a bench before its figures are trusted."""

import json
from pathlib import Path
from typing import Annotated

import typer

from api.cli.context import (
    Backend,
    BenchFile,
    Data,
    Json,
    MeterUrl,
    Url,
    bench_or_meter,
    deferred_interrupts,
    read_bench,
)
from rig.errors import BadInput


def doctor(
    context: typer.Context,
    bench: BenchFile = None,
    meter: MeterUrl = None,
    transcript: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save every byte to and from the meter.")
    ] = None,
    discover: Annotated[
        bool, typer.Option("--discover", help="Only list Quarch modules, by network broadcast.")
    ] = False,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Check a bench from end to end, and say how to fix each fault."""
    from api.cli import display
    from rig.meters.kind import kind_of

    if discover:
        if bench or meter or transcript:
            raise BadInput("--discover only lists modules. Give it alone.")
        _discover(as_json)
        return
    config, backend = bench_or_meter(bench, meter), Backend.of(context, data, url)
    if transcript:
        if backend.url or (config and config.meter and not kind_of(config).keeps_transcript):
            raise BadInput(
                "A transcript is of a Quarch or VISA meter, and is not made through --url."
            )
        if transcript.exists():
            raise BadInput(f"{transcript} exists. Name a new file.")
        transcript = transcript.absolute()
    opened = backend.local_service(config, transcript) if transcript else backend.service(config)
    with deferred_interrupts(), opened as service:
        if transcript:
            transcript.touch()
        diagnosis = service.diagnose()
    if transcript:
        with transcript.open("a", encoding="utf-8") as file:
            file.write(diagnosis.model_dump_json(include={"reading"}) + "\n")
    display.show(diagnosis, as_json, display.print_diagnosis)
    if not diagnosis.ok:
        raise typer.Exit(1)


def _discover(as_json: bool) -> None:
    from api.cli import terminal
    from drivers.meters.quarch.discovery import discover

    modules = discover()
    if as_json:
        print(json.dumps([vars(module) for module in modules], indent=2))
        return
    for module in modules:
        terminal.say(f"{module.url}  {module.name}")
    if not modules:
        terminal.say("No module answered. It must be on this subnet; for USB, use `rig setup`.")


def drive(
    context: typer.Context,
    bench: BenchFile = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Show each target: what it is, its power states, and the idle conditions that it has."""
    from api.cli import display
    from api.cli.drive_display import print_targets

    with Backend.of(context, data, url).service(read_bench(bench)) as service:
        display.show(service.targets(), as_json, print_targets)

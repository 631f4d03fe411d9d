"""The command that changes the outputs."""

from enum import StrEnum
from typing import Annotated

import typer

from api.cli.context import (
    Backend,
    BenchFile,
    Data,
    Json,
    Url,
    deferred_interrupts,
    key_values,
    read_bench,
)
from rig.errors import BadInput

_PATTERN_EXAMPLE = "5V=1ms:-250mV:ramp,10ms:0"


class Switch(StrEnum):
    ON = "on"
    OFF = "off"
    CYCLE = "cycle"
    STATUS = "status"


def power(
    context: typer.Context,
    switch: Annotated[Switch, typer.Argument(metavar="[on|off|cycle|status]")] = Switch.STATUS,
    volts: Annotated[
        list[str] | None, typer.Option("--set", metavar="RAIL=VOLTS", help="Like 5V=4.75V.")
    ] = None,
    mode: Annotated[str | None, typer.Option(metavar="5V|3V3", help="The low rail.")] = None,
    off_time: Annotated[
        str | None, typer.Option(metavar="TIME", help="Of a cycle. Default: 2s.")
    ] = None,
    pattern: Annotated[
        list[str] | None,
        typer.Option(metavar="RAIL=TIME:OFFSET[:ramp],...", help=f"Like {_PATTERN_EXAMPLE}."),
    ] = None,
    repeats: Annotated[int | None, typer.Option(help="Of the pattern. Default: 1.")] = None,
    bench: BenchFile = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Show or change the outputs, within the bench file's ranges."""
    from api.cli import display
    from rig.models.documents import Document
    from rig.models.power import PowerChange

    if (off_time and switch != Switch.CYCLE) or (repeats is not None and not pattern):
        raise BadInput("--off-time goes with `cycle`, and --repeats with --pattern. Leave it out.")
    points = {
        rail: list(map(_point, text.split(",")))
        for rail, text in key_values("--pattern", _PATTERN_EXAMPLE, pattern).items()
    }
    fields = {
        "on": {Switch.ON: True, Switch.OFF: False}.get(switch),
        "cycle": (off_time or "2s") if switch == Switch.CYCLE else None,
        "mode": mode,
        "volts": key_values("--set", "5V=4.75V", volts),
        "pattern": {"rails": points, "repeats": 1 if repeats is None else repeats}
        if points
        else None,
    }
    change = Document("", fields).validate(PowerChange)
    backend = Backend.of(context, data, url)
    if change != PowerChange() and not (bench or backend.url):
        raise BadInput("Say whose outputs to change: give --bench FILE, or --url for a service.")
    with deferred_interrupts(), backend.service(read_bench(bench)) as service:
        state = service.change_power(change)
    display.show(state, as_json, display.print_power)


def _point(text: str) -> dict[str, object]:
    at, *rest = (part.strip() for part in text.split(":"))
    if not rest or rest[1:] not in ([], ["ramp"]):
        raise BadInput(f"{text!r} is not a pattern's point. Write --pattern {_PATTERN_EXAMPLE}.")
    return {"at": at, "offset": rest[0], "ramp": bool(rest[1:])}

"""Recording, and how every command that makes a run ends."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.context import (
    Backend,
    BenchFile,
    Data,
    Json,
    Meta,
    MeterUrl,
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
    meta: Meta = None,
    bench: BenchFile = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Capture power without running any I/O."""
    from api.cli.progress import follow
    from rig.models.meta import meta_from
    from rig.models.requests import RecordingRequest

    config = bench_or_meter(bench, meter)
    request = validated_options(
        RecordingRequest, name=name, duration=seconds, keep=keep, meta=meta_from(meta)
    )
    backend = Backend.of(context, data, url)
    with deferred_interrupts() as interrupted, backend.service(config) as service:
        ended = follow(service, service.recordings.start(request), interrupted, seconds is None)
    report(ended, as_json)


def report(run: Run, as_json: bool, judge: bool = True) -> None:
    from api.cli import display

    display.show(run, as_json, display.print_run)
    if not judge:
        return
    if run.state != "finished":
        print(f"rig: run {run.state}: {run.error}", file=sys.stderr)
        raise typer.Exit(1)
    if run.verdict in ("fail", "unusable"):
        what = "broke a limit" if run.verdict == "fail" else "has a limit that could not be judged"
        if run.gate and run.gate.outcome == run.verdict:
            what = "is worse than its baseline" if run.verdict == "fail" else "could not be gated"
        print(f"rig: the run {what}.", file=sys.stderr)
        raise typer.Exit(1)

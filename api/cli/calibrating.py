"""Commands that measure the meter itself: its zero, and its error across a resistor."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    validated_options,
)
from api.cli.measure import report
from rig.errors import BadInput, Refused

if TYPE_CHECKING:
    from rig.models.bench import BenchConfig

Seconds = Annotated[str, typer.Option(metavar="N", help="Up to 30.")]
Write = Annotated[bool, typer.Option("--write", help="Put the result into the bench file.")]


def zero(
    context: typer.Context,
    bench: BenchFile = None,
    seconds: Seconds = "5",
    write: Write = False,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Measure each rail's offset and noise. Unplug the drive, and switch the outputs on."""
    from api.cli.progress import follow
    from rig.analysis.checks import check_rails
    from rig.bench_file import store_zeros
    from rig.meters.accuracy import zeros_from
    from rig.models.requests import ZeroRequest

    request, backend = (
        validated_options(ZeroRequest, duration=seconds),
        Backend.of(context, data, url),
    )
    config = _bench_to_measure(bench, write, backend, no_drive=True)
    with deferred_interrupts() as interrupted, backend.service(config) as service:
        run = follow(service, service.recordings.start_zero(request), interrupted)
    report(run, as_json)
    segment = run.segments[0]
    used = [name for name in segment.zero or {} if segment.power.rails[name].used]
    zeros = {name: zero for name, zero in zeros_from(run).items() if name in used}
    if len(zeros) < len(used) or not used:
        print("rig: not every rail has a zero, so nothing was written.", file=sys.stderr)
        raise typer.Exit(1)
    if write and bench and config:
        if any(check_rails(segment, config)):
            raise Refused("A rail was not at its voltage, so nothing was written. Switch it on.")
        store_zeros(bench, zeros)
        print(f"Wrote each rail's `calibration` to {bench}.", file=sys.stderr)


def calibrate(
    context: typer.Context,
    load: Annotated[
        list[str], typer.Option(metavar="RAIL=OHMS", help="The resistor on a rail, like 5V=560ohm.")
    ],
    tolerance: Annotated[str, typer.Option(metavar="N%", help="The resistors', like 0.1%.")],
    volts: Annotated[
        list[str] | None,
        typer.Option(metavar="RAIL=VOLTS", help="A multimeter's reading, like 5V=5.002V."),
    ] = None,
    volts_tolerance: Annotated[
        str | None, typer.Option(metavar="N%", help="The multimeter's, like 0.05%.")
    ] = None,
    bench: BenchFile = None,
    seconds: Seconds = "5",
    write: Write = False,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Narrow the error bars near one current. Connect a known resistor in place of the drive."""
    from api.cli.progress import follow
    from rig.bench_file import store_loads
    from rig.models.requests import CalibrationRequest

    request = validated_options(
        CalibrationRequest,
        load=key_values("--load", "5V=560ohm", load),
        tolerance=tolerance,
        volts=key_values("--volts", "5V=5.002V", volts),
        volts_tolerance=volts_tolerance,
        duration=seconds,
    )
    backend = Backend.of(context, data, url)
    config = _bench_to_measure(bench, write, backend, load=request.loads)
    with deferred_interrupts() as interrupted, backend.service(config) as service:
        run = follow(service, service.recordings.start_calibration(request), interrupted)
    report(run, as_json)
    segment = run.segments[0]
    if (found := segment.calibration or {}).keys() != request.loads.keys():
        why = " ".join(it.text for it in segment.findings if it.code == "bad_calibration")
        print(f"rig: the calibration is refused, and nothing was written. {why}", file=sys.stderr)
        raise typer.Exit(1)
    if write and bench:
        used = [name for name, rail in segment.power.rails.items() if rail.used]
        store_loads(bench, {name: it.entry for name, it in found.items()}, used)
        print(f"Wrote it to {bench}. It applies to the runs that follow.", file=sys.stderr)
    else:
        print("No run uses it until it is in the bench file. Add --write.", file=sys.stderr)


def _bench_to_measure(
    path: Path | None, write: bool, backend: Backend, **simulated: object
) -> BenchConfig | None:
    """With no bench, the simulated one is wired up as the command needs."""
    from rig.models.bench import BenchConfig, SimulatorConfig

    if write and not path:
        raise BadInput("--write needs the file to write to. Give it with --bench.")
    config = read_bench(path)
    if write and config and config.meter and not config.rails:
        raise BadInput(f"{path} names no rails to calibrate. Add the drive's under `rails`.")
    if config or backend.url:
        return config
    return BenchConfig(name="simulated bench", simulator=SimulatorConfig.model_validate(simulated))

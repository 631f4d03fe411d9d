"""Commands on the bench itself."""

import json
import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from api.cli.context import (
    BenchFile,
    Data,
    Json,
    Place,
    Url,
    deferred_interrupts,
    key_values,
    read_bench,
)
from rig.errors import BadInput, InstrumentError

_WRITTEN_BY_SIM = "# Written by `rig sim`, and valid while it runs.\n"


class Switch(StrEnum):
    ON = "on"
    OFF = "off"
    STATUS = "status"


def serve(
    context: typer.Context,
    bench: BenchFile = None,
    host: Annotated[str, typer.Option(help="A loopback address.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 picks a free one.")] = 8250,
    data: Data = None,
) -> None:
    """Serve the REST API for one bench."""
    from api.rest import app

    config = read_bench(bench)
    with (
        deferred_interrupts() as interrupted,
        app.listen(host, port) as listener,
        Place.of(context, data).local_service(config) as service,
    ):
        state = service.bench_state()
        if state.error:
            print(f"rig: warning: {state.error}", file=sys.stderr)
        address = f"[{host}]" if ":" in host else host
        label = " (simulated)" if state.simulated else ""
        url = f"http://{address}:{listener.getsockname()[1]}"
        print(f"Serving {state.name}{label} at {url}", file=sys.stderr, flush=True)
        app.serve(service, listener, interrupted)


def power(
    context: typer.Context,
    switch: Annotated[Switch, typer.Argument(metavar="[on|off|status]")] = Switch.STATUS,
    volts: Annotated[
        list[str] | None, typer.Option("--set", metavar="RAIL=VOLTS", help="Like 5V=4.75V.")
    ] = None,
    mode: Annotated[str | None, typer.Option(metavar="5V|3V3", help="The low rail.")] = None,
    bench: BenchFile = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Show or change the outputs, within the bench file's limits."""
    from api.cli import display
    from rig.models.bench import PowerChange
    from rig.models.documents import Document

    fields = {
        "on": {Switch.ON: True, Switch.OFF: False}.get(switch),
        "mode": mode,
        "volts": key_values("--set", "5V=4.75V", volts),
    }
    change = Document("", fields).validate(PowerChange)
    place = Place.of(context, data, url)
    if change != PowerChange() and not (bench or place.url):
        raise BadInput("Say whose outputs to change: give --bench FILE, or --url for a service.")
    with deferred_interrupts(), place.service(read_bench(bench)) as service:
        state = service.change_power(change)
    (display.print_json if as_json else display.print_power)(state)


def sim(
    profile: Annotated[
        str, typer.Option(help="client-sata, enterprise-nvme, or a YAML file.")
    ] = "client-sata",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 picks a free one.")] = 0,
    write_bench: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a bench file that reaches it.")
    ] = None,
    drift_ppm: Annotated[float, typer.Option(min=-1000, max=1000, help="Of its clock.")] = 30,
    jitter: Annotated[str, typer.Option(metavar="TIME", help="The most delivery delay.")] = "500us",
    fault: Annotated[
        str | None, typer.Option(metavar="KIND@SECONDS", help="Like overrun@2.")
    ] = None,
    truth_log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Log what really happens.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run the simulated module and drive alone, until Ctrl-C."""
    from ruamel.yaml import YAML

    from drivers.sim.options import Options
    from drivers.sim.process import Simulator
    from rig.units import parse_seconds

    exists = write_bench and write_bench.exists()
    if write_bench and exists and not write_bench.read_bytes().startswith(_WRITTEN_BY_SIM.encode()):
        raise BadInput(f"{write_bench} exists, and `rig sim` did not write it. Name a new file.")
    options = Options(
        profile=profile,
        port=port,
        drift_ppm=drift_ppm,
        jitter_s=parse_seconds(jitter),
        fault=fault,
        truth_log=truth_log,
    )
    with deferred_interrupts() as interrupted, Simulator(options) as simulator:
        if write_bench:
            with write_bench.open("w", encoding="utf-8") as file:
                file.write(_WRITTEN_BY_SIM)
                YAML().dump(simulator.bench_file(), file)
        said = f"{simulator.profile.model} on a simulated meter at {simulator.url}"
        print(json.dumps(simulator.bench_file()) if as_json else said, flush=True)
        while not interrupted.is_set():
            if simulator.process.poll() is not None:
                raise InstrumentError("The simulator stopped by itself. Start it again.")
            time.sleep(0.1)

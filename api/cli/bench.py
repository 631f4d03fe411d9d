"""Commands on the bench itself."""

import json
import os
import sys
import threading
import time
from pathlib import Path
from typing import Annotated

import typer

from api.cli.context import (
    BenchFile,
    Data,
    Json,
    Place,
    deferred_interrupts,
    read_bench,
    validated_options,
)
from rig.errors import BadInput, InstrumentError

_WRITTEN_BY_SIM = "# Written by `rig sim`, and valid while it runs.\n"


def serve(
    context: typer.Context,
    bench: BenchFile = None,
    host: Annotated[str, typer.Option(help="A loopback address.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 picks a free one.")] = 8250,
    data: Data = None,
    with_stdin: Annotated[
        bool, typer.Option("--with-stdin", help="End when stdin closes.")
    ] = False,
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
        if with_stdin:
            threading.Thread(target=_set_at_end_of_input, args=[interrupted], daemon=True).start()
        app.serve(service, listener, interrupted)


def _set_at_end_of_input(event: threading.Event) -> None:
    while os.read(sys.stdin.fileno(), 4096):
        pass
    event.set()


def sim(
    profile: Annotated[
        str,
        typer.Option(
            help="client-sata, client-m2-sata, client-nvme, enterprise-nvme, or a YAML file."
        ),
    ] = "client-sata",
    host: Annotated[str, typer.Option(help="laptop, or a desktop that never slumbers.")] = "laptop",
    polled_every: Annotated[
        str | None, typer.Option(metavar="TIME", help="A monitoring agent wakes the drive.")
    ] = None,
    meter: Annotated[
        str, typer.Option(help="hd, hd-plus, xlc, pam, serial, dp800, scpi, n6705 or ngm.")
    ] = "hd",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 picks a free one.")] = 0,
    write_bench: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a bench file that reaches it.")
    ] = None,
    drift_ppm: Annotated[float, typer.Option(min=-1000, max=1000, help="Of its clock.")] = 30,
    jitter: Annotated[str, typer.Option(metavar="TIME", help="The most delivery delay.")] = "500us",
    fault: Annotated[
        str | None, typer.Option(metavar="KIND@SECONDS", help="Like overrun@2.")
    ] = None,
    zero_offset: Annotated[str, typer.Option(metavar="AMPS", help="Of each current.")] = "15uA",
    no_drive: Annotated[bool, typer.Option("--no-drive", help="As for `rig zero`.")] = False,
    truth_log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Log what really happens.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run the simulated meter and drive alone, until Ctrl-C."""
    from ruamel.yaml import YAML

    from drivers.sim.options import Options
    from drivers.sim.process import Simulator
    from rig.models.bench import SimulatorConfig

    exists = write_bench and write_bench.exists()
    if write_bench and exists and not write_bench.read_bytes().startswith(_WRITTEN_BY_SIM.encode()):
        raise BadInput(f"{write_bench} exists, and `rig sim` did not write it. Name a new file.")
    config = validated_options(
        SimulatorConfig,
        profile=profile,
        host=host,
        polled_every=polled_every,
        meter=meter,
        drift_ppm=drift_ppm,
        jitter=jitter,
        fault=fault,
        zero_offset=zero_offset,
        no_drive=no_drive,
    )
    options = Options(**dict(config), port=port, truth_log=truth_log)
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

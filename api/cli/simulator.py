"""`rig sim`."""

import json
import time
from pathlib import Path
from typing import Annotated

import typer

from api.cli.context import (
    Json,
    deferred_interrupts,
    key_values,
    validated_options,
)
from rig.errors import BadInput, InstrumentError

_WRITTEN_BY_SIM = "# Written by `rig sim`, and valid while it runs.\n"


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
    load: Annotated[
        list[str] | None,
        typer.Option(metavar="RAIL=OHMS", help="A resistor in place of the drive."),
    ] = None,
    error_seed: Annotated[
        int | None, typer.Option(metavar="N", help="Draws the meter's gain and offset errors.")
    ] = None,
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
        load=key_values("--load", "5V=560ohm", load),
        error_seed=error_seed,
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

"""`rig setup`, which finds a module, writes its bench file and takes a first reading."""

from __future__ import annotations

import contextlib
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.context import Backend, Data, Json, MeterUrl, deferred_interrupts
from api.cli.measure import report
from api.cli.qis import QisAddress, split_address, start_qis
from api.cli.questions import ask, choose, confirm, print_stderr
from rig.errors import BadInput, Refused

if TYPE_CHECKING:
    from rig.models.bench import BenchConfig
    from sequences.bench.service import Service

_DRIVES = {
    '2.5" SATA': "5V",
    "M.2 or mSATA": "3V3",
    "U.2, U.3, EDSFF or a PCIe add-in card": "12V,3V3",
    '3.5" SATA, or SAS': "12V,5V",
}


def setup(
    context: typer.Context,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The bench file to write.")
    ] = Path("bench.yaml"),
    meter: MeterUrl = None,
    qis: QisAddress = "127.0.0.1:9722",
    start: Annotated[
        bool | None, typer.Option("--start-qis/--no-start-qis", help="If none is running.")
    ] = None,
    scan: Annotated[bool, typer.Option("--scan", help="Have QIS search the network.")] = False,
    module: Annotated[str | None, typer.Option(metavar="ID", help="As QIS lists it.")] = None,
    rails: Annotated[
        str | None, typer.Option(metavar="LIST", help="Like 12V,3V3; for SCPI, 12V=1,3V3=2.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="FILE", help="A new test file on the drive, or `none`.")
    ] = None,
    size: Annotated[str, typer.Option(help="Of the test file.")] = "8GiB",
    power_on: Annotated[
        bool | None, typer.Option("--power-on/--no-power-on", help="If the drive has no power.")
    ] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Find a module, write its bench file and take a first reading. It asks for what it needs."""
    from api.cli.progress import follow
    from rig.meters.installed import MeterKinds
    from rig.models.documents import Document
    from rig.models.requests import RecordingRequest

    if output.exists() or not output.parent.is_dir():
        raise BadInput(f"{output} exists, or its folder does not. Name a new file with --output.")
    url = meter or _module_in_qis(*split_address(qis), start, scan, module)
    kind = MeterKinds().meter(Document("", {"meter": {"url": url}}))
    if "current" in kind.rail_keys:
        raise BadInput(
            f"A {kind.scheme} bench needs its shunts described. Start from hw/sigrok-shunts.yaml."
        )
    for caution in kind.cautions():
        print_stderr(f"warning: {caution}")
    text, config = _bench(url, _rails(rails, "channel" in kind.rail_keys), _target(target, size))
    with Backend(Backend.of(context, data).data, None).local_service(config) as service:
        state = service.state()
        if state.error or not state.meter:
            raise BadInput(f"{state.error} Nothing was written.")
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
        print_stderr(f"Wrote {output} for the {state.meter.model}.")
        if not _offer_power_on(service, config, output, power_on):
            if as_json:
                print("null")
            return
        with deferred_interrupts() as interrupted:
            request = RecordingRequest.model_validate({"name": "first reading", "duration": 2})
            run = follow(service, service.recordings.start(request), interrupted)
    report(run, as_json)
    print_stderr(f"Next: rig doctor --bench {output}")


def _module_in_qis(host: str, port: int, start: bool | None, scan: bool, wanted: str | None) -> str:
    from drivers.meters.quarch import qis_server
    from drivers.meters.quarch.qis_client import QisClient

    just_started = False
    if not qis_server.running_version(host, port):
        none = f"No QIS answers at {host}:{port}."
        if host in ("127.0.0.1", "localhost"):
            qis_server.installed()
            question = f"{none} Start it? It broadcasts on your networks, and stays running"
            just_started = confirm(question, "--start-qis") if start is None else start
        if not just_started:
            raise Refused(f"{none} Start it, or name a module that needs none with --meter.")
        start_qis(port)
    if not wanted:
        with contextlib.closing(QisClient(host, port)) as client:
            # A new QIS is scanning already, and lists nothing until it is done.
            listed = client.scan() if scan or just_started else client.modules()
        if not listed:
            raise Refused(
                "QIS lists no module. Check its power and cable. For USB, install "
                "hw/99-powerrig.rules and plug it in again. On a network, try --scan, or "
                "--module with its IP address."
            )
        devices = [found.device for found in listed]
        wanted = devices[choose("Which module?", devices, "--module")]
    return f"quarch+qis://{host}:{port}/{wanted}"


def _rails(given: str | None, has_channels: bool) -> dict[str, int | None]:
    from rig.models.rails import NOMINAL_VOLTS, rail_name

    if given is None:
        kinds = [f"{kind}: {rails.replace('3V3', '3.3V')}" for kind, rails in _DRIVES.items()]
        # No default: a wrong voltage can destroy the drive.
        number = choose("Which voltages does the drive take?", [*kinds, "others"], "--rails")
        given = [*_DRIVES.values(), ""][number] or ask("Its rails, like 12V,3V3", "--rails")
    channels: dict[str, int | None] = {}
    for entry in given.split(","):
        name, _, output = (part.strip() for part in entry.partition("="))
        if (name := rail_name(name)) not in NOMINAL_VOLTS:
            raise BadInput(f"{name!r} is not 12V, 5V or 3V3. Add other rails to the file later.")
        if has_channels and not output:
            output = ask(f"The number of the supply's output for {name}", f"--rails {name}=1")
        if output and not (output.isdecimal() and int(output)):
            raise BadInput(f"{output!r} is not an output's number. Write it like {name}=1.")
        channels[name] = int(output) if output else None
    return channels


def _target(given: str | None, size: str) -> dict[str, str] | None:
    if given is None and sys.stdin.isatty():
        given = ask("A new test file on the drive's filesystem (Enter for none)", "--target")
    if not given or given == "none":
        return None
    if (path := Path(given).expanduser().absolute()).exists():
        raise BadInput(f"{path} exists. Name a new file, which powerrig will make and overwrite.")
    return {"file": str(path), "size": size}


def _bench(
    url: str, channels: dict[str, int | None], target: dict[str, str] | None
) -> tuple[str, BenchConfig]:
    """Builds the bench file and parses its text, so that what is tested is what is saved."""
    from rig.bench_file import new_bench_text
    from rig.meters.installed import MeterKinds
    from rig.models.documents import read_document

    text = new_bench_text(url, channels, target)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        return text, MeterKinds().bench(read_document(Path(file.name), "The new bench"))


def _offer_power_on(
    service: Service, config: BenchConfig, output: Path, agreed: bool | None
) -> bool:
    """Offers to switch the outputs on. Returns whether they now match the bench file."""
    from rig.models.power import PowerChange

    state = service.change_power(PowerChange())
    mode = ("5V" if "5V" in config.rails else "3V3") if "mode" in state.abilities else None
    if state.on and mode in (None, state.mode) and not state.warnings:
        return True
    if state.on is not False:
        live = [f"{name} at {rail.set_v:g} V" for name, rail in state.rails.items() if rail.set_v]
        print_stderr(
            f"warning: the outputs may be on, and not as the drive needs ({', '.join(live)}). "
            "Do not connect the drive until that is put right."
        )
    rails = ["12V", mode] if mode else list(state.rails)
    volts = {rail: config.nominal_v(rail) for rail in rails}
    levels = " at " + " and ".join(f"{level:g} V" for level in volts.values()) if volts else ""
    if agreed is None:
        agreed = confirm(f"Check the wiring. Switch the outputs on{levels}?", "--power-on")
    if not agreed:
        command = f"rig power {'on' if state.on is False else 'cycle'}"
        if mode:
            command += f" --mode {mode}"
        command += "".join(f" --set {rail}={level:g}" for rail, level in volts.items())
        print_stderr(
            f"The outputs are as they were. When you are ready: {command} --bench {output}"
        )
        return False
    change = {"on": True} if state.on is False else {"cycle": "1s"}
    with deferred_interrupts():
        service.change_power(PowerChange.model_validate(change | {"mode": mode, "volts": volts}))
    print_stderr(f"The outputs are now on{levels}.")
    time.sleep(1)  # a drive draws more while it starts
    return True

"""Starting and stopping Quarch's server on this computer."""

import contextlib
import json
import re
from enum import StrEnum
from typing import Annotated

import typer

from api.cli.context import Json
from api.cli.questions import print_stderr
from rig.errors import BadInput

QisAddress = Annotated[str, typer.Option("--qis", metavar="HOST[:PORT]", help="Where QIS runs.")]

_LOCAL = "127.0.0.1"


class Action(StrEnum):
    START = "start"
    STOP = "stop"
    STATUS = "status"


def qis(
    action: Annotated[Action, typer.Argument(metavar="[start|stop|status]")] = Action.STATUS,
    port: Annotated[int, typer.Option(min=1, max=65_000)] = 9722,
    force: Annotated[bool, typer.Option("--force", help="Stop it even mid-stream.")] = False,
    open_to_network: Annotated[
        bool, typer.Option("--open-to-network", help="Start it so that any computer can use it.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Start or stop QIS, or list its modules. QIS broadcasts on your networks as it starts."""
    from drivers.meters.quarch import qis_server
    from drivers.meters.quarch.qis_client import QisClient

    if action == Action.START and not qis_server.running_version(_LOCAL, port):
        start_qis(port, open_to_network)
    if action == Action.STOP and qis_server.running_version(_LOCAL, port):
        qis_server.stop(port, force)
        print_stderr("Stopped QIS.")
    version, modules = qis_server.running_version(_LOCAL, port), []
    if version:
        with contextlib.closing(QisClient(_LOCAL, port)) as client:
            modules = [f"quarch+qis://{_LOCAL}:{port}/{it.device}" for it in client.modules()]
        if warning := qis_server.exposure(_LOCAL, port):
            print_stderr(f"warning: {warning}")
    if as_json:
        print(json.dumps({"version": version, "modules": modules}, indent=2))
    elif version:
        print(
            "\n".join(
                [f"QIS {version} runs on port {port}.", *(modules or ["It lists no module."])]
            )
        )
    else:
        print(f"No QIS runs on port {port}.")


def start_qis(port: int, open_to_network: bool = False) -> None:
    import platformdirs

    from drivers.meters.quarch import qis_server

    process = qis_server.start(
        platformdirs.user_state_path("powerrig") / "qis", port, open_to_network
    )
    print_stderr(f"Started QIS as process {process.pid}. `rig qis stop` ends it.")


def split_address(text: str) -> tuple[str, int]:
    from drivers.meters.quarch.qis_client import DEFAULT_PORT

    match = re.fullmatch(r"([\w-]{1,63}(?:\.[\w-]{1,63})*)(?::(\d{1,5}))?", text, re.ASCII)
    if not match or int(match[2] or 1) > 65_000:
        raise BadInput(f"{text!r} is not QIS's address. Write it like {_LOCAL}:{DEFAULT_PORT}.")
    return match[1], int(match[2] or DEFAULT_PORT)

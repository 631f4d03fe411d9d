"""`rig serve`."""

import contextlib
import json
import logging
import os
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from api.cli.context import Backend, BenchFile, Data, deferred_interrupts, read_bench
from api.cli.questions import print_stderr
from rig.errors import BadInput, RigError, describe

_LOG_LEVELS = "info", "warning", "error"


def serve(
    context: typer.Context,
    bench: BenchFile = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 picks a free one.")] = 8250,
    tokens: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Lines of `operator|reader NAME TOKEN`. Or $RIG_TOKEN."),
    ] = None,
    tls: Annotated[
        bool | None,
        typer.Option("--tls/--no-tls", help="Default: TLS on any --host but loopback."),
    ] = None,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="In PEM. Default: one made on first start.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="In PEM.")] = None,
    max_upload: Annotated[str, typer.Option(metavar="SIZE", help="Of one request.")] = "200GB",
    log_level: Annotated[str, typer.Option(help="info, warning or error.")] = "info",
    data: Data = None,
    with_stdin: Annotated[
        bool, typer.Option("--with-stdin", help="End when stdin closes.")
    ] = False,
    ready_fd: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Serve the page and the REST API for one bench."""
    from api.rest.server import Listening, Server
    from api.rest.tokens import Tokens
    from rig.units import parse_bytes

    with contextlib.ExitStack() as stack:
        try:
            if log_level not in _LOG_LEVELS:
                raise BadInput(f"--log-level: choose from {', '.join(_LOG_LEVELS)}.")
            upload_bytes = parse_bytes(max_upload)
            options = Listening(host, port, Tokens(tokens), tls, tls_cert, tls_key, upload_bytes)
            config = read_bench(bench)
            for name in ("RIG_TOKEN", "RIG_READ_TOKEN"):  # fio, ssh and the like need not see them
                os.environ.pop(name, None)
            logging.basicConfig(
                level=log_level.upper(),
                format="%(asctime)s %(levelname)s %(message)s",
                datefmt="%Y-%m-%dT%H:%M:%S%z",
            )
            interrupted = stack.enter_context(deferred_interrupts())
            listener = stack.enter_context(options.listen())
            service = stack.enter_context(Backend.of(context, data).local_service(config))
            certificate, state = options.certificate(service.store.folder), service.state()
        except (RigError, OSError) as error:
            if ready_fd is None:
                raise
            _tell_parent(ready_fd, error=describe(error))
            raise typer.Exit(2) from None
        if state.error:
            print_stderr(f"rig: warning: {state.error}")
        if certificate:
            print_stderr(f"Certificate: {certificate.path}, SHA-256 {certificate.fingerprint}")
            print_stderr(f"Clients pin it with RIG_PIN={certificate.pin}")
        url, label = options.url(listener, certificate), " (simulated)" if state.simulated else ""
        if ready_fd is None:
            print_stderr(f"Serving {state.name}{label} at {url}")
        else:
            _tell_parent(ready_fd, url=url)
        if with_stdin:
            threading.Thread(target=_set_at_end_of_input, args=[interrupted], daemon=True).start()
        Server(service, options, certificate, interrupted).run([listener])


def _tell_parent(descriptor: int, **outcome: str) -> None:
    """Sends the script that started this service its URL or error, as one line of JSON."""
    with os.fdopen(descriptor, "w") as pipe:
        print(json.dumps(outcome), file=pipe)


def _set_at_end_of_input(event: threading.Event) -> None:
    while os.read(sys.stdin.fileno(), 4096):
        pass
    event.set()

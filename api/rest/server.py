"""Listening, and serving the app until it is told to stop."""

import gc
import socket
import ssl
import threading
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from api.rest.access import is_loopback
from api.rest.app import create_app
from api.rest.tokens import Tokens
from rig.errors import BadInput
from sequences.service import Service

_MAX_CONNECTIONS = 512


@dataclass(frozen=True)
class Listening:
    host: str
    port: int
    tokens: Tokens
    tls_cert: Path | None
    tls_key: Path | None
    max_upload_bytes: int

    def check(self) -> list[str]:
        """Returns warnings."""
        if not (is_loopback(self.host) or self.tokens):
            raise BadInput(
                f"--host {self.host} is not a loopback address, and this service can cut power and "
                "overwrite data. Give it a token, with RIG_TOKEN or --tokens."
            )
        if self.tls_key and not self.tls_cert:
            raise BadInput("--tls-key needs its certificate. Give --tls-cert.")
        try:
            if self.tls_cert:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(self.tls_cert, self.tls_key, password="")
        except OSError as error:
            raise BadInput(
                f"Cannot use the certificate and key ({error.strerror}). Give --tls-cert and "
                "--tls-key a pair in PEM, with no password."
            ) from None
        in_clear = "Tokens cross the network unencrypted. Give --tls-cert and --tls-key."
        return [in_clear] * (not is_loopback(self.host) and not self.tls_cert)

    def listen(self) -> socket.socket:
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise BadInput(
                f"Cannot listen on {self.host}:{self.port}: {cause}. Choose another --port."
            ) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def url(self, listener: socket.socket) -> str:
        address = f"[{self.host}]" if ":" in self.host else self.host
        return f"http{'s' * bool(self.tls_cert)}://{address}:{listener.getsockname()[1]}"


class Server(uvicorn.Server):
    """Runs until SIGINT, SIGTERM or `stop`."""

    def __init__(self, service: Service, options: Listening, stop: threading.Event) -> None:
        app = create_app(
            service, lambda: self.should_exit, options.tokens, options.max_upload_bytes
        )
        config = uvicorn.Config(
            app,
            log_level="warning",
            log_config=None,
            timeout_graceful_shutdown=10,
            limit_concurrency=_MAX_CONNECTIONS,
            proxy_headers=False,
            server_header=False,
            ssl_certfile=options.tls_cert,
            ssl_keyfile=options.tls_key,
        )
        super().__init__(config)
        self._stop = stop
        gc.freeze()  # or a query now and then waits for a walk over all that was imported

    async def on_tick(self, counter: int) -> bool:
        self.should_exit |= self._stop.is_set()
        return await super().on_tick(counter)

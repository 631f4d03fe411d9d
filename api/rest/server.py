"""Listening, and serving the app until it is told to stop."""

import contextlib
import gc
import socket
import threading
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from api.rest.app import create_app
from api.rest.certificate import Certificate, given_certificate, own_certificate
from api.rest.local_users import socket_owner
from api.rest.tokens import Tokens
from rig.errors import BadInput, Refused
from rig.tls import is_loopback
from sequences.bench.service import Service

_MAX_CONNECTIONS = 512


@dataclass
class Listening:
    host: str
    port: int
    tokens: Tokens
    tls: bool | None
    """None leaves it to the address, and to whether a certificate is given."""
    tls_cert: Path | None
    tls_key: Path | None
    max_upload_bytes: int

    def __post_init__(self) -> None:
        if not (is_loopback(self.host) or self.tokens):
            raise BadInput(
                f"--host {self.host} is not a loopback address, and this service can cut power and "
                "overwrite data. Give it a token, with RIG_TOKEN or --tokens."
            )
        if self.tls_key and not self.tls_cert:
            raise BadInput("--tls-key needs its certificate. Give --tls-cert.")
        if self.tls_cert and self.tls is False:
            raise BadInput("--no-tls uses no certificate. Leave out --no-tls or --tls-cert.")
        self._given = given_certificate(self.tls_cert, self.tls_key) if self.tls_cert else None

    def certificate(self, data_folder: Path) -> Certificate | None:
        """Returns None if the service is to speak plain HTTP."""
        if self._given:
            return self._given
        if self.tls or (self.tls is None and not is_loopback(self.host)):
            return own_certificate(data_folder / "tls", self.host)
        return None

    def listen(self) -> socket.socket:
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            cause = getattr(error.__context__, "strerror", error.strerror)  # bind's own error
            raise BadInput(
                f"Cannot listen on {self.host}:{self.port}: {cause}. Choose another --port."
            ) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not self.tokens:
            _check_users_can_be_told_apart(listener)
        return listener

    def url(self, listener: socket.socket, certificate: Certificate | None) -> str:
        address = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if certificate else 'http'}://{address}:{listener.getsockname()[1]}"


def _check_users_can_be_told_apart(listener: socket.socket) -> None:
    no_peer = "::" if listener.family == socket.AF_INET6 else "0.0.0.0", 0
    with contextlib.suppress(OSError):
        if socket_owner(listener.getsockname()[:2], no_peer) is not None:
            return
    listener.close()
    raise Refused(
        "This kernel does not say which user a connection is from (it lacks tcp_diag). Give the "
        "service a token, with RIG_TOKEN or --tokens."
    )


class Server(uvicorn.Server):
    """Runs until SIGINT, SIGTERM or `stop`."""

    def __init__(
        self,
        service: Service,
        options: Listening,
        certificate: Certificate | None,
        stop: threading.Event,
    ) -> None:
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
            ssl_certfile=certificate.path if certificate else None,
            ssl_keyfile=certificate.key_path if certificate else None,
        )
        super().__init__(config)
        self._stop = stop
        gc.freeze()  # else garbage collection stalls a query to scan every imported object

    async def on_tick(self, counter: int) -> bool:
        self.should_exit |= self._stop.is_set()
        return await super().on_tick(counter)

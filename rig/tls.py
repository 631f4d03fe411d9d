"""How a client verifies its service's certificate, and where a token may be sent."""

import base64
import hashlib
import ipaddress
import os
import re
import socket
import ssl
from typing import Any

from rig.errors import BadInput, Refused


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def pin_of(certificate_der: bytes) -> str:
    """Returns the hash of a certificate's public key, as curl's --pinnedpubkey takes it."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    key = x509.load_der_x509_certificate(certificate_der).public_key()
    digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))
    return f"sha256//{base64.b64encode(digest.digest()).decode()}"


def client_context(pin: str | None) -> ssl.SSLContext:
    """Trusts the pinned key alone. With no pin, it trusts $RIG_CA_FILE, or else the system."""
    if not pin:
        try:
            return ssl.create_default_context(cafile=os.environ.get("RIG_CA_FILE") or None)
        except OSError as error:
            raise BadInput(f"Cannot use RIG_CA_FILE ({error.strerror}). Name a PEM file.") from None
    if not re.fullmatch(r"sha256//[A-Za-z0-9+/]{43}=", pin.strip()):
        raise BadInput(
            "That is not a pin. Set RIG_PIN to all that `rig serve` prints for it, from `sha256//` "
            "to the last `=`."
        )
    context = _PinnedContext(ssl.PROTOCOL_TLS_CLIENT)
    context.pin, context.check_hostname, context.verify_mode = pin.strip(), False, ssl.CERT_NONE
    return context


class _PinnedContext(ssl.SSLContext):
    """Checks the pin as each handshake ends, which is before any token is sent."""

    pin: str

    def wrap_socket(self, sock: socket.socket, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        connection = super().wrap_socket(sock, *arguments, **options)
        certificate = connection.getpeercert(binary_form=True)
        if not certificate or pin_of(certificate) != self.pin:
            connection.close()
            raise Refused(
                f"The service at {connection.server_hostname} does not have the pinned key, so "
                "nothing was sent. Compare RIG_PIN with what `rig serve` prints on the bench."
            )
        return connection

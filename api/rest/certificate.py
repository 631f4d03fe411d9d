"""The service's TLS certificate: the user's own, or one that is made once and kept."""

import ipaddress
import math
import socket
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import ifaddr
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from rig.errors import BadInput
from rig.storage.locks import using_folder
from rig.storage.whole_files import write_whole
from rig.tls import pin_of

# A bench's clock may be wrong, and an expiry would one day lock out every client.
_VALID_FROM, _NO_EXPIRY = datetime(2000, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Certificate:
    path: Path
    key_path: Path | None
    pin: str
    fingerprint: str
    """Its SHA-256, as a browser shows it."""


def given_certificate(path: Path, key_path: Path | None) -> Certificate:
    return _load(path, key_path, "Give --tls-cert and --tls-key a pair in PEM, with no password.")


def own_certificate(folder: Path, host: str) -> Certificate:
    """Loads the key and certificate, making any that is missing. Only a new key alters the pin."""
    path, key_path = folder / "cert.pem", folder / "key.pem"
    fix = f"Start as the user who owns {folder}, or delete that folder to get a new pin."
    folder.mkdir(exist_ok=True)
    with using_folder(folder, math.inf):  # two services may share a data directory
        if not key_path.exists():
            path.unlink(missing_ok=True)
            write_whole(key_path, _new_key(), 0o600)
        if key_path.stat().st_mode & 0o077:
            raise BadInput(f"Other users can open {key_path}. Run: chmod 600 {key_path}")
        if not path.exists():
            try:
                key = serialization.load_pem_private_key(key_path.read_bytes(), None)
            except (OSError, TypeError, ValueError):
                key = None
            if not isinstance(key, ec.EllipticCurvePrivateKey):
                raise BadInput(f"Cannot use the key {key_path}. {fix}")
            write_whole(path, _self_signed(key, host), 0o644)
    return _load(path, key_path, fix)


def _load(path: Path, key_path: Path | None, fix: str) -> Certificate:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(path, key_path, password="")
        certificate = x509.load_pem_x509_certificate(path.read_bytes())
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise BadInput(f"Cannot use the certificate and key ({cause}). {fix}") from None
    pin = pin_of(certificate.public_bytes(serialization.Encoding.DER))
    return Certificate(path, key_path, pin, certificate.fingerprint(hashes.SHA256()).hex())


def _new_key() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def _self_signed(key: ec.EllipticCurvePrivateKey, host: str) -> bytes:
    public_key = key.public_key()
    identifier = x509.SubjectKeyIdentifier.from_public_key(public_key)
    # Clients look a certificate up by its name, so each bench's must differ.
    title = f"powerrig {identifier.digest.hex()[:12]}"
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, title)])
    return (
        x509.CertificateBuilder(name, name, public_key, x509.random_serial_number())
        .not_valid_before(_VALID_FROM)
        .not_valid_after(_NO_EXPIRY)
        .add_extension(x509.SubjectAlternativeName(_names_of_this_computer(host)), critical=False)
        # It must not be a CA, or trusting it would let the bench pose as any site.
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(identifier, critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(_PEM)
    )


def _names_of_this_computer(host: str) -> Iterator[x509.GeneralName]:
    own_name = socket.gethostname()
    short_name = own_name.partition(".")[0]
    names = {host, own_name, short_name, f"{short_name}.local", "localhost"}
    for adapter in ifaddr.get_adapters():
        names |= {it.ip if isinstance(it.ip, str) else it.ip[0] for it in adapter.ips}
    for name in sorted(filter(None, names)):
        try:
            yield x509.IPAddress(ipaddress.ip_address(name))
        except ValueError:
            if name.isascii():
                yield x509.DNSName(name)

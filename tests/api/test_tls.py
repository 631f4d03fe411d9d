"""A service's own certificate, pinning it, and tokens that are not sent in clear."""

import base64
import hashlib
import re
import shutil
import socket
import stat
import subprocess

import pytest

import rig as powerrig
from tests.conftest import missing
from tests.support.isolated import extra_addresses, is_isolated

TOKEN = "ada-0123456789abcdef"
OTHER_PIN = f"sha256//{'A' * 43}="


@pytest.fixture(autouse=True)
def token(monkeypatch):
    if not (shutil.which("curl") and shutil.which("openssl")):
        missing("needs curl and openssl")
    monkeypatch.setenv("RIG_TOKEN", TOKEN)


@pytest.fixture
def address():
    """One that is not loopback's."""
    if not is_isolated():
        missing("needs a network namespace: run `make test-qis`")
    with extra_addresses("192.0.2.1/32"):
        yield "192.0.2.1"


def pin_by_openssl(certificate):
    key = subprocess.check_output(["openssl", "x509", "-pubkey", "-noout", "-in", certificate])
    der = base64.b64decode(b"".join(key.splitlines()[1:-1]))
    return f"sha256//{base64.b64encode(hashlib.sha256(der).digest()).decode()}"


def printed_pin(http):
    return re.search(r"RIG_PIN=(\S+)", http.said)[1]


def curl(url, *options):
    command = ["curl", "-qfs", "--noproxy", "*", "-H", f"Authorization: Bearer {TOKEN}", *options]
    result = subprocess.run([*command, f"{url}/api/v1/runs"], capture_output=True, text=True)
    return result.returncode, result.stdout


@pytest.mark.qis
def test_off_loopback_it_speaks_tls_with_no_set_up(rig, address, monkeypatch):
    http = rig.serve("--host", "0.0.0.0")
    url, certificate = http.url.replace("0.0.0.0", address), rig.folder / "data/tls/cert.pem"
    assert url.startswith("https://")
    assert curl(url.replace("https", "http"))[0] in (52, 56)  # no answer
    assert curl(url)[0] == 60  # not trusted
    assert curl(url, "--cacert", certificate) == (0, "[]")
    assert curl(url, "-k", "--pinnedpubkey", printed_pin(http)) == (0, "[]")
    assert "Set RIG_PIN" in rig.refusal("runs", "--url", url)
    monkeypatch.setenv("RIG_CA_FILE", str(certificate))
    assert rig.json("runs", "--url", url) == []
    with pytest.raises(powerrig.RigError, match="takes https://"):
        powerrig.connect(http.url.replace("https://0.0.0.0", "http://127.0.0.1"))

    # The pin holds at an address that the certificate does not name.
    monkeypatch.setenv("RIG_PIN", printed_pin(http))
    with extra_addresses("198.51.100.1/32"):
        assert rig.json("runs", "--url", url.replace(address, "198.51.100.1")) == []


@pytest.mark.qis
def test_plain_http_off_loopback_is_a_choice_at_both_ends(rig, address, monkeypatch):
    with socket.create_server((address, 0)) as listener:
        url = f"http://{address}:{listener.getsockname()[1]}"
        assert "it was not sent" in rig.refusal("runs", "--url", url)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    url = rig.serve("--host", address, "--no-tls").url
    assert (url[:5], curl(url)) == ("http:", (0, "[]"))
    monkeypatch.setenv("RIG_ALLOW_HTTP", "1")
    with powerrig.connect(url) as bench:
        assert bench.runs() == []


def test_a_client_talks_only_to_the_key_that_it_pinned(rig):
    http = rig.serve("--tls")
    pin = printed_pin(http)
    assert pin == pin_by_openssl(rig.folder / "data/tls/cert.pem")
    with powerrig.connect(http.url, pin=pin) as bench:
        assert bench.runs() == []
    for url, wrong, words in [
        (http.url, OTHER_PIN, "does not have the pinned key"),
        (http.url, pin[:-1], "not a pin"),
        (http.url.replace("https", "http"), pin, "no certificate to pin"),
    ]:
        with pytest.raises(powerrig.RigError, match=words):
            powerrig.connect(url, pin=wrong, token="not-known-to-the-service")
    http.process.terminate()
    assert "Refused" not in http.process.stderr.read()  # as it would log of that token


def test_the_key_is_private_and_is_kept(tmp_path):
    from api.rest.certificate import own_certificate

    first = own_certificate(tmp_path, "127.0.0.1")
    assert stat.S_IMODE(first.key_path.stat().st_mode) == 0o600
    assert own_certificate(tmp_path, "bench.example") == first

    first.path.unlink()
    renamed = own_certificate(tmp_path, "bench.example")
    assert renamed.pin == first.pin
    check = ["openssl", "verify", "-x509_strict", "-verify_hostname", "bench.example", "-CAfile"]
    subprocess.run([*check, renamed.path, renamed.path], check=True)

    first.key_path.chmod(0o644)
    with pytest.raises(powerrig.BadInput, match="chmod 600"):
        own_certificate(tmp_path, "127.0.0.1")
    first.key_path.chmod(0o600)
    first.key_path.write_text("")
    with pytest.raises(powerrig.BadInput, match="delete that folder"):
        own_certificate(tmp_path, "127.0.0.1")

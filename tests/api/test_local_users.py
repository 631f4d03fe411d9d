"""With no tokens, a service is its own user's. The other users here are bare numbers."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

import rig as powerrig
from tests.conftest import missing
from tests.support.command import command_line, descendants, wait_for
from tests.support.users import OWNER, STRANGER, SUDOER, as_user, need_other_users


@pytest.fixture(autouse=True)
def tools():
    need_other_users()
    if not shutil.which("curl"):
        missing("needs curl")


def curl(uid, url, *options):
    command = ["curl", "-qsg", "--noproxy", "*", "-m", "20", "-w", "\n%{http_code}", *options, url]
    output = subprocess.check_output(command, user=uid, group=uid, extra_groups=[], text=True)
    body, _, status = output.rpartition("\n")
    return int(status), body


@pytest.mark.parametrize("host", ["127.0.0.1", pytest.param("::1", marks=pytest.mark.faults)])
def test_it_serves_its_own_user_root_and_whoever_ran_sudo(rig, monkeypatch, host):
    os.chown(rig.folder, OWNER, OWNER)
    monkeypatch.setenv("SUDO_UID", str(SUDOER))
    rig.prefix = as_user(OWNER)
    url = rig.serve("--host", host).url
    api = f"{url}/api/v1"
    status, body = curl(STRANGER, f"{api}/recordings", "-X", "POST")
    assert status == 403
    assert re.search(f"only .*{OWNER}.*not user {STRANGER}.*--tokens", json.loads(body)["detail"])
    assert [curl(uid, f"{api}/runs") for uid in (OWNER, SUDOER, 0)] == [(200, "[]")] * 3
    assert curl(SUDOER, url)[0] == 200

    request = "-H", "Content-Type: application/json", "-d", '{"duration": "100ms"}'
    run = json.loads(curl(SUDOER, f"{api}/recordings", *request)[1])
    assert run["owner"] == f"user {SUDOER}"
    assert curl(STRANGER, f"{api}/runs/{run['id']}/events")[0] == 403
    assert "event: end" in curl(SUDOER, f"{api}/runs/{run['id']}/events")[1]


@pytest.mark.faults
def test_another_user_gets_nothing_but_its_health(rig):
    http = rig.serve()
    routes = [("get", path) for path in ("/", "/docs", "/page/main.js", "/metrics", "/health")]
    for path, methods in http.get(f"{http.url}/openapi.json").json()["paths"].items():
        routes += [(method, re.sub(r"{.*?}", "x", path)) for method in methods]
    served = [
        it for verb, it in routes if curl(STRANGER, http.url + it, "-X", verb.upper())[0] != 403
    ]
    assert served == ["/health", "/api/v1/health"]
    rig.prefix = as_user(STRANGER)
    assert "serves only root" in rig.refusal("runs", "--url", http.url)


def test_a_socket_that_is_closed_is_not_taken_for_roots():
    from api.rest.local_users import socket_owner

    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        client = socket.socket(socket.AF_INET6)  # as Java's are, even for an IPv4 address
        os.fchown(client.fileno(), STRANGER, STRANGER)
        client.connect((f"::ffff:{address[0]}", address[1]))
        accepted, peer = listener.accept()
        with accepted:
            client.shutdown(socket.SHUT_WR)
            assert socket_owner(peer, address) == STRANGER
            client.close()
            assert socket_owner(peer, address) is None
        assert socket_owner(address, peer) is None  # though root still listens there


def listening_port(pid):
    sockets = {str(it.readlink()) for it in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    (address,) = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    return int(address.partition(":")[2], 16)


def test_a_scripts_own_service_serves_that_script_alone(monkeypatch):
    monkeypatch.setenv("RIG_TOKEN", token := "for-the-labs-shared-bench")
    with powerrig.connect() as bench:
        (pid,) = wait_for(
            lambda: [it for it in descendants(os.getpid()) if "--with-stdin" in command_line(it)]
        )
        url = f"http://127.0.0.1:{listening_port(pid)}/api/v1/runs"
        assert curl(STRANGER, url, "-H", f"Authorization: Bearer {token}")[0] == 401
        assert bench.power(volts={"5V": 4.9}).rails["5V"].set_v == 4.9

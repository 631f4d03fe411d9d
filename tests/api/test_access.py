"""Tokens, TLS, repeated requests, the audit log and the limits, on a real service."""

import contextlib
import gzip
import io
import json
import re
import resource
import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.conftest import missing
from tests.support.command import wait_for
from tests.support.past_runs import ramp
from tests.support.runs import idle_step, io_step

ADA, WALL = "ada-0123456789abcdef", "wall-0123456789abcdef"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def tokens(rig):
    path = rig.write("tokens", f"# the lab\noperator ada {ADA}\nreader wall {WALL}\n")
    path.chmod(0o600)
    return path


def test_it_does_not_start_unguarded(rig, tokens):
    """The address is refused before anything listens on it."""
    assert "Give it a token" in rig.refusal("serve", "--host", "192.0.2.1")
    assert "certificate" in rig.refusal("serve", "--tls-cert", tokens)
    tokens.write_text("operator ada short\n")
    assert "line 1: a token has 16" in rig.refusal("serve", "--tokens", tokens)
    tokens.chmod(0o644)
    assert "chmod 600" in rig.refusal("serve", "--tokens", tokens)


def test_every_route_needs_a_token_and_a_reader_changes_nothing(rig, tokens):
    http = rig.serve("--tokens", tokens)
    open_to_readers = []
    for path, methods in http.get(f"{http.url}/openapi.json").json()["paths"].items():
        for method in methods if path != "/api/v1/health" else []:
            url = http.url + re.sub(r"{.*?}", "x", path)
            for headers in ({}, bearer(ADA[:-1])):
                assert http.request(method, url, headers=headers).status_code == 401, path
            if (
                method != "get"
                and http.request(method, url, headers=bearer(WALL)).status_code != 403
            ):
                open_to_readers.append(path.rpartition("/")[2])
    assert sorted(open_to_readers) == ["plans", "previews", "reports", "tickets"]
    assert [http.get(f"{http.url}/{it}").status_code for it in ("health", "metrics")] == [200, 401]

    foreign = [{"Origin": "http://rig.example"}, {"Sec-Fetch-Site": "cross-site"}]
    assert [http.get("/runs", headers=bearer(ADA) | it).status_code for it in foreign] == [403] * 2
    assert http.get("/runs", headers=bearer(WALL) | {"Host": "rig.example"}).json() == []
    ticket = {"ticket": http.post("/tickets", headers=bearer(ADA)).json()}
    assert http.post("/recordings", params=ticket).status_code == 401
    assert [http.get("/runs", params=ticket).status_code for _ in range(2)] == [200, 401]


def test_the_command_works_over_tls(rig, tokens, monkeypatch):
    if not shutil.which("openssl"):
        missing("needs openssl")
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=rig -days 1"
    make += " -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    subprocess.run(["openssl", *make.split()], cwd=rig.folder, check=True, capture_output=True)
    url = rig.serve("--tokens", tokens, "--tls-cert", "cert", "--tls-key", "key").url
    assert "CERTIFICATE_VERIFY_FAILED" in rig.refusal("runs", "--url", url)
    monkeypatch.setenv("RIG_CA_FILE", "cert")
    assert "Set RIG_TOKEN" in rig.refusal("runs", "--url", url)
    monkeypatch.setenv("RIG_TOKEN", WALL)
    assert (url[:6], rig.json("runs", "--url", url)) == ("https:", [])


def test_a_repeated_request_starts_one_run_and_the_log_says_who_did_what(rig, tokens):
    http = rig.serve("--tokens", tokens)
    http.headers.update(bearer(ADA))
    http.post("/bench/power", json={"volts": {"5V": 4.9}}).raise_for_status()
    steps = [io_step(read="0%", duration="200ms", condition="slumber"), idle_step(duration="9s")]
    request = {"json": {"sequence": {"steps": steps}}, "headers": {"Idempotency-Key": "1"}}
    with ThreadPoolExecutor(3) as pool:
        (run_id,) = set(pool.map(lambda _: http.post("/runs", **request).json()["id"], range(3)))
    assert http.post("/recordings", headers=request["headers"]).status_code == 409
    wait_for(lambda: http.get(f"/runs/{run_id}").json()["segments"])
    assert ", of ada, is using" in http.post("/bench/power", json={"on": False}).json()["detail"]
    http.process.terminate()
    http.process.wait(60)

    http = rig.serve("--tokens", tokens)
    http.headers.update(bearer(ADA))
    assert http.post("/runs", **request).json()["id"] == run_id
    assert len(http.get("/runs").json()) == 1
    entries = http.get("/audit").json()
    assert {it["who"] for it in entries} == {"ada"}
    assert re.search(
        "5V to 4.9 V.*Queueing.*Overwriting the target.*to min_power.*to max_performance",
        " ".join(it["text"] for it in entries),
    )


def bomb(**members):
    with zipfile.ZipFile(
        file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=9
    ) as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return file.getvalue()


def test_past_each_limit_comes_a_refusal_in_little_memory(rig):
    http = rig.serve("--max-upload", "2MB")
    run_id = http.post("/imports", content=ramp(1)).json()["id"]
    resource.prlimit(http.process.pid, resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
    http.timeout = 30
    aliases = "a0: &a0 [1, 1]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
    )
    wide = {"matrix": {name: list(range(1, 100)) for name in ("threads", "queue_depth", "ramp")}}
    nested = '{"sequence": ' + '{"steps": [' * 5000 + "]}" * 5000 + "}"
    zeros = bytes(70_000_000)
    for path, body, status, words in [
        ("/plans", b" " * 17_000_000, 413, "over 16"),
        ("/imports", (b"0" * 10**6 for _ in range(3)), 413, "--max-upload"),
        ("/imports", gzip.compress(zeros), 422, "200 times"),
        ("/imports", bomb(**{"run.json": zeros}), 422, "200 times"),
        ("/entered", bomb(**{"xl/workbook.xml": zeros}), 422, "200 times"),
        ("/plans", {"yaml": "#" * 300_000}, 422, "200000"),
        ("/plans", {"yaml": aliases}, 422, "Simplify"),
        ("/plans", {"yaml": "a: " + "[" * 5000}, 422, "nests too deeply"),
        ("/plans", nested, 422, "too deeply"),
        ("/plans", {"sequence": {"steps": [io_step() | wide]}}, 422, "10,000"),
        (f"/runs/{run_id}/view?points=10001", None, 422, "10000"),
    ]:
        content = json.dumps(body) if isinstance(body, dict) else body
        kind = {"Content-Type": "application/json"} if path == "/plans" else {}
        answer = http.request("POST" if body else "GET", path, content=content, headers=kind)
        assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text

    events = f"/runs/{http.post('/recordings').json()['id']}/events"
    with contextlib.ExitStack() as stack:
        statuses = [stack.enter_context(http.stream("GET", events)).status_code for _ in range(33)]
        assert statuses == [200] * 32 + [429]
        assert httpx.get(f"{http.url}/health", trust_env=False).json()["ok"]
    wait_for(lambda: http.get(f"/runs/{run_id}/export").is_success)

"""A real `rig serve`, over HTTP."""

import json

import pytest

from tests.support.command import wait_for
from tests.support.runs import idle_step, io_step

DEMO = {"suite": "demo", "parameters": {"duration": "300ms"}}
LONG = {"sequence": {"steps": [idle_step(), io_step(duration="60s")]}}


def events(http, run_id):
    with http.stream("GET", f"/runs/{run_id}/events") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        for line in response.iter_lines():
            if line.startswith("event: "):
                name = line.removeprefix("event: ")
            elif line.startswith("data: "):
                yield name, json.loads(line.removeprefix("data: "))


def test_a_run_is_started_watched_read_and_there_after_a_restart(rig):
    http = rig.serve()
    accepted = http.post("/runs", json=DEMO)
    run_id = accepted.json()["id"]
    assert (accepted.status_code, accepted.json()["state"]) == (202, "queued")
    assert accepted.headers["location"] == f"/api/v1/runs/{run_id}"
    seen = list(events(http, run_id))
    run = http.get(f"/runs/{run_id}").json()
    assert (seen[-1][0], seen[-1][1]["state"]) == ("end", "finished")
    assert [data for name, data in seen if name == "segment"] == run["segments"]
    steps = [data["progress"]["step"] for name, data in seen if data.get("progress")]
    assert steps == sorted(steps)
    assert len(set(steps)) > 3

    http.process.terminate()
    assert http.process.wait(30) == 0
    http = rig.serve()
    assert http.get(f"/runs/{run_id}").json() == run == rig.json("show", run_id)
    segment = run["segments"][3]
    window = {"start_s": segment["start_s"], "end_s": segment["end_s"]}
    stats = http.get(f"/runs/{run_id}/stats", params=window).json()
    meter_w = stats.pop("figures")["mean_power"]["parts"]["meter"]
    assert meter_w == segment["figures"]["mean_power"]["parts"]["meter"]
    del stats["watt_texts"]
    assert stats | {"errors": None} == segment["power"] | {"errors": None}  # its edges are exact
    view = http.get(f"/runs/{run_id}/view", params=window | {"points": 40}).json()
    assert (len(view["mean_w"]), view["simulated"]) == (40, True)
    assert max(view["max_w"]) == segment["power"]["peak_w"]["sample"]


def test_runs_queue_and_can_be_cancelled(rig):
    http = rig.serve()
    first, second, third = (http.post("/runs", json=LONG).json()["id"] for _ in range(3))
    next(data for name, data in events(http, first) if name == "segment")
    bench = http.get("/bench").json()
    assert (bench["running"], bench["queued"]) == (first, [second, third])
    assert [it["id"] for it in http.get("/bench/queue").json()] == [first, second, third]
    assert http.delete(f"/runs/{first}").status_code == 409
    assert http.get(f"/runs/{first}/stats").json()["mean_w"] > 0.5
    assert http.post("/bench/power", json={"on": False}).status_code == 409
    assert http.post(f"/runs/{second}/cancel").json()["state"] == "cancelled"
    cancelled = rig.json("cancel", first, "--url", http.url)
    assert (cancelled["state"], len(cancelled["segments"])) == ("cancelled", 1)
    wait_for(lambda: http.get("/bench").json()["running"] == third)
    http.process.terminate()
    http.process.wait(30)
    assert [run["state"] for run in rig.json("runs")] == ["interrupted", "cancelled", "cancelled"]


@pytest.mark.faults
def test_a_recording_with_marks_survives_a_kill(rig):
    http = rig.serve()
    run_id = http.post("/recordings").json()["id"]
    mark = http.post(f"/runs/{run_id}/marks", json={"name": "<b>copy</b>"})
    assert mark.status_code == 201
    wait_for(lambda: http.get(f"/runs/{run_id}").json()["samples"] > 250_000)
    http.process.kill()
    run = rig.serve().get(f"/runs/{run_id}").json()
    assert (run["state"], run["marks"]) == ("interrupted", [mark.json()])
    assert [segment["name"] for segment in run["segments"]] == ["all", "<b>copy</b>"]


def test_commands_work_through_the_service(rig, monkeypatch):
    http = rig.serve("--data", "served")
    monkeypatch.setenv("RIG_URL", http.url)
    rig.write("s.yaml", {"steps": [io_step(rate="100 IOPS")]})
    rig.write("t.csv", "Time (s),Power (W)\n0,1\n1,3\n")
    made = [
        rig.json("run", "s.yaml"),
        rig.json("record", "--seconds", "200ms"),
        rig.json("import", "t.csv", "--window", "late=1:2"),
    ]
    assert [http.get(f"/runs/{run['id']}").json() for run in made] == made
    assert [run["id"] for run in rig.json("runs")] == [run["id"] for run in reversed(made)]
    assert rig.json("stats", made[2]["id"], "--start", 1)["mean_w"] == 3
    assert rig.json("power", "--set", "5V=4.8V")["rails"]["5V"]["set_v"] == 4.8
    assert "outside the 5V rail's range" in rig.refusal("power", "--set", "5V=6V")
    assert not (rig.folder / "data").exists()


def test_errors_name_the_field(rig):
    http = rig.serve()
    run_id = http.post("/imports", content="Time (s),Power (W)\n0,1\n1,3\n").json()["id"]
    typo = {"sequence": {"steps": [io_step(treads=2)]}}
    for path, body, status, field in [
        ("/runs", typo, 422, "sequence.steps[0].workload.treads"),
        (
            "/runs",
            {"sequence": {"steps": [io_step(target="/x")]}},
            422,
            "sequence.steps[0].workload.target",
        ),
        ("/runs", {"suite": "../demo"}, 422, "suite"),
        ("/runs", {"sequence": [1]}, 422, "sequence"),
        ("/runs", {"suit": "demo"}, 422, "suit"),
        ("/runs", DEMO | {"parameters": {"time": 1}}, 422, "parameters.time"),
        ("/recordings", {"duration": "5 V"}, 422, "duration"),
        ("/bench/power", {"volts": {"5V": "12V"}}, 422, "volts.5V"),
        (f"/runs/{run_id}/marks", {"name": "m"}, 409, None),
        (f"/runs/{run_id}/stats?start_s=soon", None, 422, "start_s"),
        (f"/runs/{run_id}/stats?start=1", None, 422, "start"),
        (f"/runs/{run_id}/view?points=0", None, 422, "points"),
        ("/runs/nope/events", None, 404, "run_id"),
    ]:
        response = http.request("POST" if body else "GET", path, json=body)
        assert (response.status_code, response.json()["field"]) == (status, field), path
    assert len(http.get("/runs").json()) == 1
    assert "leaves the outputs on" in http.post("/bench/power", json={"on": False, "cycle": 1}).text


@pytest.mark.parametrize("headers", [{"host": "rig.example"}, {"origin": "http://rig.example"}])
def test_a_foreign_web_page_cannot_drive_it(rig, headers):
    http = rig.serve()
    assert http.post("/bench/power", json={"on": False}, headers=headers).status_code == 403
    assert http.get("/bench/power").json()["on"] is True


def test_it_starts_without_its_meter_and_refuses_runs(rig, simulate):
    simulator = simulate()
    simulator.close()
    http = rig.serve("--bench", rig.write("b.yaml", {"meter": {"url": simulator.url}}))
    assert "Cannot reach the meter" in http.get("/bench").json()["error"]
    assert http.post("/recordings").status_code == 503
    assert "real bench" in rig.refusal("demo", "--url", http.url)
    assert http.get("/runs").json() == []


def test_openapi_is_typed_and_its_examples_work(rig):
    http = rig.serve()
    document = http.get(f"{http.url}/openapi.json").json()
    assert "block_size" in document["components"]["schemas"]["Workload"]["properties"]
    for path, methods in document["paths"].items():
        for operation in methods.values():
            (success,) = (r for code, r in operation["responses"].items() if code.startswith("2"))
            assert all(content["schema"] for content in success.get("content", {}).values()), path
    for path in ("/plans", "/bench/power", "/recordings"):
        body = document["paths"][f"/api/v1{path}"]["post"]["requestBody"]
        for example in body["content"]["application/json"]["examples"].values():
            assert http.post(path, json=example["value"]).is_success

"""Baselines, metadata and the table of segments, through every door."""

import csv
import io
import json
import subprocess
import sys
from xml.etree import ElementTree

import pyarrow.parquet as pq
import pytest

import rig as powerrig
from tests.support.runs import changed_profile, idle_step

pytestmark = pytest.mark.instruments

SEQUENCE = {
    "steps": [idle_step(condition="active") | {"name": "idle"}],
    "accept_warnings": ["edges"],
}
FAST = {"averaging": 256}


def capture(watts):
    return "time s,power W\n" + "".join(f"{at / 100},{watts + at % 3 / 1e3}\n" for at in range(300))


def imported(http, watts, *meta):
    answer = http.post("/imports", content=capture(watts), params={"meta": meta})
    return answer.raise_for_status().json()["id"]


def test_a_worse_build_fails_a_named_baseline_and_keeps_its_verdict(rig):
    rig.write("s.yaml", SEQUENCE)
    with powerrig.connect(bench=rig.write("a.yaml", {"simulator": FAST})) as bench:
        good = [bench.run(SEQUENCE).id for _ in range(4)]
    made = rig("baseline", "v1.0", *good[:3], "--tolerance", "current_5V=1mA", "-o", "v1.json")
    assert "fails if worse by" in made.stdout
    assert "already" in rig.refusal("baseline", "v1.0", good[3])
    assert "twice" in rig.refusal("check", good[3], "--baseline", "v1.0", "--baseline", "v1.json")
    rig("delete", good[0], "--yes")
    assert rig.json("check", good[3], "--baseline", "v1.0")["verdict"] == "pass"

    profile = changed_profile(rig, "client-sata", idle_w=0.62 * 1.02)
    rig.write("b.yaml", {"simulator": FAST | {"profile": profile}})
    options = "--bench", "b.yaml", "--baseline", "v1.json", "--meta", "build=1.10"
    worse = rig.json("run", "s.yaml", *options, status=1)
    failed = {it["figure"]: it["value"] for it in worse["checks"] if it["outcome"] == "fail"}
    assert failed == pytest.approx({"mean_power": 0.6324, "current_5V": 0.6324 / 5}, rel=0.002)
    assert rig.json("show", worse["id"]) == worse
    assert "- Idle +2.0%" in rig("check", worse["id"], status=1).stdout
    assert rig.json("verify")["damage"] == []


def test_the_gate_works_wholly_over_rest(rig):
    http = rig.serve()
    runs, worse = [imported(http, it) for it in (2, 2.001, 2.002)], imported(http, 2.06)
    http.post("/baselines", json={"name": "release", "runs": runs}).raise_for_status()
    gated = http.post(f"/runs/{worse}/gate", json={"baseline": "release"}).json()
    assert (gated["verdict"], gated["gate"]["runs"]) == ("fail", runs)
    assert http.get("/runs").json()[0]["verdict"] == "fail"
    assert (
        ElementTree.fromstring(http.get(f"/runs/{worse}/junit").text).find(".//failure") is not None
    )

    file = http.get("/baselines/release").json()
    assert http.delete("/baselines/release").status_code == 204
    assert http.post(f"/runs/{worse}/gate", json={"baseline": "release"}).status_code == 404
    loose = http.post(f"/runs/{worse}/gate", json={"baseline": file, "tolerances": ["100mW"]})
    assert loose.json()["verdict"] == "pass"
    assert [http.post("/baselines", json=file).status_code for _ in range(2)] == [201, 409]
    assert http.post("/baselines", json=file | {"name": "a/b"}).status_code == 422
    assert [it["runs"] for it in rig.json("baseline", "--url", http.url)] == [runs]
    assert rig.json("check", worse, "--baseline", "release", "--url", http.url, status=1)["gate"]


def test_metadata_is_exact_and_can_change_at_any_time(rig):
    http = rig.serve()
    old, new = imported(http, 1, "build=1.1"), imported(http, 2, "build=1.10", "note==1+1")
    assert [it["id"] for it in rig.json("runs", "--meta", "build=1.1")] == [old]
    assert http.post("/recordings", json={"meta": {"build": 1.10}}).status_code == 422
    with powerrig.connect(http.url) as bench:
        with bench.record(meta={"build": "1.10", "fan": "off"}) as recording:
            rig("label", recording.id, "--meta", "ambient=40C", "--meta", "fan=", "--tag", "hot")
            for size in ("1G", "2G"):
                with recording.segment("copy", meta={"size": size}):
                    recording.mark(size, meta={"build": "patched"})
        run = bench.label(recording.id, add_tags=["retest"])
        assert (run.meta, run.tags) == ({"build": "1.10", "ambient": "40C"}, ["hot", "retest"])
        assert [it.id for it in bench.runs(meta={"build": "1.10"})] == [run.id, new]
        assert bench.table(meta={"size": "2G"})["segment"].to_pylist() == ["copy #2"]
        measured = bench.run(SEQUENCE, meta={"build": "2"})
        assert [it.id for it in bench.runs(firmware=measured.drive.firmware)] == [measured.id]
    assert rig.json("label", run.id, "--tag", "x", "--untag", "hot")["tags"] == ["retest", "x"]

    text = http.get("/table", params={"meta": "build=1.10"}).text
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [it["segment"] for it in rows] == ["all", "copy #1", "copy #2", "all"]
    assert (float(rows[0]["mean_power"]), rows[0]["meta_note"]) == (pytest.approx(2.001), "'=1+1")
    assert [it["simulated"] for it in rows] == ["false", "true", "true", "true"]
    rig("table", old, measured.id, "-o", "t.parquet")
    first, second = pq.read_table(rig.folder / "t.parquet").to_pylist()
    figure = measured.segments[0].figures["mean_power"]
    assert (first["meta_build"], second["mean_power_high"]) == ("1.1", pytest.approx(figure.high))
    assert json.loads(rig("table", "--json", "--meta", "build=none").stdout) == []


def test_pytest_reports_every_run_and_stores_its_gate(rig):
    rig.write("b.yaml", {"simulator": FAST})
    rig.write(
        "test_power.py",
        f"""
import rig

def test_same(rig_bench):
    rig_bench.add_baseline("good", rig_bench.run({SEQUENCE!r}))
    rig.assert_passes(rig_bench.run({SEQUENCE!r}), baseline="good")

def test_nothing():
    pass
""",
    )
    options = ["--rig-bench", "b.yaml", "--rig-meta", "build=7", "--junitxml", "out.xml"]
    subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=rig.folder, check=True, timeout=100
    )
    same, nothing = ElementTree.parse(rig.folder / "out.xml").iter("testcase")
    found = [(it.get("name"), it.get("value")) for it in same.iter("property")]
    gated, _ = runs = rig.json("runs", "--meta", "build=7")
    assert [value for name, value in found if name == "powerrig_run"] == [
        it["id"] for it in runs[::-1]
    ]
    assert float(dict(found)["idle: mean_power"]) == pytest.approx(0.62, rel=0.01)
    assert (gated["verdict"], list(nothing.iter("property"))) == ("pass", [])

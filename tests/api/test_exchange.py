"""Data in and out, through the command and through a real service."""

import contextlib
import io
import json
import zipfile

import httpx
import pytest

from rig.client.remote import RemoteBench
from rig.text import Upload
from tests.support.past_runs import fio_result, ramp

SHEET = "drive,test,value,unit,date\nOld,4k random read QD1,500,IOPS,2024\n"


@pytest.mark.suites
@pytest.mark.parametrize("remote", [False, True], ids=["in-process", "service"])
def test_from_a_past_capture_to_a_report(rig, tmp_path, remote):
    place = ["--url", rig.serve().url] if remote else []
    header, *rows = ramp(8).splitlines(keepends=True)
    rig.write("part1.csv", header + "".join(rows[:300]))
    rig.write("part2.csv", header + "".join(rows[300:]))
    rig.write("fio.json", fio_result())
    run = rig.json("import", "part2.csv", "part1.csv", "--fio", "fio.json", "--offset=3.0", *place)
    run_id = run["id"][:8]
    added = rig.json("analyse", run_id, "--window", "early=0:1", *place)["segments"]
    assert [it["power"]["mean_w"] for it in added] == pytest.approx([3.995, 3.995, 0.495])

    rig("drives", run_id, "--name", "Acme A/1", "--capacity", "2TB", *place)
    entered = rig.json("enter", rig.write("old.csv", SHEET), *place)
    asked = "--metric", "speed", "--test", "4k read", "-o", "out"
    (chart,) = rig.json("report", run_id, entered["id"], *asked, *place)["charts"]
    lines = (tmp_path / "out" / "charts" / f"{chart['id']}.csv").read_text().splitlines()
    assert [line.split(",")[:2] for line in lines[1:]] == [
        ["Acme A/1 2 TB", "1000"],
        ["Old", "500"],
    ]

    exported = rig("export", run_id, "--segment", "early", "--bin", "500ms", "-o", "-", *place)
    assert exported.stdout.splitlines()[2].startswith("0.5,0.745,0.5,0.99,")
    assert "Bins of 500 ms" in exported.stderr
    rig("export", run_id, "-o", "run.zip", *place)
    assert rig.json("import", "run.zip", "--data", "elsewhere")["segments"] == added
    assert "no segment" in rig.refusal(
        "export", run_id, "--format=csv", "--segment=x", "-o", "run.zip", *place
    )
    assert zipfile.is_zipfile(tmp_path / "run.zip")


def test_the_routes(rig, tmp_path):
    http = rig.serve()
    form = [("file", ("../a.csv", ramp(8))), ("fio", ("fio.json", fio_result()))]
    created = http.post("/imports", files=form, params={"offset": "3"})
    run_id = created.json()["id"]
    assert (created.status_code, created.json()["name"]) == (201, "a.csv")
    added = http.post(f"/runs/{run_id}/analyses", content=fio_result(), params={"offset": "4"})
    assert [it["start_s"] for it in added.json()["segments"] if not it["superseded"]] == [0, 4]
    entered_id = http.post("/entered", content=SHEET).json()["id"]
    assert http.patch(f"/drives/{run_id}", json={"name": "New"}).json()["runs"] == [run_id]
    assert [it["name"] for it in http.get("/drives").json()] == ["New", "Old"]

    download = http.get(f"/runs/{run_id}/export", params={"format": "parquet"})
    assert download.headers["content-disposition"].endswith(f'"a-csv-{run_id[:8]}.parquet"')
    assert json.loads(download.headers["powerrig-export"])["bin_s"] is None
    assert http.post("/imports", content=download.content).json()["samples"] == 800

    spec = {"runs": [run_id, entered_id], "tests": ["4k"], "metrics": ["speed"]}
    with zipfile.ZipFile(io.BytesIO(http.post("/reports", json=spec).content)) as report:
        assert report.read("charts/4k-random-read-qd1-speed.png").startswith(b"\x89PNG")
        assert "| Old \\[entered 2024\\] | 500" in report.read("report.md").decode()

    refused = {
        "file": http.post("/imports"),
        "bin": http.get(f"/runs/{run_id}/export", params={"bin": "1us"}),
        "tests": http.post("/reports", json=spec | {"tests": ["erase"]}),
        "capacity": http.patch("/drives/New", json={"capacity": "big"}),
    }
    for field, response in refused.items():
        assert (response.status_code, response.json()["field"]) == (422, field)
    assert not list((tmp_path / "data" / "scratch").iterdir())


def test_a_run_is_labelled_found_and_deleted(rig, tmp_path):
    kept, run = (rig.json("import", rig.write(name, ramp(1)))["id"] for name in ("a.csv", "b.csv"))
    rig("label", run[:8], "--name", "100% 'done'", "--tag", "FW 2.1")
    assert [it["id"] for it in rig.json("runs", "--search", "fw % 'DONE")] == [run]
    rig("delete", run, answers="n\n")
    assert (tmp_path / "data" / "runs" / run).exists()
    rig("delete", run, answers="y\n")
    assert [it.name for it in (tmp_path / "data" / "runs").iterdir()] == [kept]
    assert "No run has the id" in rig.refusal("show", run)


def test_a_bad_form_is_refused_and_a_good_one_shows_its_progress(rig):
    http = rig.serve()
    form = httpx.Request("POST", http.url, files={"file": ("a.csv", ramp(8))})
    cut = {"content": form.read()[:-30], "headers": {"Content-Type": form.headers["Content-Type"]}}
    for options, words in [
        (cut, "cut short"),
        ({"files": {"other": ("a.csv", "1")}}, "other: the form takes files named file or fio"),
        ({"files": {"file": ("a.csv", "1")}, "data": {"name": "x"}}, "Put options in the query"),
        ({"files": {"file": ("a.csv", "1")}, "data": {"name": "x" * 100_000}}, "maximum size"),
    ]:
        answer = http.post("/imports", **options)
        assert (answer.status_code, words in answer.json()["detail"]) == (422, True), answer.text

    shares, file = [], Upload(rig.write("long.csv", ramp(200)), "long.csv")
    with contextlib.closing(RemoteBench(http.url)) as client:
        assert client.runs.import_files([file], None, {}, shares.append).samples == 20_000
    assert shares == sorted(shares) and shares[-1] == 1 and any(0 < it < 1 for it in shares)

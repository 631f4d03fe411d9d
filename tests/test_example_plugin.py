"""The example plug-in, installed by pip and used through the real command."""

import ast
import importlib
import os
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "plugin"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    install = sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, EXAMPLE
    subprocess.run(install, check=True)
    return folder


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)


def test_it_uses_only_public_names():
    trees = (ast.parse(path.read_text()) for path in EXAMPLE.glob("*/**/*.py"))
    imports = [it for tree in trees for it in ast.walk(tree) if isinstance(it, ast.ImportFrom)]
    ours = [it for it in imports if it.module.split(".")[0] in ("rig", "drivers", "sequences")]
    assert len(ours) == 4
    for node in ours:
        assert {it.name for it in node.names} <= set(importlib.import_module(node.module).__all__)


@pytest.mark.install
def test_its_meter_is_listed_conforms_and_records(installed, rig):
    theirs = [it for it in rig.json("plugins") if it["package"] == "powerrig-example"]
    assert [(it["group"], it["name"], it["error"]) for it in theirs] == [
        ("meters", "hwmon", None),
        ("steps", "bursts", None),
        ("importers", "arduino", None),
    ]
    own_tests = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", EXAMPLE / "tests"
    assert "3 passed" in subprocess.run(own_tests, capture_output=True, text=True).stdout

    for name, content in {"name": "ina226", "in1_input": 5020, "curr1_input": 250}.items():
        rig.write(name, f"{content}\n")
    bench = {"meter": {"url": f"hwmon://{rig.folder}"}, "rails": {"5V": {"channel": 1}}}
    run = rig.json("record", "--seconds", 0.5, "--bench", rig.write("bench.yaml", bench))
    assert run["segments"][0]["figures"]["mean_power"]["value"] == pytest.approx(5.02 * 0.25)
    assert (run["simulated"], run["segments"][0]["findings"][0]["code"]) == (True, "polled")
    limited = rig.write("limited.yaml", bench | {"limits": {"power": "2W"}})
    assert "hwmon cannot cut the power" in rig.refusal("record", "--bench", limited)


@pytest.mark.install
def test_its_step_reaches_every_output_and_its_run_outlives_it(installed, rig, monkeypatch):
    step = {"bursts": {"count": 2, "pause": "400ms"}, "limits": {"mean_power": {"max": "9W"}}}
    run = rig.json("run", rig.write("s.yaml", {"steps": [step], "accept_warnings": ["edges"]}))
    (segment,) = run["segments"]
    assert (run["verdict"], segment["end_s"] - segment["start_s"] >= 0.8) == ("pass", True)

    monkeypatch.delenv("PYTHONPATH")
    mean = segment["figures"]["mean_power"]
    assert mean["text"] in rig("show", run["id"]).stdout
    rig("export", run["id"], "-o", "run.xlsx")
    rows = openpyxl.load_workbook(rig.folder / "run.xlsx")["Figures"].values
    assert (segment["name"], "mean_power") in [row[:2] for row in rows]
    charts = rig.json("report", run["id"], "--metric", "power", "-o", "report")["charts"]
    assert charts[0]["title"] == f"{segment['name']}: average power"


@pytest.mark.install
def test_its_importer_reads_a_log(installed, rig):
    lines = [f"ms:{10 * n},bus_V:5.0,current_mA:{100 + 100 * (n % 2)}" for n in range(100)]
    run = rig.json("import", rig.write("log.txt", "\r\n".join(["Hello!", *lines, ""])))
    assert run["segments"][0]["figures"]["energy"]["value"] == pytest.approx(5 * 0.15 * 1)

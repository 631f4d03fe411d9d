"""Calibrating, measuring to a precision and comparing, as a user does them."""

import csv
import statistics

import pytest

import rig as powerrig
from tests.support.runs import changed_profile, idle_step

pytestmark = pytest.mark.instruments

SLUMBER_W = 0.045
RESISTOR = "--load", "5V=560ohm", "--tolerance", "0.1%", "--seconds", 0.5, "--bench", "b.yaml"


def test_a_resistor_corrects_the_runs_that_follow(rig):
    bench = rig.write("b.yaml", "# Mine.\nsimulator: {error_seed: 3, load: {5V: 560ohm}}\n")
    untouched = bench.read_text()
    wrong = rig("calibrate", "--load", "5V=330ohm", *RESISTOR[2:], "--write", status=1)
    assert ("refused" in wrong.stderr, bench.read_text()) == (True, untouched)
    assert rig.json("calibrate", *RESISTOR, "--write")["simulated"]
    assert bench.read_text().startswith("# Mine.")
    bench.write_text(bench.read_text().replace(", load: {5V: 560ohm}", ""))

    rig.write("s.yaml", {"steps": [idle_step(condition="slumber")]})
    rig.write("plain.yaml", {"simulator": {"error_seed": 3}})
    before, after = (rig.json("run", "s.yaml", "--bench", it) for it in ("plain.yaml", "b.yaml"))
    wide, narrow = (it["segments"][0]["figures"]["mean_power"] for it in (before, after))
    assert (wide["text"], narrow["parts"]["meter"] < 0.0011) == ("55 ± 12 mW", True)
    assert narrow["low"] < SLUMBER_W < narrow["high"]

    asleep = after["segments"][0]
    window = "--start", asleep["start_s"], "--end", asleep["end_s"]
    rig("export", after["id"], *window, "--raw", "-o", "raw.csv")
    with (rig.folder / "raw.csv").open() as file:
        rows = list(csv.DictReader(line for line in file if not line.startswith("#")))
    watts = statistics.fmean(float(row["power_w"]) for row in rows)
    assert watts == pytest.approx(narrow["value"], rel=1e-4)
    assert "a 560 Ω resistor" in rig("show", after["id"], "--figures").stdout
    assert rig.json("verify")["damage"] == []


def test_a_precise_step_ends_early_and_every_door_gives_one_difference(rig):
    rig.write("s.yaml", {"steps": [idle_step(condition="active", duration="20s", precision="1%")]})
    ids = []
    for idle_w in (0.62, 0.6219):
        profile = changed_profile(rig, "client-sata", idle_w=idle_w)
        rig.write("b.yaml", {"simulator": {"error_seed": 3, "profile": profile}})
        run = rig.json("run", "s.yaml", "--bench", "b.yaml")
        (idle,) = run["segments"]
        assert (idle["precision"]["reached"], idle["precision"]["spent_s"] < 10) == (True, True)
        assert idle["figures"]["mean_power"]["parts"]["meter"] > 0.02 * idle_w
        ids.append(run["id"])

    found = rig.json("diff", *ids)
    row = next(it for it in found["rows"] if it["figure"] == "mean_power")
    assert row["verdict"] == "higher"
    assert row["difference"] == pytest.approx(0.0019, abs=3 * (row["high"] - row["difference"]))
    printed = rig("diff", *ids).stdout
    assert all(it in printed for it in (row["percent_text"], "SIMULATED", "spread between runs"))
    assert max(len(line) for line in printed.splitlines() if "  " in line) <= 100

    http = rig.serve()
    assert http.get("/diff", params={"first": ids[0], "second": ids[1]}).json() == found
    assert http.get("/diff", params={"first": ids[0], "second": "nothing"}).status_code == 404
    with powerrig.connect(http.url) as bench:
        assert bench.diff(*ids).model_dump(mode="json") == found

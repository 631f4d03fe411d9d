"""Stores a little of everything, for later releases to open. Run it once for each new format."""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.command import Rig
from tests.support.past_runs import fio_result, ramp
from tests.support.runs import idle_step, io_step


def make(rig):
    rig.write("bench.yaml", {"simulator": {"averaging": 256}})
    load = io_step(duration="300ms") | {"matrix": {"depth": [1, 2]}, "summary": "knee"}
    load["limits"] = {"mean_power": {"max": "9W"}}
    rig.write(
        "s.yaml", {"steps": [idle_step(condition="slumber"), load], "accept_warnings": ["edges"]}
    )
    run_id = rig.json("run", "s.yaml", "--bench", "bench.yaml")["id"]
    rig("drives", run_id, "--name", "Acme", "--tag", "SATA")
    rig("label", run_id, "--tag", "first")
    rig("export", run_id, "-o", "kept/archive.zip")
    rig("report", run_id, "--test", "peak", "--metric", "speed", "-o", "report")
    shutil.copy(rig.folder / "report" / "report.yaml", rig.folder / "kept")
    rig("record", "--seconds", 0.5, "--keep", "125ms")
    rig("prune", rig.json("record", "--seconds", 0.1)["id"], "--yes")
    rig.write("t.csv", ramp(6).replace("1.000,1.000\n", ""))
    rig("import", "t.csv", "--fio", rig.write("fio.json", fio_result()).name, "--offset", "3.000")
    rig("enter", rig.write("old.csv", "drive,test,value,unit\nOld,slumber,48,mW\n").name)
    rig.write("load.yaml", {"simulator": {"averaging": 256, "error_seed": 3, "load": {"5V": 560}}})
    resistor = "--load", "5V=560ohm", "--tolerance", "0.1%", "--seconds", 0.2
    rig("calibrate", *resistor, "--bench", "load.yaml", "--write")
    rig("record", "--seconds", 0.2, "--bench", "load.yaml")
    runs = [rig.json("show", it["id"]) for it in rig.json("runs")]
    stats = {it["id"]: rig.json("stats", it["id"]) for it in runs if it["samples"]}
    expected = {
        "runs": runs,
        "stats": stats,
        "drives": rig.json("drives"),
        "audit": rig.json("audit"),
    }
    rig.write("kept/expected.json", without_derived(expected))


def without_derived(node):
    """A segment's figures and what a finding spoils are worked out anew by each release."""
    if isinstance(node, list):
        return list(map(without_derived, node))
    if not isinstance(node, dict):
        return node
    derived = {"spoils", "figures"} if "power" in node else {"spoils"}
    return {key: without_derived(it) for key, it in node.items() if key not in derived}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, contextlib.closing(Rig(Path(name))) as rig:
        os.environ |= {"RIG_DATA": "kept/data", "LOGNAME": "bench"}
        make(rig)
        shutil.make_archive(
            str(Path(__file__).with_name(f"data-{sys.argv[1]}")), "zip", Path(name, "kept")
        )

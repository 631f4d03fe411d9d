"""Runs from catalog 4 gain findings, test ids and roles, and can be resumed.

cut-short-1.zip was made by that release. Its sequence has a depth sweep of reads tagged `sweep`,
one read tagged `mixed`, an idle step in which it was cancelled, and a sweep of writes. It accepts
the warnings "edges are uncertain", "under way", "core" and "nothing says this".
"""

import json
import zipfile
from pathlib import Path

import pytest

import rig as powerrig
from rig.analysis.older_runs import add_error_sources
from rig.storage.store import Store
from tests.compatibility.test_promises import assert_holds


@pytest.fixture
def old(tmp_path):
    """The run as that release printed it."""
    with zipfile.ZipFile(Path(__file__).with_name("cut-short-1.zip")) as files:
        files.extractall(tmp_path)
    return json.loads((tmp_path / "run.json").read_text())


def test_the_catalog_and_a_saved_file_give_the_same_upgraded_run(old, tmp_path):
    run = Store(tmp_path / "data").catalog.get(old["id"])
    add_error_sources(run)  # as far as they can be known without the trace
    assert run == powerrig.load_run(tmp_path / "run.json")
    assert_holds(run.model_dump(mode="json"), old | {"sequence": {"name": "cut short"}})
    assert [it.code for it in run.findings] == ["averaged"]
    assert {it.code for each in run.segments for it in each.findings} == {"edges"}
    assert [(it.role, it.test.sweep, it.test.tag) for it in run.segments] == [
        ("sweep", "sweep", None),
        ("sweep", "sweep", None),
        ("test", None, "mixed"),
    ]
    assert [it.test.io.depth for it in run.segments] == [1, 2, 1]
    about_scores = {"act_shortened", "sweep_too_short"}  # "core" was in those sentences too
    assert set(run.sequence["accept_warnings"]) == {"edges", "few_ios", "host_cpu", *about_scores}
    assert run.segments[0].figures["mean_power"].value == old["segments"][0]["power"]["mean_w"]


def test_it_gains_error_bars_from_its_trace(old, tmp_path):
    for segment in Store(tmp_path / "data").run(old["id"]).segments:
        mean, rail = segment.figures["mean_power"], segment.power.rails["5V"]
        worst_w = 0.002 * rail.mean_v + 0.001 * rail.mean_a + 0.02 * rail.mean_w
        assert 0.7 * worst_w < mean.parts["meter"] <= worst_w
        assert min(mean.parts["noise"], mean.parts["sync"]) > 0
        assert segment.figures["latency_p99.99"].withheld.startswith("It takes 36,887 I/Os")


@pytest.mark.parametrize(
    ("text", "is_harmless", "code"),
    [
        ("Polled: these figures rest on 9 spot readings, 0.25 s apart. Whatever happened "
         "between them is unseen, so the true peak may be far higher.", False, "polled"),
        ("The mean rests on a few wake-ups: 9 mW in the first half and 5 mW in the second. "
         "Lengthen `duration`.", False, "few_wakeups"),
        ("It ran without direct=1, so its speed may be the page cache's.", False, "page_cache"),
        ("SMART counted 2 new media errors during the step.", True, "failing"),
        ("Words that no release is known to have used.", False, "other"),
        ("Words that no release is known to have used.", True, "note"),
    ],
)  # fmt: skip
def test_an_old_warning_gets_its_code_and_stays_as_harmless_as_it_was(old, text, is_harmless, code):
    harmless = [text] if is_harmless else []
    run = powerrig.Run.model_validate(old | {"warnings": [text], "harmless": harmless})
    assert ([it.code for it in run.findings], run.harmless) == ([code], harmless)


@pytest.mark.suites
def test_it_is_resumed_and_judged_with_the_warnings_that_it_accepted(old, rig):
    where = "--data", "data"
    resumed = rig.json("resume", old["id"], "--bench", "bench.yaml", *where)
    assert (resumed["state"], resumed["verdict"]) == ("finished", "pass")
    assert_holds(resumed["segments"][:3], old["segments"])
    writes = resumed["segments"][-2:]
    assert [(it["role"], it["test_key"][-6:]) for it in writes] == [("sweep", "#sweep")] * 2
    assert all("edges" in [it["code"] for it in each["findings"]] for each in writes)
    assert rig.json("show", old["id"], *where) == resumed
    assert rig.json("verify", *where)["damage"] == []

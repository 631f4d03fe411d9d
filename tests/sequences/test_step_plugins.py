"""Steps of other packages, found through real entry points."""

import shutil

import jsonschema
import pytest

from api.wiring import open_service
from rig.errors import BadInput, Refused
from rig.language.kinds import StepKinds
from rig.language.source import json_schema
from rig.models.bench import BenchConfig
from rig.models.documents import Document
from rig.models.reports import ReportSpec
from rig.reports.content import compose
from sequences.library import shipped_library
from tests.support.command import wait_for
from tests.support.runs import ended, idle_step

PLUGIN = """
from typing import ClassVar
from rig.kinds.step import *

class Taps(UnderSettings):
    count: Count = 3
    gap: Seconds = 0.05

def tap(taps, context):
    with context.claimed(), context.measuring() as window:
        context.timed_reads(taps.count, taps.gap)
    window.segment.add_findings([Finding("acme.tapped", "It was tapped.", spoils=())])
    yield window.segment

def count(taps, step, segments):
    yield result("acme.taps", step.title, step.test_id.key, segments, {"taps": taps.count}, "")

class Scribble(OnTarget):
    pass

class Declared(OnTarget):
    writes: ClassVar[bool] = True

def scribble(_, context):
    fields = {"pattern": "random", "block_size": "4k", "read": "0%", "duration": "300ms"}
    yield context.run_workload(Workload(**fields))

def parts(_, context):
    with context.measuring() as window:
        context.wait(0.3)
    yield as_part(window.segment, "rest")
    fields = {"pattern": "random", "block_size": "4k", "read": "100%", "duration": "300ms"}
    yield as_part(context.run_workload(Workload(**fields)), "reads")

PARTS = StepKind(Scribble, parts)
CRASHES = StepKind(Scribble, lambda *_: 1 / 0)
FAULTY = StepKind(Taps, tap, results=lambda *_: 1 / 0)
TAPS = StepKind(Taps, tap, results=count)
SCRIBBLE, DECLARED = StepKind(Scribble, scribble), StepKind(Declared, scribble)
"""
POINTS = """[powerrig.steps]
taps = acme_steps:TAPS
scribble = acme_steps:SCRIBBLE
declared = acme_steps:DECLARED
parts = acme_steps:PARTS
crashes = acme_steps:CRASHES
faulty = acme_steps:FAULTY
matrix = acme_steps:TAPS
cracked = acme_missing:KIND
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The package's metadata. Removing it uninstalls the package."""
    (info := tmp_path / "site/acme-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(POINTS)
    (info.parent / "acme_steps.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    return info


def build(*steps):
    return shipped_library(StepKinds()).build(Document("s.yaml", {"steps": list(steps)}), {})


def test_a_plugin_gets_titles_keys_a_matrix_hints_and_a_schema(installed):
    steps = build({"taps": {"gap": "20ms"}, "matrix": {"count": [3, 9]}}).steps
    assert [step.title for step in steps] == [
        "taps, gap 0.02s, count 3",
        "taps, count 9, gap 0.02s",
    ]
    assert steps[0].test_id.key == "taps/count=3/gap=0.02s"
    with pytest.raises(BadInput, match="Did you mean 'taps'"):
        build({"tap": {}})
    with pytest.raises(BadInput, match=r"steps\[0\].taps.cuont: unknown key. Did you mean 'count'"):
        build({"taps": {"cuont": 1}})
    schema = json_schema(StepKinds().actions)
    jsonschema.validate({"steps": [{"taps": {"count": 2}}]}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"steps": [{"taps": {"cuont": 2}}]}, schema)


def test_a_broken_plugin_is_named_and_stops_nothing_else(installed):
    assert build({"idle": {}, "matrix": {"duration": ["1s"]}}).steps
    with pytest.raises(BadInput, match=r"steps\[0\].cracked: The plug-in 'cracked' of acme"):
        build({"cracked": {}})


def test_a_step_that_is_not_installed_says_so():
    with pytest.raises(BadInput, match="install its package"):
        build({"taps": {}})


@pytest.mark.suites
def test_only_a_plugin_that_declares_it_may_write(installed, bench, tmp_path):
    service, _ = bench({"targets": {"t": {"file": tmp_path / "t.bin", "size": "1MiB"}}})
    assert service.sequences.plan(build({"scribble": {}})).destroys == []
    run = ended(service, service.sequences.start(build({"scribble": {}})))
    assert (run.state, (tmp_path / "t.bin").exists()) == ("failed", False)
    assert "must declare `writes`" in run.error
    assert "t.bin" in service.sequences.plan(build({"declared": {}})).destroys[0]
    limited = build({"declared": {}, "limits": {"write_iops": {"min": 1}}})
    run = ended(service, service.sequences.start(limited))
    assert run.checks[0].value == run.segments[0].io.write.iops > 0
    (tmp_path / "t.bin.powerrig").unlink()
    with pytest.raises(Refused, match="destructible: true"):
        service.sequences.plan(limited)


@pytest.mark.suites
def test_a_plugin_is_held_under_its_power_cap(installed, tmp_path):
    config = BenchConfig.model_validate({"simulator": {"profile": "enterprise-nvme"}})
    with open_service(tmp_path / "data", config) as service:
        sequence = build({"taps": {}, "matrix": {"power_state": [0, 1]}})
        first, second = ended(service, service.sequences.start(sequence)).segments
    assert (second.name, second.cap.state, second.test_key) == ("taps, PS1", 1, first.test_key)
    assert first.settings != second.settings
    assert second.health


@pytest.mark.suites
def test_each_part_of_a_step_has_its_own_limits_spread_and_charts(installed, bench):
    service, _ = bench()
    step = {"parts": {}, "repeat": 2, "limits": {"latency_mean": {"max": "1s"}}}
    run = ended(service, service.sequences.start(build(step)))
    assert [(it.name, it.outcome) for it in run.checks] == [
        ("parts, reads #1", "pass"),
        ("parts, reads #2", "pass"),
    ]
    assert [it.name for it in run.results if it.kind == "spread"] == ["parts, rest", "parts, reads"]
    assert list(compose(service.store, ReportSpec(runs=[run.id])).tables) == [
        "parts, rest",
        "parts, reads",
    ]


@pytest.mark.suites
def test_a_crash_in_a_plugin_names_its_module(installed, bench):
    service, _ = bench()
    run = ended(service, service.sequences.start(build({"crashes": {}})))
    assert "'crashes' failed in acme_steps, with ZeroDivisionError" in run.error


@pytest.mark.suites
def test_a_fault_in_a_plugins_results_still_lets_the_run_end(installed, bench):
    service, _ = bench()
    run = ended(service, service.sequences.start(build({"faulty": {}})))
    assert (run.state, run.verdict, len(run.segments)) == ("failed", "unusable", 1)
    assert "ZeroDivisionError" in run.error


@pytest.mark.suites
def test_a_client_needs_the_plugin_as_well_as_its_service(installed, rig):
    url, sequence = rig.serve().url, rig.write("s.yaml", {"steps": [{"taps": {}}]})
    assert rig.json("run", sequence, "--url", url)["segments"][0]["name"] == "taps"
    shutil.rmtree(installed)
    assert "install its package" in rig.refusal("run", sequence, "--url", url)


@pytest.mark.suites
def test_a_killed_run_outlives_its_plugin(installed, rig):
    taps = {"taps": {"count": 10}, "repeat": 2, "limits": {"mean_power": {"max": "20W"}}}
    later = {"taps": {}, "limits": {"iops": {"min": 1}}}
    sequence = rig.write("s.yaml", {"steps": [taps, idle_step(duration="60s"), later]})
    process = rig.start("run", sequence)
    (run,) = wait_for(
        lambda: [it for it in rig.json("runs") if it["progress"] and it["progress"]["step"] == 2]
    )
    process.kill()
    process.wait()
    shutil.rmtree(installed)
    run = rig.json("show", run["id"])
    assert run["state"] == "interrupted"
    assert [it["kind"] for it in run["results"]] == ["acme.taps", "acme.taps", "spread"]
    assert [it["value"] is None for it in run["checks"]] == [False, False, True]
    assert "It was tapped. [acme.tapped]" in rig("show", run["id"]).stdout
    rig("export", run["id"], "-o", "run.xlsx")
    rig("report", run["id"], "-o", "report")
    assert list((rig.folder / "report").rglob("*taps*"))
    assert "no installed plug-in has the step `taps`" in rig.refusal("resume", run["id"])

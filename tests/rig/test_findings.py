"""Findings spoil the figures that they name, and are accepted by their codes."""

import re
from pathlib import Path

import pytest

import rig
from rig.figures.table import FIGURES
from rig.models.finding import FINDING_KINDS, Finding
from tests.support.figures import concluded, segment
from tests.support.runs import io_step

LIMITS = {
    "mean_power": {"max": "9W"},
    "peak_sample": {"max": "99W"},
    "iops": {"min": 1},
    "latency_p99": {"max": "1s"},
    "iops_per_watt": {"min": "1 IOPS/W"},
}


def unusable(finding, accept=(), on_run=False):
    written = {"steps": [io_step(read="0%") | {"limits": LIMITS}], "accept_warnings": list(accept)}
    own, runs = ([], [finding]) if on_run else ([finding], [])
    run = concluded(written, segment(findings=own), findings=runs)
    return {check.figure for check in run.checks if check.outcome == "unusable"}


@pytest.mark.parametrize("on_run", [False, True])
@pytest.mark.parametrize(
    ("code", "spoiled"),
    [
        ("polled", {"mean_power", "peak_sample", "iops_per_watt"}),
        ("hidden_peak", {"peak_sample"}),
        ("few_ios", {"iops", "iops_per_watt"}),
        ("threads_apart", {"latency_p99"}),
        ("host_cpu", set(LIMITS)),
        ("wake_reads", set()),
        ("throttled", set()),
    ],
)
def test_a_finding_spoils_only_what_it_names(code, spoiled, on_run):
    assert unusable(Finding(code, "Some words."), on_run=on_run) == spoiled
    assert unusable(Finding(code, "Some words."), [code], on_run) == set()


def test_wording_decides_nothing():
    finding = Finding("gaps", "It is not polled, which blunts shorter peaks.")
    assert "mean_power" in unusable(finding, ["polled", "edges"])
    assert unusable(Finding("polled", "Other words."), ["Polled"]) == set()


def test_a_plugins_finding_spoils_what_it_lists_or_everything():
    assert unusable(Finding("acme.slow", "Slow.", ("iops",))) == {"iops"}
    assert unusable(Finding("acme.slow", "Slow.")) == set(LIMITS)
    assert unusable(Finding("acme.slow", "Slow."), ["acme.slow"]) == set()


def test_a_stored_finding_spoils_figures_that_came_later():
    stored = segment(findings=[{"code": "holes", "text": "Holes.", "spoils": ["iops"]}])
    assert stored.findings[0].spoils == tuple(FIGURES)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("edges are uncertain", "Write `edges`."),
        ("spot readings", "Write `polled`."),
        ("has no zero", "Write `no_zero`."),
        ("under way", "Write `few_ios`."),
        ("another model", "Write `other_drive`."),
        ("no_zeros", "Did you mean 'no_zero'?"),
        ("e", "shows each warning's code"),
    ],
)
def test_other_text_is_refused_with_the_code_to_use(text, advice):
    with pytest.raises(rig.BadInput, match=rf"accept_warnings\[0\].*{re.escape(advice)}"):
        unusable(Finding("gaps", ""), [text])
    run = concluded({"steps": [io_step()]}, segment())
    with pytest.raises(rig.BadInput, match=re.escape(advice)):
        rig.compare(run, run, accept=[text])


def test_every_code_that_the_source_gives_is_in_the_table():
    root = Path(rig.__file__).parents[1]
    paths = (it for name in ("rig", "drivers", "sequences") for it in root.glob(f"{name}/**/*.py"))
    source = "".join(path.read_text() for path in paths)
    given = set(re.findall(r'(?:Finding|add_finding)\(\s*"(\w+)"', source))
    assert len(given) > 50
    assert given <= FINDING_KINDS.keys()


def test_an_unusable_check_names_every_code_that_spoils_it():
    findings = [Finding("polled", "One."), Finding("edges", "Two."), Finding("few_ios", "Three.")]
    step = io_step() | {"limits": {"mean_power": {"max": "9W"}}}
    (check,) = concluded({"steps": [step]}, segment(findings=findings)).checks
    assert check.detail == "One. [polled] Two. [edges]"

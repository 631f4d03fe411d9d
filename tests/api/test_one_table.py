"""Limits, baselines, the terminal, XLSX and reports agree on every figure of a run."""

import io
import re

import openpyxl
import pytest

import rig
from api.cli.figure_tables import print_every_figure, print_figures
from rig.figures.figure import Basis, Figure
from rig.figures.table import FIGURES
from rig.models.reports import ReportSpec
from rig.reports.content import compose
from rig.storage.store import Store
from tests.support.every_figure import EXPECTED, run_with_every_figure
from tests.support.figures import concluded
from tests.support.runs import idle_step, io_step
from tests.support.stored import export

PREFIXES = {"m": 1e3, "µ": 1e6, "u": 1e6}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "data")


@pytest.fixture
def run(store):
    return store.catalog.get(run_with_every_figure(store).id)


@pytest.fixture
def figures(run):
    """As the run's JSON gives them, by segment."""
    return {it["name"]: it["figures"] for it in run.model_dump(mode="json")["segments"]}


def assert_cell_gives(cell, found, factor):
    """A spreadsheet's cell, in a unit that is `factor` times smaller."""
    if found["withheld"]:
        assert cell is None
    elif found["is_bound"]:
        assert 1 <= float(cell.removeprefix("< ")) / factor / found["high"] + 1e-9 < 1.1
    else:
        assert cell == pytest.approx(found["value"] * factor, rel=1e-12)


def test_the_document_has_the_right_text_or_a_reason(figures):
    for name, texts in EXPECTED.items():
        assert {key: figures[name][key]["text"] for key in texts} == texts
    for found in (it for own in figures.values() for it in own.values()):
        assert (found["value"] is None) == bool(found["withheld"]) == (found["text"] == "-")
    asleep = figures["slumber"]["mean_power"]
    assert [asleep["low"], asleep["high"]] == pytest.approx([0.044999, 0.045241])
    assert figures["partial"]["peak_sample"]["withheld"] == "The sleep state was not reached."
    assert "iops" not in figures["slumber"]


def test_the_terminal_lists_every_figure(run, figures, capsys):
    print_every_figure(run)
    *tables, source = capsys.readouterr().out.strip().split("\n\n")
    for table, own in zip(tables, figures.values(), strict=True):
        rows = [re.split(r"  +", line.strip()) for line in table.splitlines()[3 : 3 + len(own)]]
        assert {key: text for key, text, *_ in rows} == {k: it["text"] for k, it in own.items()}
        assert all(it["withheld"] in table for it in own.values() if it["withheld"])
    assert source == "The meter's accuracy is from a test."


def test_the_terminals_tables_hold_the_same_texts(run, figures, capsys):
    print_figures(run.segments)
    lines = [re.split(r"  +", line.strip()) for line in capsys.readouterr().out.splitlines()]
    for name, own in figures.items():
        cells = [cell for row in lines if row[0].removesuffix(" !") == name for cell in row[1:]]
        shown = [it for key, it in own.items() if FIGURES[key].shown_in != "details"]
        for found in shown:
            digits = found["text"].removesuffix(f" {found['unit']}")
            cells.remove(found["text"] if found["text"] in cells else digits)
        assert cells == ["0.0"]  # its sync


def test_the_workbook_holds_the_same_values(store, run, figures):
    book = openpyxl.load_workbook(io.BytesIO(export(store, run, format="xlsx")[1]))
    headings, *rows = book["Figures"].values
    listed = {(row[0], row[1]): dict(zip(headings, row, strict=True)) for row in rows}
    assert len(listed) == sum(map(len, figures.values()))
    for (name, key), row in listed.items():
        fields = "value", "low", "high", "text", "withheld"
        assert [row[it] for it in fields] == pytest.approx(
            [figures[name][key][it] for it in fields]
        )
    assert listed["4k random read QD2", "iops"]["spoiled_by"] == "page_cache"
    headings, *rows = book["Segments"].values
    assert headings[5:10] == ("mean_w", "min_w", "energy_j", "coverage", "peak_sample_w")
    assert headings.index("idle_verdict") < headings.index("write_throughput_mb_per_s")
    columns = {"mean_w": "mean_power", "peak_sample_w": "peak_sample", "energy_j": "energy"}
    columns |= {"iops": "iops", "kiops_per_w": "iops_per_watt", "wake_latency_us": "wake_latency"}
    for row, own in zip(rows, figures.values(), strict=False):
        cells = dict(zip(headings, row, strict=True))
        for column, key in columns.items():
            factor = 1e6 if column.endswith("_us") else 1
            found = own.get(key, {"withheld": True}) | {"is_bound": False}  # data keeps its values
            assert_cell_gives(cells[column], found, factor)


def test_a_reports_tables_hold_the_same_values(store, run, figures):
    tables = compose(store, ReportSpec(runs=[run.id])).tables
    assert tables.keys() == figures.keys()
    for name, own in figures.items():
        (row,) = tables[name].rows
        (numbers,) = tables[name].numbers
        pairs = zip(row[1:-1], numbers[1:-1], strict=True)
        cells = dict(zip(tables[name].columns[1:-1], pairs, strict=True))
        for key in (it for it in own if FIGURES[it].shown_in != "details"):
            title, unit = FIGURES[key].title, FIGURES[key].report_unit or FIGURES[key].unit
            if key == "mean_power" and "power (mW)" in cells:
                title, unit = "power", "mW"
            factor = PREFIXES[unit[0]] if unit != own[key]["unit"] else 1
            text, number = cells.pop(f"{title} ({unit})")
            assert_cell_gives(number, own[key], factor)
            if own[key]["text"].endswith(f" {unit}"):
                assert f"{text} {unit}" == own[key]["text"]
        assert cells == {}


def test_a_baseline_reads_the_same_values(run, figures):
    given = {key for own in figures.values() for key, found in own.items() if not found["withheld"]}
    accepted = ["page_cache", "not_reached", "overload"]
    checks = rig.compare(run, run, dict.fromkeys(given, "5%"), accepted).checks
    assert {(it.name, it.figure): (it.value, it.baseline) for it in checks} == {
        (name, key): (found["value"], found["value"])
        for name, own in figures.items()
        for key, found in own.items()
        if not found["withheld"]
    }
    assert all(it.detail.startswith(figures[it.name][it.figure]["text"]) for it in checks)


def test_limits_read_the_same_values(run, figures):
    steps = {"slumber": idle_step(), "DevSleep": idle_step(), "partial": idle_step()}
    steps["power-up"] = {"power_up": {}}
    for segment in run.segments:
        own = figures[segment.name]
        keys = [key for key in own if FIGURES[key].needs != "reads"]
        limits = {key: {"max": f"99999 {own[key]['unit']}"} for key in keys}
        step = steps.get(segment.name, io_step(read="50%")) | {"limits": limits}
        checks = concluded({"steps": [step], "accept_warnings": ["page_cache"]}, segment).checks
        assert {it.figure for it in checks} == set(keys)
        for check in checks:
            found = own[check.figure]
            assert check.value == found["value"]
            assert check.outcome == ("unusable" if found["withheld"] else "pass")
            assert check.detail.startswith(found["withheld"] or found["text"])


def test_a_new_row_is_withheld_with_the_power_that_it_rests_on(run):
    crest = Figure("crest", "crest factor", "", "lower", lambda it: 2.5, Basis.POWER)
    texts = {it.name: crest.of(it).text for it in run.segments}
    assert [texts[name] for name in ("slumber", "partial", "clipped")] == ["2.500", "-", "-"]

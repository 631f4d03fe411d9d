"""Programs written against a release keep working, and its data opens whole."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from rig.models.documents import read_document
from rig.models.reports import ReportSpec
from rig.reports.content import compose
from rig.storage.store import Store
from rig.text import Upload
from sequences.runs import LocalRuns
from tests.compatibility.surface import (
    broken_promises,
    input_lines,
    read_snapshot,
    shown,
    surface,
    write_snapshot,
)
from tests.support.language import KINDS

RELEASED_DATA = sorted(Path(__file__).parent.glob("data-*.zip"))


def test_nothing_is_taken_away_or_newly_required():
    frozen = read_snapshot()
    assert {("rig import", "--volts"), ("GET /runs/{} 200", "segments[].name: string")} <= frozen
    assert broken_promises(frozen, surface()) == []


def model(required=(), **fields):
    return {"type": "object", "properties": fields, "required": required}


TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("later", "broken"),
    [
        (model(span={"$ref": "#/$defs/AnyName"}, extra=model(["key"], key=TEXT)), []),
        (model(span=model()), ["file: span.end is gone"]),
        (model(span=model(["end"], end=TEXT)), ["file: span.end is required now"]),
        (model(["new"], span=model(end=TEXT), new=TEXT), ["file: new is required now"]),
    ],
)
def test_only_a_change_that_users_would_notice_breaks_a_promise(later, broken, tmp_path):
    released = model(["span"], span=model(end=TEXT), undocumented=TEXT)
    lines = set(input_lines("file", released, {}))
    write_snapshot(shown(lines, {"span", "end"}), tmp_path / "surface.txt")
    now = set(input_lines("file", later, {"$defs": {"AnyName": model(end=TEXT)}}))
    assert broken_promises(read_snapshot(tmp_path / "surface.txt"), now) == broken


def assert_holds(found, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(expected) if isinstance(expected, float) else expected)


@pytest.mark.parametrize("packed", RELEASED_DATA, ids=lambda path: path.stem)
def test_released_data_opens_whole(packed, tmp_path):
    with zipfile.ZipFile(packed) as files:
        files.extractall(tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    results = LocalRuns(Store(tmp_path / "data"))
    runs = [results.get(it.id) for it in results.newest(99)]

    def plain(models):
        return [it.model_dump(mode="json") for it in models]

    assert_holds(plain(runs), expected["runs"])
    assert_holds(plain(results.drives()), expected["drives"])
    assert_holds(plain(results.audit(99)), expected["audit"])
    stats = plain(results.stats(run_id, None, None) for run_id in expected["stats"])
    # A window's error bars are worked out on each request, by the current method.
    measured = [
        {key: it for key, it in each.items() if key not in ("errors", "figures")}
        for each in expected["stats"].values()
    ]
    assert_holds(stats, measured)
    assert results.verify([], False, lambda _: None).damage == []
    assert KINDS.stored(runs[-1].sequence).steps
    assert compose(
        results.store, read_document(tmp_path / "report.yaml").validate(ReportSpec)
    ).charts
    shutil.rmtree(tmp_path / "data")
    archive = Upload(tmp_path / "archive.zip", "")
    moved = LocalRuns(Store(tmp_path / "b")).import_files([archive], None, {}, lambda _: None)
    assert_holds(plain([moved]), expected["runs"][-1:])

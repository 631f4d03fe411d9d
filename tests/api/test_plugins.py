"""`rig plugins`, broken meters, and the list of commands."""

import os
import re

import pytest

from api.cli.main import app
from rig.errors import BadInput
from rig.kinds.meter import MeterKind
from rig.meters.installed import MeterKinds
from rig.models.documents import Document

BROKEN = {
    "raises": ("raise RuntimeError('no luck')", "RuntimeError: no luck"),
    "exits": ("raise SystemExit(3)", "SystemExit"),
    "lacks": ("import not_installed", "No module named 'not_installed'"),
    "wrong": ("KIND = 1", "not a subclass of MeterKind"),
    "unfinished": (
        "from rig.kinds.meter import MeterKind\nclass KIND(MeterKind): url_form = 'x://'",
        "no `open` method",
    ),
    "visa": ("KIND = 1", "powerrig has one of the same name"),
}


@pytest.fixture
def broken_meters(tmp_path, monkeypatch):
    (info := tmp_path / "site" / "acme-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    points = "".join(f"{name} = acme_{name}:KIND\n" for name in BROKEN)
    (info / "entry_points.txt").write_text(f"[powerrig.meters]\n{points}")
    for name, (source, _) in BROKEN.items():
        (info.parent / f"acme_{name}.py").write_text(source)
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.setenv("PYTHONPATH", str(info.parent), prepend=os.pathsep)


def test_each_broken_plugin_is_listed_with_its_cause_beside_ours(broken_meters, rig):
    listed = rig.json("plugins")
    errors = {it["name"]: it["error"] for it in listed if it["package"] == "acme"}
    assert [name for name, (_, cause) in BROKEN.items() if cause not in errors[name]] == []
    ours = {(it["group"], it["name"]) for it in listed if not it["error"]}
    assert ours >= {("meters", "visa"), ("steps", "command"), ("importers", "text")}


def test_a_broken_meter_stops_only_the_bench_that_uses_it(broken_meters):
    def meter(url):
        return MeterKinds().meter(Document("", {"meter": {"url": url}}))

    assert meter("visa://ASRL1::INSTR").can_cut_power
    with pytest.raises(BadInput, match=r"'raises' of acme cannot be used .*no luck"):
        meter("raises://x")
    with pytest.raises(BadInput, match=r"Write one of: quarch.*needs its plug-in"):
        meter("other://x")


def test_a_meter_that_cannot_name_its_rails_needs_them_in_the_file():
    class Plain(MeterKind):
        def open(self, bench, transcript): ...

    with pytest.raises(BadInput, match="names its `rails`"):
        Plain(url="plain://x").check_rails({})


def test_help_groups_every_command_whole_and_loads_no_plugin(broken_meters, rig):
    shown = rig("--help")
    listed = shown.stdout.partition("\nMeasure:\n")[2]
    names = re.findall(r"(?m)^  (\w+)  ", listed)
    assert sorted(names) == sorted(it.name for it in app.registered_commands)
    assert len(re.findall(r"(?m)^\w.*:$", listed)) >= 4
    assert ("..." in listed, shown.stderr) == (False, "")

"""Other packages' importers, found through real entry points."""

import gzip
import io
import re
import struct
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rig.errors import BadInput

CSV = "Time (s),Power (W)\n0,1\n1,3\n"
PLUGIN = """
import struct
from datetime import UTC, datetime, timedelta
import numpy as np
from rig.kinds.importer import *

class Kind(TableImporter):
    def recognises(self, file):
        {recognises}

    def read(self, file):
        {read}

KIND = Kind()
"""
BINARY = {
    "recognises": "return file.first_bytes.startswith(b'ACME')",
    "read": """yield ["time ms", "12V voltage V", "12V current mA"]
        yield from struct.iter_unpack("<Iff", file.path.read_bytes()[4:])""",
}


def acme(times_ms):
    return b"ACME" + b"".join(struct.pack("<Iff", at, 12, 250 + at) for at in times_ms)


def yielding(*rows):
    return f"yield from [{', '.join(rows)}]"


def constant(watts):
    return yielding("['time s', 'power W']", f"[0, {watts}]", f"[1, {watts}]")


def importer_and_watts(run):
    return run.capture.settings["importer"], pytest.approx(run.segments[0].power.mean_w)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs the package NAME-pack, with an importer NAME."""
    modules = []

    def install(name, recognises="return True", read="yield []"):
        (info := tmp_path / name / f"{name}_pack-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {name}-pack\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[powerrig.importers]\n{name} = {name}_kind:KIND\n")
        source = PLUGIN.format(recognises=recognises, read=read)
        (info.parent / f"{name}_kind.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)
        modules.append(f"{name}_kind")

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def test_a_plug_in_gets_units_gaps_gzip_parts_and_options(install, load):
    install("acme", **BINARY)
    run = load(gzip.compress(acme([0, 1, 2, 6, 7])))
    assert importer_and_watts(run) == ("acme", 12 * 0.2532)
    assert (run.period_s, run.capture.gaps) == (0.001, [(3, 6)])
    assert load({"a": acme([2, 3]), "b": acme([0, 1])}).samples == 4
    run = load(acme([0, 1, 2]), column=["3=12V mA*2"], period="4us")
    assert (run.period_s, importer_and_watts(run)) == (4e-6, ("acme", 24 * 0.251))
    with pytest.raises(BadInput, match="row 4: time jumps back"):
        load(acme([0, 1, 2, 0]))
    with pytest.raises(BadInput, match="not the parts of one capture"):
        load({"a": acme([0, 1]), "b": CSV})
    assert importer_and_watts(load(CSV)) == ("text", 2)


def test_parts_with_other_units_are_refused(install, load):
    install("acme", read="yield from [['time s', file.first_text], [file.name, 1]]")
    with pytest.raises(BadInput, match="1 has other columns than 0"):
        load({"0": "power W", "1": "power mW"})


def test_a_missing_reading_is_a_gap_even_with_no_time_column(install, load):
    rows = "['power W']", "[np.float64(1.125)]", "[None]", "[np.nan]", "[np.float32(3)]"
    install("acme", read=yielding(*rows, "Finding('acme_range', 'It changed range.')"))
    run = load("", period="1s")
    assert (run.capture.gaps, run.segments[0].power.energy_j) == ([(1, 3)], 4.125)
    assert "acme_range" in [finding.code for finding in run.findings]


def test_datetimes_give_the_start(install, load):
    rows = "([datetime.fromtimestamp(1.7e9 + at / 4, UTC), 2] for at in range(9))"
    install("acme", read=yielding("['time', 'power W']", f"*{rows}"))
    run = load("")
    assert (run.period_s, run.capture.started_at.timestamp()) == (0.25, 1.7e9)


def test_rows_are_not_held_in_memory(install, load):
    rows = "yield from ([at, 1, 'x' * 200] for at in range(20_000))"
    read = f"""yield ['time ms', 'power W', 'remark']
        import tracemalloc; tracemalloc.start()
        {rows}
        yield Finding('held', str(tracemalloc.get_traced_memory()[1])); tracemalloc.stop()"""
    install("acme", read=read)
    run = load("")
    assert (run.samples, int(run.findings[0].text) < 500_000) == (20_000, True)


@pytest.mark.parametrize("content", [CSV, '{"watts": 5}'])
def test_a_plug_in_wins_over_ours(install, load, content):
    install("zeta", "return file.name.endswith('.zeta')", constant(5))
    assert importer_and_watts(load({"a.zeta.gz": gzip.compress(content.encode())})) == ("zeta", 5)


def test_of_two_plug_ins_the_first_by_name_wins_and_the_other_is_named(install, load, caplog):
    install("acme", read=constant(7))
    install("zeta", read=constant(5))
    assert importer_and_watts(load(CSV)) == ("acme", 7)
    assert "'zeta' of zeta-pack also claims trace.csv" in caplog.text


@pytest.mark.parametrize("recognises", ["1 / 0", "raise SystemExit", "raise BadInput('no')", "def"])
def test_a_broken_plug_in_is_named_and_stops_no_import(install, load, caplog, recognises):
    install("acme", recognises)
    assert importer_and_watts(load(CSV)) == ("text", 2)
    assert "'acme' of acme-pack" in caplog.text
    pq.write_table(pa.table({"time_s": [0, 1], "power_w": [1, 3]}), file := io.BytesIO())
    assert importer_and_watts(load(file.getvalue())) == ("parquet", 2)


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("raise SystemExit(0)", "SystemExit"),
        ("raise BadInput('It is cut.\\nCopy it again.')", "It is cut. Copy it again."),
        ("yield 5", "TypeError"),
        ("yield [2, 'high']", "trace.csv, row 3: 'high' is not a plain number"),
    ],
)
def test_a_plug_in_that_fails_is_named_and_stores_nothing(install, load, store, ending, cause):
    install("acme", read=f"{constant(1)}; {ending}")
    expected = f"The importer 'acme' of acme-pack failed on trace.csv: {cause}"
    with pytest.raises(BadInput, match=re.escape(expected)):
        load(CSV)
    assert store.catalog.newest(10, 0) == []
    assert not list(store.folder.glob("*/*"))


def test_text_that_begins_like_a_zip_is_text(load):
    assert importer_and_watts(load("PKG power W,time s\n1,0\n3,1\n")) == ("text", 2)

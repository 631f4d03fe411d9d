"""Exports, as other programs read them, against the samples that went in."""

import csv
import io
import json
import re
import subprocess
import zipfile
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pyarrow.parquet as pq
import pytest

from rig.errors import BadInput, NotFound, Refused, StorageError
from rig.exports.export import export_run
from rig.models.drive import DriveIdentity
from rig.models.exports import ExportRequest
from rig.models.finding import Finding
from rig.models.labels import DriveChange
from rig.storage.store import Store
from rig.storage.windows import window_figures
from tests.support.past_runs import ramp
from tests.support.stored import HOSTILE, INDICES, SAMPLES, WATTS, export, stored
from tests.support.traces import random_samples, true_watts


def rows_of(content, delimiter=","):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig")), delimiter=delimiter))


def column(rows, name):
    return np.array([float(row[name].replace(",", ".") or "nan") for row in rows])


@pytest.mark.parametrize(
    "asked",
    [{"format": it} for it in ("csv", "parquet", "json", "xlsx", "sr")]
    + [{"dialect": "semicolon"}],
    ids=str,
)
def test_a_raw_export_imports_to_the_same_figures(store, load, asked):
    run = stored(store, simulated=True)
    note, content = export(store, run, raw=True, **asked)
    back = load(content)
    power, digits = back.segments[0].power, 1e-6 if asked.get("format") == "sr" else 1e-12
    assert (back.samples, back.period_s, back.capture.gaps) == (4900, 4e-6, [(3000, 4100)])
    assert (power.mean_w, power.peak_w["sample"], power.rails["12V"].mean_a) == pytest.approx(
        (WATTS.mean(), WATTS.max(), SAMPLES["12V_uA"].mean() / 1e6), rel=digits
    )
    assert back.simulated
    assert re.fullmatch(r"[a-z0-9-]+-simulated\.[a-z]+", note.file_name)


@pytest.mark.parametrize(
    ("asked", "first", "last"),
    [
        ({"segment": HOSTILE}, 1000, 2000),
        ({"start_s": "10ms", "end_s": "20ms"}, 2500, 5000),
        ({"start_s": 0.02}, 5000, 6000),
    ],
)
def test_a_part_holds_just_its_own_samples(store, asked, first, last):
    rows = rows_of(export(store, stored(store), raw=True, **asked)[1])
    inside = (first <= INDICES) & (last > INDICES)
    assert list(rows[0]) == ["time_s", "power_w", "3V3_v", "3V3_a", "12V_v", "12V_a"]
    assert column(rows, "time_s") == pytest.approx(INDICES[inside] * 4e-6)
    assert column(rows, "power_w") == pytest.approx(WATTS[inside])


@pytest.mark.parametrize(
    ("keep", "bin_samples", "first"),
    [("full", 250, 0), ("full", 2000, 0), ("full", 31_250, 7), ("1ms", 500, 0)],
)
def test_bins_match_brute_force(store, keep, bin_samples, first):
    indices = np.r_[0:280_000, 350_000:600_250]
    samples = random_samples(np.random.default_rng(1), len(indices))
    run, watts = stored(store, indices, samples, keep), true_watts(samples)[first:]
    rows = rows_of(export(store, run, bin=bin_samples * 4e-6, start_s=first * 4e-6)[1])
    (empty,) = (row for row in rows if row["samples"] == "0")
    assert empty["power_mean_w"] == ""
    rows.remove(empty)
    numbers, starts = np.unique((indices[first:] - first) // bin_samples, return_index=True)
    assert column(rows, "time_s") == pytest.approx((first + numbers * bin_samples) * 4e-6)
    for name, rule in (("mean", np.mean), ("min", np.min), ("max", np.max)):
        expected = [rule(it) for it in np.split(watts, starts[1:])]
        assert column(rows, f"power_{name}_w") == pytest.approx(expected, rel=1e-6)


def test_csv_fits_a_spreadsheet_by_default_and_says_so(store, load):
    samples = random_samples(np.random.default_rng(1), 1_100_000)
    run = stored(store, np.arange(len(samples)), samples)
    note, content = export(store, run)
    assert (content.count(b"\n"), note.bin_s) == (44_001, 100e-6)
    assert "fit a spreadsheet" in note.notes[0]
    with pytest.raises(BadInput, match="a sheet holds"):
        export(store, run, format="xlsx", raw=True)
    back = load(export(store, run, bin="100ms")[1])
    assert back.segments[0].power.mean_w == pytest.approx(true_watts(samples).mean())
    assert "peak that is shorter than a row is lost" in back.warnings[0]


def test_rows_that_are_not_all_of_a_segment_do_not_pass_for_it(store, load):
    run = load(ramp(8), "whole=0:1", "outer=2:5", "inner=3:4", "cut=6:8")
    back = load(export(store, run, format="parquet", end_s=7)[1])
    assert [it.name for it in back.segments[1:]] == [
        "whole", "outer (part)", "inner", "outer (part) (2)", "cut (part)",
    ]  # fmt: skip


def test_a_resumed_run_keeps_its_pause(store):
    run = stored(store, starts_s=(0, 100))
    times_s = column(rows_of(export(store, run, raw=True)[1]), "time_s")
    assert times_s == pytest.approx(np.r_[INDICES * 4e-6, 100 + INDICES * 4e-6])
    into_pause = window_figures(store, run, 99.988, 100.012)
    assert (into_pause.coverage, "pause" in into_pause.warnings[0]) == (pytest.approx(0.5), True)
    with pytest.raises(BadInput, match="resumed"):
        export(store, run, format="sr")


@pytest.mark.parametrize(
    ("keep", "asked", "expected"),
    [
        ("1ms", {"raw": True}, "Only 1 ms bins"),
        ("1ms", {"bin": "1.5ms"}, "or a multiple"),
        ("full", {"bin": "1us"}, "4 µs or more"),
        ("full", {"segment": "nap"}, "no segment 'nap'"),
        ("full", {"start_s": 5}, "the trace ends"),
        ("full", {"source": "logic"}, "no logic analyser"),
    ],
)
def test_what_cannot_be_exported_is_refused_before_the_first_byte(store, keep, asked, expected):
    run = stored(store, np.arange(5000), np.resize(SAMPLES, 5000), keep)
    with pytest.raises((BadInput, NotFound), match=expected):
        export_run(store, run, ExportRequest.model_validate(asked))


@pytest.mark.parametrize("file_format", ["csv", "archive"])
def test_lost_samples_give_an_error_and_no_file(store, file_format):
    run = stored(store)
    next(store.run_folder(run.id).glob("*/samples/*")).unlink()
    with pytest.raises(StorageError):
        export_run(store, run, ExportRequest(format=file_format))


def test_names_stay_text(store):
    run = stored(store)
    for dialect, delimiter in (("comma", ","), ("semicolon", ";")):
        rows = rows_of(export(store, run, bin="1ms", dialect=dialect)[1], delimiter)
        assert [row["segment"] for row in rows[3:9]] == ["", *[f"'{HOSTILE}"] * 4, ""]
    book = openpyxl.load_workbook(io.BytesIO(export(store, run, format="xlsx", bin="1ms")[1]))
    assert all(it.data_type != "f" for sheet in book for row in sheet for it in row)
    figures = dict(zip(*list(book["Segments"].values)[:2], strict=True))
    assert (figures["segment"], figures["mean_w"]) == (
        HOSTILE,
        pytest.approx(WATTS[1000:2000].mean()),
    )
    assert len(book["Segments"]._charts) == 1
    document = json.loads(export(store, run, format="json", bin="1ms")[1])
    assert (document["name"], document["trace"]["rows"][12][1]) == (HOSTILE, None)


def test_sigrok_cli_reads_a_session(store, load, sigrok, tmp_path):
    def shown(run, *arguments):
        """Its status says nothing: 0.7.2 ends all analog output with 1."""
        (tmp_path / "a.sr").write_bytes(export(store, run, format="sr")[1])
        command = ["sigrok-cli", "-i", tmp_path / "a.sr", *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    run = stored(store)
    assert "Samplerate: 250000" in shown(run, "--show")
    printed = re.findall(r"^power \(W\): (\S+)", shown(run, "-O", "analog"), re.MULTILINE)
    assert np.array(printed, float)[INDICES] == pytest.approx(WATTS, abs=0.006)
    run = load(
        "Time (ms),Power (W),DEVSLP digital\n" + "".join(f"{n},1,{n % 2}\n" for n in range(8))
    )
    assert "DEVSLP:01010101" in shown(run, "-C", "DEVSLP", "-O", "bits")


def test_the_manuals_query_runs_over_several_benches(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "exports.md").read_text()
    for bench, scale in (("a", 1), ("b", 2)):
        store, samples = Store(tmp_path / bench), SAMPLES.copy()
        samples["12V_uA"] *= scale
        samples["3V3_uA"] *= scale
        run = stored(store, samples=samples, name=f"drive {bench}")
        (tmp_path / "lab" / bench).mkdir(parents=True)
        (tmp_path / "lab" / bench / "run.parquet").write_bytes(
            export(store, run, format="parquet")[1]
        )
    monkeypatch.chdir(tmp_path)
    found = duckdb.sql(re.search(r"```sql\n(.*?)```", manual, re.DOTALL)[1]).fetchall()
    mean_w, peak_w = WATTS[1000:2000].mean(), WATTS[1000:2000].max()
    assert found == [
        (HOSTILE, f"drive {bench}", False, pytest.approx(mean_w * n), pytest.approx(peak_w * n))
        for bench, n in (("a", 1), ("b", 2))
    ]


@pytest.mark.parametrize("keep", ["full", "1ms"])
def test_an_archive_moves_a_whole_run(store, load, tmp_path, keep):
    run, other = stored(store, keep=keep, starts_s=(0, 9)), Store(tmp_path / "other")
    store.drives.change(store.drives.of_run(run).id, DriveChange(name="Acme", tags=["U.2"]))
    content = export(store, run, format="archive")[1]
    assert load(content, into=other) == other.catalog.get(run.id) == run
    assert export(other, run) == export(store, run)
    assert other.drives.all() == store.drives.all()
    with pytest.raises(Refused, match="here already"):
        load(content, into=other)


@pytest.mark.parametrize("order", [1, -1])
def test_runs_that_were_given_different_drives_stay_apart_in_archives(store, load, tmp_path, order):
    runs, other = [stored(store), stored(store)], Store(tmp_path / "other")
    for run in runs:
        run.drive = DriveIdentity(kind="nvme", model="A", serial="1", capacity_bytes=1)
        store.catalog.save(run)
    store.drives.change(None, DriveChange(name="Second", add_runs=[runs[1].id]))
    for run in runs[::order]:
        load(export(store, run, format="archive")[1], into=other)
    assert [(it.name, it.runs) for it in other.drives.all()] == [
        ("A", [runs[0].id]),
        ("Second", [runs[1].id]),
    ]


def repacked(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def edit(name, old, new):
    return lambda members: members.update({name: members[name].replace(old, new)})


def add_outsider(members):
    members["../../x"] = b""
    edit("archive.json", b'"run.json"', b'"../../x": "", "run.json"')(members)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (edit("run.json", b"finished", b"failed"), "does not match its checksum"),
        (lambda members: members.pop("meter-0/capture.json"), "is damaged"),
        (edit("archive.json", b'version": 1', b'version": 3'), "newer powerrig"),
        (add_outsider, "no file of a run"),
    ],
)
def test_a_damaged_archive_is_refused_and_leaves_nothing(store, load, tmp_path, change, expected):
    content, other = export(store, stored(store), format="archive")[1], Store(tmp_path / "other")
    with pytest.raises(BadInput, match=expected):
        load(repacked(content, change), into=other)
    assert (other.catalog.newest(1, 0), list(other.folder.glob("*/*"))) == ([], [])


@pytest.mark.parametrize("file_format", ["csv", "parquet", "json", "xlsx", "sr", "archive"])
def test_serial_numbers_and_hosts_can_be_left_out(store, file_format):
    run = stored(
        store,
        name="S64GNX0 on dut-box",
        drive=DriveIdentity(kind="nvme", serial="S64GNX0", capacity_bytes=1),
        bench={"host": {"url": "ssh://ada@dut-box.lab.example"}},
        findings=[Finding("reconnected", "ppm-7 (QTL1999-06-021) lost its link to DUT-BOX.")],
    )

    def leaks(redact):
        asked = {} if file_format == "archive" else {"bin": "1ms"}
        note, content = export(store, run, format=file_format, redact=redact, **asked)
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as packed:
                content = b"".join(map(packed.read, packed.namelist()))
        elif file_format == "parquet":
            file = pq.ParquetFile(io.BytesIO(content))
            content = f"{file.metadata.metadata}{file.read().to_pydict()}".encode()
        text = (note.model_dump_json().encode() + content).lower()
        return re.findall(rb"s64gnx0|dut-box|ppm-7|qtl1999|ada@|lab\.example", text)

    assert leaks(redact=False)
    assert not leaks(redact=True)

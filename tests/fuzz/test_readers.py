"""Sound input with seeded damage: each reader gives a sound result, or refuses in one line."""

import contextlib
import math
import os
import random
import re
from pathlib import Path

import numpy as np
import pytest

from drivers.meters.quarch.decoder import StreamDecoder
from drivers.meters.quarch.frames import FrameSplitter, ProtocolError
from drivers.meters.quarch.qis_rows import RowDecoder
from rig.errors import BadInput
from rig.importers.entered import enter_figures
from rig.importers.fio_result import read_fio_result
from rig.replays.formats import read_replay
from rig.storage.store import Store
from rig.text import Upload
from sequences.runs import LocalRuns
from tests.drivers.test_qis import recorded
from tests.support.language import KINDS, LIBRARY
from tests.support.past_runs import fio_result, ramp
from tests.support.replay import framed
from tests.support.stored import INDICES, SAMPLES, WATTS, export, stored
from tests.support.vectors import VECTORS, frames_of

ROUNDS = int(os.environ.get("RIG_FUZZ_ROUNDS", "20"))
EXAMPLES = Path(__file__).parents[2] / "examples"
WORDS = b'nan|-1|1e999|1e308|0|\xff|\0|"|,|;|\n|[|{|:|99999999999999999999|.|null|${x}|*a|-'.split(
    b"|"
)


def damaged(content, seed):
    chance, content = random.Random(seed), bytearray(content)
    if seed % 4 == 0 and (digits := [it.start() for it in re.finditer(rb"\d", content)]):
        content[chance.choice(digits)] = chance.choice(b"0123456789")  # it often stays well formed
        return bytes(content)
    for _ in range(chance.choice([1, 1, 2, 5])):
        at, size = chance.randrange(len(content) + 1), chance.choice([0, 1, 1, 4, 30])
        elsewhere = chance.randrange(len(content) + 1)
        content[at : at + size] = chance.choice(
            [chance.randbytes(size), chance.choice(WORDS), content[elsewhere : elsewhere + 20], b""]
        )
    return bytes(content)


def accepted(read, content, rounds=ROUNDS, refusal=BadInput):
    """Lists each damaged copy that `read` takes, with its result. It must refuse the rest well."""
    results = []
    for seed in range(rounds):
        try:
            results.append((copy := damaged(content, seed), read(copy)))
        except refusal as error:
            assert len(str(error).splitlines()) == 1, f"seed {seed}"
            assert 10 < len(str(error)) < 1000, f"seed {seed}"
    assert len(results) < rounds, "no damage was noticed"
    return results


def numbers_in(value):
    if isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return [number for part in parts for number in numbers_in(part)]
    return [value] if isinstance(value, float) else []


def is_finite(model):
    return all(map(math.isfinite, numbers_in(model.model_dump())))


@pytest.fixture
def upload(tmp_path):
    def upload(content, name="file"):
        (tmp_path / name).write_bytes(content)
        return Upload(tmp_path / name, name)

    return upload


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "data")
    with contextlib.closing(store.catalog):
        yield store


def storing(store, make_run):
    """Wraps `make_run`, which must store just the run that it returns, or nothing."""

    def read(content):
        try:
            run = make_run(content)
            assert store.catalog.get(run.id) == run
            assert is_finite(run)
            store.delete(run.id)
            return run
        finally:
            assert (store.catalog.newest(1, 0), list(store.folder.glob("*/*"))) == ([], [])

    return read


@pytest.fixture
def imported(store, upload):
    results = LocalRuns(store)
    return storing(store, lambda it: results.import_files([upload(it)], None, {}, lambda _: None))


@pytest.mark.parametrize(
    "name", ["hd-basic", "hd-plus-blocks", "hd-plus-delta-widths", "hd-plus-repeat"]
)
def test_damage_to_a_quarch_stream_changes_no_sample_before_it(name):
    def decode(stream):
        decoder = StreamDecoder("3V3")
        for payload in FrameSplitter().feed(stream):
            decoder.feed(payload)
        decoder.note_arrival(1)
        block = decoder.take()
        return block.samples.tolist() if block else []

    stream = b"".join(map(framed, frames_of(VECTORS[name])))
    qis = VECTORS[name]["qis"]
    readings = [at for at, it in enumerate(qis["columns"]) if it[-2:] in ("mV", "uA")]
    vendors = [tuple(row[at] for at in readings) for row in qis["rows"]]
    assert decode(stream) == vendors
    for copy, samples in accepted(decode, stream, ROUNDS * 10, ProtocolError):
        differences = (at for at, it in enumerate(stream) if copy[at : at + 1] != bytes([it]))
        before = decode(stream[: next(differences, None)])
        assert samples[: len(before)] == vendors[: len(before)]


@pytest.mark.parametrize("family", ["hd", "xlc"])
def test_qis_rows_give_the_numbers_that_are_in_them(family):
    def decode(header, rows):
        indices, samples, _ = RowDecoder(header.decode(errors="replace"), "3V3").decode(rows)
        assert (np.diff(indices) > 0).all()
        return samples.tolist()

    def split(rows):
        return [tuple(map(int, row.split(b" ")[2:6])) for row in rows.splitlines() if row.strip()]

    header, rows = recorded(family)
    header = header.encode()
    assert len(decode(header, rows)) == 9
    copies = accepted(lambda it: decode(header, it), rows, ROUNDS * 5, ProtocolError)
    for copy, samples in [(rows, decode(header, rows)), *copies]:
        assert samples == split(copy)
    for _, samples in accepted(lambda it: decode(it, rows), header, ROUNDS * 5, ProtocolError):
        for sample, row in zip(samples, rows.splitlines(), strict=True):
            assert set(sample) <= set(map(int, row.split()))


# Each has its header, its rows, and a pattern for a sound row, whose groups multiply to its power.
TABLES = {
    "plain": ("Time (s),Power (W)\n", ramp(0.2).partition("\n")[2], r"\d\.\d{3},(\d\.\d{3})", 1),
    "clock": (
        "Time;U (V);I (mA);Annotation\n",
        "".join(f"31.03.2025 14:05:0{n};5,0;1{n},5;\n" for n in range(9)),
        r"31\.03\.2025 14:05:\d\d;(\d,\d);(\d\d,\d);",
        1e-3,
    ),
    "ptdaemon": (
        "",
        "".join(f"Time,03-03-2023 07:43:1{n}.437,Watts,5.{n},Mark,a\n" for n in range(9)),
        r"Time,03-03-2023 07:43:\d\d\.\d{3},Watts,(\d\.\d),Mark,a",
        1,
    ),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_text_table_gives_the_figures_of_its_rows(imported, kind):
    header, rows, pattern, scale = TABLES[kind]
    content, compared = (header + rows).encode(), 0
    for copy, run in [(content, imported(content)), *accepted(imported, content)]:
        text = copy.decode("latin-1")
        found = [re.fullmatch(pattern, line) for line in text.removeprefix(header).splitlines()]
        cells = [[float(it.replace(",", ".")) for it in row.groups()] for row in found if row]
        if all(found) and not run.findings:
            assert run.samples == len(cells)
        if text.startswith(header) and run.samples == len(cells):
            watts, power = np.prod(cells, axis=1) * scale, run.segments[0].power
            assert [power.mean_w, power.peak_w["sample"]] == pytest.approx(
                [watts.mean(), watts.max()]
            )
            compared += 1
    assert compared > 1


@pytest.mark.parametrize("kind", ["csv", "json", "parquet", "xlsx", "sr", "archive"])
def test_an_export_gives_its_samples_back(imported, tmp_path, kind):
    run = stored(source := Store(tmp_path / "source"), INDICES[:1100], SAMPLES[:1100])
    asked = {} if kind == "archive" else {"raw": True, "end_s": "80us"}
    content = export(source, run, format=kind, **asked)[1]
    watts = WATTS[1000:1100] if kind == "archive" else WATTS[:20]
    results = [imported(content)]
    copies = accepted(imported, content)
    if kind not in ("csv", "json"):  # the others have checksums, so no damage may show
        results += [run for _, run in copies]
    for power in (run.segments[0].power for run in results):
        assert (power.samples, power.mean_w) == (len(watts), pytest.approx(watts.mean()))


def test_a_fio_result_gives_the_speed_that_is_in_it(upload):
    def read(content):
        return read_fio_result(upload(content)).figures

    content = fio_result().encode()
    for copy, (io,) in [(content, read(content)), *accepted(read, content)]:
        assert is_finite(io)
        assert io.iops == pytest.approx(float(re.search(rb'"iops": ([^,]+)', copy)[1]))


def test_an_entered_figure_is_the_one_in_its_cell(store, upload):
    read = storing(store, lambda it: enter_figures(store, upload(it)))
    content = b"drive,test,value,unit\nA,4k read,1.5,W\n"
    for copy, run in [(content, read(content)), *accepted(read, content)]:
        rows = [line.split(b",") for line in copy.splitlines() if line.endswith(b",W")]
        assert [it.value for it in run.entered] == [float(row[2]) for row in rows]


def test_a_replay_has_the_reads_and_writes_of_its_log(upload):
    def read(content):
        return read_replay(upload(content).path, "file")

    content = b"fio version 3 iolog\n1 a add\n2 a open\n3 a read 0 4096\n9 a write 4096 512\n"
    for copy, ios in [(content, read(content)), *accepted(read, content)]:
        # A file's name may have spaces in it.
        logged = re.findall(rb"(?m)^\d+ +.+ +(?:read|write) +(\d+) +(\d+) *$", copy)
        assert sorted(io[2:] for io in ios.tolist()) == sorted((int(a), int(b)) for a, b in logged)
        assert ios["time_ns"].tolist() == sorted([0, *ios["time_ns"][1:]])


@pytest.mark.parametrize(
    ("name", "parameters", "steps"), [("limits.yaml", {}, 4), ("jobs.fio", {"SECONDS": "2"}, 2)]
)
def test_a_sequence_that_is_accepted_can_be_stored_and_read_again(upload, name, parameters, steps):
    def read(content):
        return LIBRARY.load(str(upload(content, name).path), parameters, own_paths=None)

    content = (EXAMPLES / name).read_bytes()
    assert len(read(content).steps) == steps
    for _, sequence in accepted(read, content):
        assert sequence.steps
        assert is_finite(sequence)
        assert KINDS.stored(sequence.model_dump(mode="json")) == sequence

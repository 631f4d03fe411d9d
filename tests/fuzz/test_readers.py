"""Sound input with seeded damage: each reader gives a result or one of our own errors."""

import contextlib
import os
import random
from collections import Counter
from pathlib import Path

import pytest

from drivers.meters.quarch.decoder import StreamDecoder
from drivers.meters.quarch.frames import FrameSplitter, ProtocolError
from drivers.meters.quarch.qis_rows import RowDecoder
from rig.errors import RigError, StorageError
from rig.importers.entered import enter_figures
from rig.importers.fio_result import read_fio_result
from rig.importers.options import ImportOptions
from rig.importers.run import import_files
from rig.kinds.importer import Importer
from rig.plugins import Kinds
from rig.replays.formats import read_replay
from rig.storage.store import Store
from rig.text import Upload
from sequences.library import LIBRARY
from tests.drivers.test_qis import recorded
from tests.support.past_runs import fio_result, ramp
from tests.support.replay import framed
from tests.support.stored import INDICES, SAMPLES, export, stored
from tests.support.vectors import VECTORS, frames_of

ROUNDS = int(os.environ.get("RIG_FUZZ_ROUNDS", "20"))
EXAMPLES = Path(__file__).parents[2] / "examples"
WORDS = b'nan|-1|1e999|1e308|0|\xff|\0|"|,|;|\n|[|{|:|99999999999999999999|.|null|${x}|*a|-'.split(
    b"|"
)


def damaged(content, seed):
    chance, content = random.Random(seed), bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 5])):
        at, size = chance.randrange(len(content) + 1), chance.choice([0, 1, 1, 4, 30])
        elsewhere = chance.randrange(len(content) + 1)
        content[at : at + size] = chance.choice(
            [chance.randbytes(size), chance.choice(WORDS), content[elsewhere : elsewhere + 20], b""]
        )
    return bytes(content)


def survives(read, content, rounds=ROUNDS):
    read(content)
    outcomes = Counter()
    for seed in range(rounds):
        try:
            read(damaged(content, seed))
            outcomes["read"] += 1
        except (RigError, ProtocolError) as error:
            assert not isinstance(error, StorageError), f"seed {seed}"
            outcomes["refused"] += 1
    return outcomes.total() == rounds


@pytest.fixture
def upload(tmp_path):
    def upload(content, name="file"):
        (tmp_path / name).write_bytes(content)
        return Upload(tmp_path / name, name)

    return upload


@pytest.mark.parametrize(
    "name", ["hd-basic", "hd-plus-blocks", "hd-plus-delta-widths", "hd-plus-repeat"]
)
def test_quarch_streams(name):
    def decode(stream):
        decoder = StreamDecoder("3V3")
        for payload in FrameSplitter().feed(stream):
            decoder.feed(payload)
        decoder.note_arrival(1)
        return decoder.take()

    assert survives(decode, b"".join(map(framed, frames_of(VECTORS[name]))), ROUNDS * 10)


@pytest.mark.parametrize("family", ["hd", "xlc"])
def test_qis_replies(family):
    header, rows = recorded(family)
    assert survives(RowDecoder(header, "3V3").decode, rows, ROUNDS * 5)
    assert survives(
        lambda it: RowDecoder(it.decode(errors="replace"), "3V3").decode(rows),
        header.encode(),
        ROUNDS * 5,
    )


TABLES = {
    "plain": ramp(0.2),
    "clock": "Time;U (V);I (mA);Annotation\n"
    + "".join(f"31.03.2025 14:05:0{n};5,0;1{n},5;\n" for n in range(9)),
    "ptdaemon": "".join(f"Time,03-03-2023 07:43:1{n}.437,Watts,5.9,Mark,a\n" for n in range(9)),
}


@pytest.mark.parametrize("kind", [*TABLES, "csv", "json", "parquet", "xlsx", "sr", "archive"])
def test_imports(upload, tmp_path, kind):
    store = Store(tmp_path / "data")
    if kind not in TABLES:
        run = stored(source := Store(tmp_path / "source"), INDICES[:1100], SAMPLES[:1100])
        asked = {} if kind == "archive" else {"raw": True, "end_s": "80us"}
    content = (
        TABLES[kind].encode() if kind in TABLES else export(source, run, format=kind, **asked)[1]
    )

    def read(content):
        imported = import_files(
            store, Kinds("importers", Importer), [upload(content)], ImportOptions()
        )
        assert store.catalog.get(imported.id) == imported
        store.delete(imported.id)

    assert survives(read, content)
    assert not list(store.folder.glob("*/*"))


def test_the_other_readers(upload, tmp_path):
    store, iolog = (
        Store(tmp_path / "data"),
        b"fio version 3 iolog\n1 a add\n2 a open\n3 a read 0 4096\n9 a write 4096 512\n",
    )
    readers = [
        (lambda it: read_fio_result(upload(it)), fio_result().encode()),
        (lambda it: enter_figures(store, upload(it)), b"drive,test,value,unit\nA,4k read,1.5,W\n"),
        (lambda it: read_replay(*vars(upload(it)).values()), iolog),
        (
            lambda it: LIBRARY.load(str(upload(it, "a.yaml").path), {}),
            (EXAMPLES / "limits.yaml").read_bytes(),
        ),
        (
            lambda it: LIBRARY.load(
                str(upload(it, "a.fio").path), {"SECONDS": "2"}, own_paths=None
            ),
            (EXAMPLES / "jobs.fio").read_bytes(),
        ),
    ]
    with contextlib.closing(store.catalog):
        assert all(survives(read, content) for read, content in readers)

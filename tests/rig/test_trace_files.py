"""What is on disk: open to other tools, safe against crashes, and never silently wrong."""

import json
import shutil

import duckdb
import numpy as np
import pytest

from rig.analysis.power import power_figures
from rig.errors import StorageError
from rig.storage.trace.manifest import Manifest, Tables
from rig.storage.trace.reader import Trace
from rig.storage.trace.recovery import seal_abandoned
from rig.storage.trace.summary import summarise
from tests.support.traces import (
    CHANNELS,
    random_samples,
    tiny_manifest,
    true_watts,
    write_trace,
)


@pytest.fixture
def stored(tmp_path):
    random = np.random.default_rng(0)
    samples = random_samples(random, 2000)
    indices = np.arange(2000) + 2**33 * (np.arange(2000) >= 700)
    write_trace(tmp_path / "capture", tiny_manifest(), indices, samples, random)
    return tmp_path / "capture", indices, samples


def test_duckdb_reads_every_sample_without_us(stored):
    folder, indices, samples = stored
    table = duckdb.sql(f"FROM '{folder}/samples/*.parquet' ORDER BY index").fetchnumpy()
    assert (table["index"] == indices).all()
    for column in samples.dtype.names:
        assert (table[column] == samples[column]).all()
    query = f"SELECT sum(watts_sum) / sum(samples_sum) FROM '{folder}/bins0/*.parquet'"
    assert duckdb.sql(query).fetchall()[0][0] == pytest.approx(true_watts(samples).mean())


def test_a_journal_cut_inside_a_record_is_readable_and_can_be_sealed(tmp_path):
    random = np.random.default_rng(1)
    samples = random_samples(random, 405)
    writer = write_trace(tmp_path / "live", tiny_manifest(), np.arange(405), samples, random, False)
    folder = shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    writer.close()
    (journal,) = (folder / "samples").iterdir()
    journal.write_bytes(journal.read_bytes()[:-5])
    before = power_figures(Trace(folder), 0, 404)
    seal_abandoned(folder, wait_s=0)
    assert not list(folder.rglob("*.journal"))
    assert Trace(folder).rows == 404
    assert power_figures(Trace(folder), 0, 404) == before
    assert before.mean_w == pytest.approx(true_watts(samples[:404]).mean())


def test_a_live_writer_is_not_sealed_under(tmp_path):
    random = np.random.default_rng(1)
    samples = random_samples(random, 50)
    writer = write_trace(tmp_path / "live", tiny_manifest(), np.arange(50), samples, random, False)
    with pytest.raises(StorageError, match="still being written"):
        seal_abandoned(tmp_path / "live", wait_s=0)
    writer.close()


@pytest.mark.parametrize("damage", ["flip", "cut", "delete"])
def test_a_damaged_file_gives_an_error_and_no_figure(stored, damage):
    folder, *_ = stored
    path = folder / "samples" / f"{0:016d}.parquet"
    content = bytearray(path.read_bytes())
    content[400] ^= 0x10
    path.write_bytes(content if damage == "flip" else content[:1000])
    if damage == "delete":
        path.unlink()
    with pytest.raises(StorageError, match=path.name):
        power_figures(Trace(folder), 3, 100)


def test_a_newer_format_is_refused(stored):
    path = stored[0] / "capture.json"
    content = json.loads(path.read_text())
    assert content["format_version"] == 1
    path.write_text(json.dumps(content | {"format_version": 3}))
    with pytest.raises(StorageError, match="newer powerrig"):
        Trace(stored[0])


def test_more_than_2_to_the_32_stored_samples(tmp_path):
    """Five hours of a thinned capture, laid down by hand: its bins, and its last samples."""
    manifest = Manifest.plan(
        4e-6, "125ms", channels=CHANNELS, used_rails=["3V3", "12V"], levels=1, chunk_bins=2**18
    )
    manifest.save(tmp_path)
    tables = Tables(tmp_path, manifest)
    size = manifest.bin_samples
    one_bin = random_samples(np.random.default_rng(2), size)
    watts = true_watts(one_bin)
    columns = {name: one_bin[name] for name in one_bin.dtype.names}
    bins = np.repeat(summarise(manifest, columns, 1, manifest.bin_dtype)[0], 144_000)
    bins["peak_sample_max"] = watts.max()
    bins["peak_sample_row"] = np.arange(len(bins)) * size + watts.argmax()
    rows = len(bins) * size
    last_chunk = rows - rows % manifest.chunk_samples
    tail = one_bin[np.arange(last_chunk, rows) % size]
    for table, first_row, records in (
        (tables.levels[0], 0, bins),
        (tables.samples, last_chunk, tail),
    ):
        table.folder.mkdir()
        records.tofile(table.journal(first_row))

    trace = Trace(tmp_path)
    assert trace.rows == rows > last_chunk > 2**32
    everything = power_figures(trace, 0, rows)
    assert everything.energy_j == pytest.approx(watts.mean() * 5 * 3600)
    late = power_figures(trace, rows - 20, rows - 3)
    assert late.mean_w == pytest.approx(watts[-20:-3].mean())
    assert round(late.peaks["sample"].start_s / 4e-6) == rows - 20 + watts[-20:-3].argmax()


@pytest.mark.parametrize("harm", ["none", "zeros", "short"])
def test_pages_that_a_power_cut_left_unwritten_never_become_samples(tmp_path, harm):
    random = np.random.default_rng(3)
    samples, folder = random_samples(random, 20_500), tmp_path / "copy"
    samples[2000:5000] = 0  # the outputs were off
    manifest = Manifest.plan(4e-6, channels=CHANNELS, used_rails=["3V3", "12V"])
    writer = write_trace(tmp_path / "a", manifest, np.arange(20_500), samples, random, close=False)
    shutil.copytree(tmp_path / "a", folder)
    writer.close()
    (journal,), at = folder.glob("samples/*"), 4096 * 30
    rest = {"zeros": bytes(8192) + journal.read_bytes()[at + 8192 :], "short": b""}
    journal.write_bytes(journal.read_bytes()[:at] + rest.get(harm, journal.read_bytes()[at:]))
    seal_abandoned(folder, wait_s=0)
    trace, kept = Trace(folder), samples if harm == "none" else samples[: at // 12]
    trace.check_whole(len(kept))
    assert power_figures(trace, 0, trace.rows).mean_w == pytest.approx(true_watts(kept).mean())

"""Damage to stored data, pruning, and backups."""

import shutil
import sqlite3

import numpy as np
import pyarrow.parquet as pq
import pytest

from benchmarks.store import stored_run
from rig.errors import BadInput, StorageError
from rig.exports.export import export_run
from rig.models.exports import ExportRequest
from rig.storage.store import Store
from rig.storage.upkeep.backup import back_up
from rig.storage.upkeep.prune import prune
from rig.storage.upkeep.verify import verify
from rig.storage.windows import window_figures, window_view
from tests.support.stored import export, stored
from tests.support.traces import random_samples, true_watts

INDICES = np.r_[0:30_000, 41_000:60_500]
SAMPLES = random_samples(np.random.default_rng(8), len(INDICES))
WATTS = true_watts(SAMPLES)


def checked(store, repair=True):
    return verify(store, [], repair, lambda _: None)


def figures(store, run):
    power = window_figures(store, store.catalog.get(run.id), 0.001, 0.2)
    return power.mean_w, power.peak_w["sample"], power.peak_w["1ms"], power.coverage


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 7] ^= 1
    path.write_bytes(content)


def rewrite(path):
    """As a script that means well might."""
    if path.suffix != ".parquet":
        return path.write_text(path.read_text().replace("0.001", "0.002").replace("a", "b", 1))
    table = pq.read_table(path)
    doubled = (np.asarray(column) * 2 for column in table.columns)
    return pq.write_table(table.from_arrays(list(doubled), table.column_names), path)


HARMS = {
    "missing": lambda path: path.unlink(),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-20]),
    "flipped": flip,
    "rewritten": rewrite,
}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize(
    "name", ["samples", "bins0", "bins1", "gaps", "capture.json", "checksums.txt"]
)
def test_damage_is_found_mended_if_it_can_be_and_never_gives_a_wrong_figure(store, name, harm):
    run, other = stored(store, INDICES, SAMPLES), stored(store)
    inside = WATTS[(INDICES >= 250) & (INDICES < 50_000)]
    true = figures(store, run)
    assert true[:2] == pytest.approx((inside.mean(), inside.max()))
    path = store.run_folder(run.id) / "meter-0" / name
    HARMS[harm](next(path.iterdir()) if path.is_dir() else path)
    try:
        assert figures(store, run) == true
    except StorageError as error:
        assert "backup" in str(error)
    if name != "checksums.txt":  # which this process has read already
        with pytest.raises(StorageError):
            export_run(store, run, ExportRequest(format="archive"))
    assert export(store, other)

    before = checked(store, repair=False)
    assert (before.ok, before.runs, {it.run_id for it in before.damage}) == (False, 2, {run.id})
    assert name in before.damage[0].detail
    is_derived = name.startswith(("bins", "checksums"))
    assert checked(store).ok == is_derived
    if is_derived:
        assert figures(store, run) == pytest.approx(true, rel=1e-12)
        assert checked(store).damage == []


@pytest.mark.parametrize("loses_list", [False, True])
def test_another_runs_sound_file_never_passes_for_its_own(store, load, loses_list):
    one, five = (
        load("Time (ms),P (W)\n" + "".join(f"{n},{w}\n" for n in range(40_000))) for w in (1, 5)
    )
    folder, other = (store.run_folder(it.id) / "file-0" for it in (one, five))
    shutil.copytree(other / "bins1", folder / "bins1", dirs_exist_ok=True)
    if loses_list:
        (folder / "checksums.txt").unlink()
    with pytest.raises(StorageError):
        window_figures(store, one, None, None)
    assert checked(store).ok != loses_list


def test_a_lost_catalog_or_row_is_not_taken_for_an_empty_one(store):
    run = stored(store)
    with sqlite3.connect(store.folder / "catalog.sqlite") as database:
        database.execute("DELETE FROM segments")
    assert [it.run_id for it in checked(store).damage] == [run.id]
    (store.folder / "catalog.sqlite").unlink()
    for use in (lambda: stored(store), lambda: Store(store.folder)):
        with pytest.raises(StorageError, match="Restore it"):
            use()


@pytest.mark.parametrize(("table", "is_mended"), [("bins1", True), ("bins0", False)])
def test_a_thinned_run_is_mended_from_its_lowest_bins(store, table, is_mended):
    run = stored(store, INDICES, SAMPLES, keep="1ms")
    assert checked(store).damage == []
    next(store.run_folder(run.id).glob(f"*/{table}/*")).unlink()
    assert checked(store).ok == is_mended


def test_a_changed_figure_in_the_catalog_is_not_served(store):
    run, other = stored(store), stored(store)
    with sqlite3.connect(store.folder / "catalog.sqlite") as database:
        change = "json_set(document, '$.power.mean_w', 1)"
        database.execute(f"UPDATE segments SET document = {change} WHERE run_id = ?", [run.id])
    with pytest.raises(StorageError, match="was changed"):
        store.catalog.get(run.id)
    assert [it.run_id for it in checked(store).damage] == [run.id]
    store.delete(run.id)
    assert (checked(store).ok, store.catalog.get(other.id)) == (True, other)


def test_pruning_keeps_figures_and_every_spike(store, load):
    run = stored(store, INDICES, SAMPLES)
    size_bytes = sum(it.stat().st_size for it in store.run_folder(run.id).glob("*/samples/*"))
    asked, done = (prune(store, run.id, asking).freed_bytes for asking in (True, False))
    kept_bytes = sum(it.stat().st_size for it in store.run_folder(run.id).glob("*/excerpts/*"))
    assert (asked, done) == (size_bytes, size_bytes - kept_bytes)
    pruned = store.catalog.get(run.id)
    assert (pruned.segments, checked(store).damage) == (run.segments, [])
    assert max(filter(None, window_view(store, pruned, None, None, 500).max_w)) == pytest.approx(
        WATTS.max()
    )
    assert "Only 1 ms bins were kept" in window_figures(store, pruned, 0.0015, 0.1).warnings[0]
    assert (
        load(export(store, pruned, format="archive")[1], into=Store(store.folder / "b")) == pruned
    )
    assert "Pruning" in store.audit.latest(1)[0].text


@pytest.mark.parametrize("was_pruned", [False, True])
def test_pruning_to_longer_bins_keeps_the_true_peaks(store, load, was_pruned):
    run = stored_run(store, "full", 3)
    before, folder = window_figures(store, run, None, None), store.run_folder(run.id)
    if was_pruned:
        prune(store, run.id, False)
    assert prune(store, run.id, True, "125ms").freed_bytes > 0
    assert prune(store, run.id, False, "125ms").freed_bytes > 0
    pruned = store.catalog.get(run.id)
    after = window_figures(store, pruned, None, None)
    assert (after.peaks, after.min_w) == (before.peaks, before.min_w)
    assert after.energy_j == pytest.approx(before.energy_j)
    assert pq.read_table(folder / "meter-0/bins0")["index"].to_pylist() == [
        *range(0, 750_000, 31_250)
    ]
    assert "Only 125 ms bins" in window_figures(store, pruned, 0.2, 1.1).warnings[0]
    assert (checked(store).damage, prune(store, run.id, False, "125ms").skipped) == (
        [],
        "it has no samples, and no bins under 125ms",
    )
    archive = export(store, pruned, format="archive")[1]
    assert load(archive, into=Store(store.folder / "b")).captures == pruned.captures


def test_samples_that_are_still_needed_are_not_pruned(store, load):
    damaged, slow = stored(store, INDICES, SAMPLES), load("Time (s),Power (W)\n0,1\n1,2\n")
    flip(next(store.run_folder(damaged.id).glob("*/bins1/*")))
    assert "verify" in prune(store, damaged.id, False).skipped
    assert "over 1 s" in prune(store, slow.id, False).skipped
    assert checked(store).ok


def test_a_backup_shares_unchanged_files_and_overwrites_nothing(store, tmp_path):
    first = stored(store)
    back_up(store, tmp_path / "monday", None, lambda _: None)
    second = stored(store)
    assert back_up(store, tmp_path / "tuesday", tmp_path / "monday", lambda _: None) == 2
    copy = Store(tmp_path / "tuesday")
    assert (checked(copy).damage, copy.catalog.get(second.id)) == ([], second)
    links = [
        next(copy.run_folder(it.id).glob("*/samples/*")).stat().st_nlink for it in (first, second)
    ]
    assert links == [2, 1]
    with pytest.raises(BadInput, match="not empty"):
        back_up(store, tmp_path / "monday", None, lambda _: None)


def test_a_torn_audit_entry_is_listed_with_what_is_left_of_it(store):
    store.audit.add("Switching on.")
    store.audit.add("Erasing the drive.")
    whole = store.audit.path.read_bytes()
    store.audit.path.write_bytes(whole[: whole.index(b" the drive")] + b"\xff\x1b[2J")
    store.audit.add("Switching off.")
    first, torn, last = store.audit.latest(9)
    assert (first.text, last.text) == ("Switching on.", "Switching off.")
    assert (torn.who, torn.at) == ("unknown", first.at)
    assert torn.text.startswith("A damaged entry")
    assert "Erasing" in torn.text
    assert torn.text.isprintable()
    assert store.audit.latest(2) == [torn, last]

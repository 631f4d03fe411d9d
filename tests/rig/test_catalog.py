import shutil
import sqlite3

import pytest

from rig.errors import NotFound, Refused, StorageError
from rig.models.drive import DriveIdentity
from rig.models.labels import DriveChange, RunFilter
from rig.models.run import Mark, Run
from rig.storage.catalog.catalog import Catalog
from rig.storage.catalog.drives import Drives
from rig.storage.catalog.schema import MIGRATIONS, migrate
from tests.support.figures import segment


def test_a_run_comes_back_whole_and_text_stays_text(tmp_path):
    name = "'); DROP TABLE runs; -- µ"
    run = Run(name=name, kind="recording", marks=[Mark(name=name, time_s=1, uncertainty_s=0)])
    Catalog(tmp_path / "c").save(run)
    assert Catalog(tmp_path / "c").get(run.id) == run


def test_runs_are_listed_newest_first_and_found_by_the_start_of_an_id(tmp_path):
    catalog = Catalog(tmp_path / "c")
    runs = [Run(id=id_, name=id_, kind="import") for id_ in ("ab1", "ab2", "c")]
    for run in [*runs, runs[0]]:
        catalog.save(run)
    assert [run.id for run in catalog.newest(2, 1)] == ["ab2", "ab1"]
    assert catalog.get("c").name == "c"
    for unclear in ("ab", "%", "", "zz"):
        with pytest.raises(NotFound):
            catalog.get(unclear)


def test_a_newer_catalog_is_refused_untouched(tmp_path):
    database = sqlite3.connect(tmp_path / "c")
    database.execute("PRAGMA user_version = 99")
    database.close()
    before = (tmp_path / "c").read_bytes()
    with pytest.raises(StorageError, match="newer powerrig"):
        Catalog(tmp_path / "c")
    assert (tmp_path / "c").read_bytes() == before


def test_a_migration_applies_whole_or_not_at_all(tmp_path):
    folder = shutil.copytree(MIGRATIONS, tmp_path / "migrations")
    database = sqlite3.connect(tmp_path / "c", isolation_level=None)
    migrate(database, "c", folder)
    (version,) = database.execute("PRAGMA user_version").fetchone()
    script = folder / "999_next.sql"
    script.write_text("ALTER TABLE runs ADD note TEXT;\nnonsense;\n")
    with pytest.raises(sqlite3.Error):
        migrate(database, "c", folder)
    assert database.execute("PRAGMA user_version").fetchone() == (version,)
    script.write_text("ALTER TABLE runs ADD note TEXT;\n")
    migrate(database, "c", folder)
    assert database.execute("PRAGMA user_version").fetchone() == (version + 1,)
    assert database.execute("SELECT note FROM runs").fetchall() == []


def test_a_catalog_of_the_first_version_opens_whole(tmp_path):
    drive = DriveIdentity(kind="nvme", model="A", serial="1", capacity_bytes=1)
    run = Run(name="old", kind="sequence", drive=drive, segments=[segment()])
    Catalog(tmp_path / "new").save(run)
    database = sqlite3.connect(tmp_path / "old")
    database.executescript(min(MIGRATIONS.glob("*.sql")).read_text())
    database.execute("ATTACH ? AS new", [str(tmp_path / "new")])
    for table in ("runs", "segments"):
        names = ", ".join(row[1] for row in database.execute(f"PRAGMA main.table_info({table})"))
        database.execute(f"INSERT INTO main.{table} SELECT {names} FROM new.{table}")
    database.executescript("PRAGMA user_version = 1")
    database.close()
    catalog = Catalog(tmp_path / "old")
    assert catalog.get(run.id) == run
    assert [(it.name, it.runs) for it in Drives(catalog).all()] == [("A", [run.id])]


@pytest.mark.parametrize(
    ("search", "zone", "expected"),
    [
        ("überprüfung", None, ["Überprüfung.csv"]),
        ("U\u0308BER", None, ["Überprüfung.csv"]),
        ("A1", None, ["Acme A1"]),
        ("00a1", None, ["Überprüfung.csv"]),
        ("2026-03-02", "Asia/Tokyo", ["Acme A1"]),
        ("2026-03-02", "UTC", []),
        ("oldie", None, ["sheet"]),
        ("100%", None, []),
    ],
)
def test_a_search_finds_what_the_list_shows(tmp_path, search, zone, expected):
    catalog, late = Catalog(tmp_path / "c"), "2026-03-01T23:00:00Z"
    figure = {"drive": "Oldie", "test": "t", "value": 1, "unit": "W", "date": "2024"}
    catalog.save(Run(id="00a1ff", name="Überprüfung.csv", kind="import"))
    catalog.save(Run(id="11", name="Acme A1", kind="import", created_at=late))
    catalog.save(Run(id="22", name="sheet", kind="entered", entered=[figure]))
    assert [it.name for it in catalog.newest(9, 0, RunFilter(search, zone=zone))] == expected


def test_a_name_is_free_unless_a_drive_with_runs_has_it(tmp_path):
    catalog = Catalog(tmp_path / "c")
    drives, runs = Drives(catalog), [Run(name=it, kind="import") for it in ("a.csv", "b.csv")]
    for run in runs:
        catalog.save(run)
    assert (drives.of_run(runs[0]).name, drives.all()) == ("a.csv", [])
    drives.change(None, DriveChange(name="a.csv", add_runs=[runs[0].id]))
    with pytest.raises(Refused, match="Another drive"):
        drives.change(runs[1].id, DriveChange(name="a.csv"))
    catalog.delete(runs[0].id)
    assert drives.change(runs[1].id, DriveChange(name="a.csv")).runs == [runs[1].id]

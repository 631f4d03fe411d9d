"""Saving and finding runs."""

import contextlib
import json
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from rig.errors import NotFound, StorageError
from rig.models.labels import ANY_RUN, RunChange, RunFilter
from rig.models.run import ZERO_TEST, Mark, Run, RunSummary
from rig.storage.catalog.schema import migrate
from rig.storage.catalog.search import search_test

_SUMMARY_COLUMNS = ", ".join([*RunSummary.model_fields, *RunSummary.model_computed_fields])
_JSON_COLUMNS = {
    "progress", "warnings", "unsupported", "log", "marks", "sources", "drive", "bench", "sequence",
    "software", "system", "harmless", "results", "checks", "steps_done", "drive_fault",
    "entered", "tags", "findings", "meta", "gate",
}  # fmt: skip
_LABELS = "name", "tags", "meta"  # anybody may change these while the run's owner saves the rest
_CHECKED_COLUMNS = "results", "checks", "entered", "sources"  # stored checksums cover just these
_RUN_HAS = "EXISTS (SELECT 1 FROM json_each(meta) WHERE key = ? AND value = ?)"
_SEGMENT_HAS = """EXISTS (
    SELECT 1 FROM segments, json_each(document, '$.meta') AS pair
    WHERE run_id = runs.id AND pair.key = ? AND pair.value = ?
)"""


class Catalog:
    def __init__(self, path: Path, make_room: Callable[[], None] = lambda: None) -> None:
        """`make_room` is called before whatever must be written even on a full disk."""
        self._path, self._make_room = path, make_room
        make_room()
        self._lock = threading.Lock()
        self._file_id: int | None = None
        with self._guarded():
            self._database = sqlite3.connect(
                path, timeout=30, isolation_level=None, check_same_thread=False
            )
            self._database.row_factory = sqlite3.Row
            migrate(self._database, str(path))
            # Busy only when another process is making the same switch.
            with contextlib.suppress(sqlite3.OperationalError):
                self._database.execute("PRAGMA journal_mode = WAL")
            self._database.execute("PRAGMA foreign_keys = ON")
        self._file_id = _file_id(path)

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def save(self, run: Run, superseded: Iterable[str] = ()) -> None:
        """Saves the run and its new segments atomically. Stored figures are never changed."""
        row = {
            column: json.dumps(value) if column in _JSON_COLUMNS and value is not None else value
            for column, value in run.model_dump(mode="json", exclude={"segments"}).items()
        }
        row["segment_count"] = len(run.segments)
        row["checksum"] = _crc(*(row[column] for column in _CHECKED_COLUMNS))
        values = ", ".join(f":{column}" for column in row)
        updates = ", ".join(
            f"{column} = :{column}" for column in row if column not in ("id", *_LABELS)
        )
        with self.transaction(durable=True) as database:
            database.execute(
                f"INSERT INTO runs ({', '.join(row)}) VALUES ({values}) "
                f"ON CONFLICT (id) DO UPDATE SET {updates}",
                row,
            )
            count = "SELECT count(*) FROM segments WHERE run_id = ?"
            stored = database.execute(count, [run.id]).fetchone()[0]
            insert = "INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?)"
            for position, segment in enumerate(run.segments[stored:], stored):
                document = segment.model_dump_json(exclude={"figures"})
                keys = run.id, position, segment.id, segment.name, segment.test_key
                database.execute(insert, [*keys, document, _crc(document)])
            select = "SELECT * FROM segments WHERE id = ?"
            for segment_id in superseded:
                found = database.execute(select, [segment_id]).fetchone()
                document = json.dumps(self._segment(found) | {"superseded": True})
                database.execute(
                    "UPDATE segments SET document = ?, checksum = ? WHERE id = ?",
                    [document, _crc(document), segment_id],
                )

    def relabel(self, run_id: str, change: RunChange) -> None:
        with self.transaction(durable=True) as database:
            select = f"SELECT {', '.join(_LABELS)} FROM runs WHERE id = ?"
            for row in map(_decoded, database.execute(select, [run_id]).fetchall()):
                tags, meta = change.changed_tags(row["tags"]), change.changed_meta(row["meta"])
                database.execute(
                    "UPDATE runs SET name = ?, tags = ?, meta = ? WHERE id = ?",
                    [change.name or row["name"], json.dumps(tags), json.dumps(meta), run_id],
                )

    def append_mark(self, run_id: str, mark: Mark) -> None:
        """It is far quicker than saving a run that has many."""
        with self.transaction(durable=True) as database:
            database.execute(
                "UPDATE runs SET marks = json_insert(marks, '$[#]', json(?)) WHERE id = ?",
                [mark.model_dump_json(), run_id],
            )

    def save_progress(self, run: Run) -> None:
        progress = run.progress.model_dump_json() if run.progress else None
        with self.transaction(durable=False) as database:
            database.execute(
                "UPDATE runs SET progress = ?, samples = ? WHERE id = ?",
                [progress, run.samples, run.id],
            )

    def summary(self, run_id: str) -> RunSummary:
        """Finds a run by its whole id, or by a start that only one id has."""
        select = f"SELECT {_SUMMARY_COLUMNS} FROM runs WHERE id >= ? AND id < ? LIMIT 2"
        rows = self.query(select, run_id, f"{run_id}~")
        if len(rows) != 1 or not run_id:
            problem = "More than one run's id starts with" if rows else "No run has the id"
            raise NotFound(f"{problem} {run_id!r}.", "run_id", "list_runs")
        return RunSummary.model_validate(_decoded(rows[0]))

    def get(self, run_id: str, first_segment: int | None = 0) -> Run:
        """`first_segment=None` leaves the segments out."""
        run_id = self.summary(run_id).id
        # The run is read first: once it shows as ended, all its segments are there.
        if not (found := self.query("SELECT * FROM runs WHERE id = ?", run_id)):
            raise NotFound(f"Run {run_id} has just been deleted.", "run_id")
        (row,) = found
        self._check(run_id, row["checksum"], *(row[column] for column in _CHECKED_COLUMNS))
        select = "SELECT * FROM segments WHERE run_id = ? AND position >= ? ORDER BY position"
        rows = self.query(select, run_id, first_segment)
        if first_segment == 0 and len(rows) < (row["segment_count"] or 0):
            raise self._damaged(run_id)
        try:
            return Run.model_validate(_decoded(row) | {"segments": list(map(self._segment, rows))})
        except ValueError:
            raise self._damaged(run_id) from None

    def revision(self, run_id: str) -> str:
        """Returns text that changes whenever the run's labels, outcome or segments do."""
        run_id = self.summary(run_id).id
        run = self.query("SELECT name, tags, meta, state, checksum FROM runs WHERE id = ?", run_id)
        segments = self.query(
            "SELECT count(*), sum(checksum) FROM segments WHERE run_id = ?", run_id
        )
        return f"{_crc(*(repr(tuple(row)) for row in run + segments)):08x}"

    def ids(self) -> list[str]:
        return [row[0] for row in self.query("SELECT id FROM runs ORDER BY number")]

    def counts_by_state(self) -> dict[str, int]:
        return dict(map(tuple, self.query("SELECT state, count(*) FROM runs GROUP BY state")))

    def request(self, key: str) -> tuple[str, str] | None:
        """Returns the digest of an earlier request with that key, and the run it started."""
        rows = self.query("SELECT digest, run_id FROM requests WHERE key = ?", key)
        return (rows[0][0], rows[0][1]) if rows else None

    def save_request(self, key: str, digest: str, run_id: str) -> None:
        with self.transaction(durable=True) as database:
            database.execute("INSERT INTO requests VALUES (?, ?, ?)", [key, digest, run_id])

    def integrity_problem(self) -> str | None:
        found = " ".join(self.query("PRAGMA integrity_check(1)")[0][0].split())
        return None if found == "ok" else found

    def copy_to(self, path: Path) -> list[str]:
        """Copies the catalog as it is at one moment. Returns the run ids in the copy."""
        with self._guarded(), contextlib.closing(sqlite3.connect(path)) as copy:
            self._database.backup(copy)
            return [row[0] for row in copy.execute("SELECT id FROM runs")]

    def delete(self, run_id: str) -> None:
        with self.transaction(durable=True) as database:
            database.execute("DELETE FROM runs WHERE id = ?", [run_id])

    def newest(
        self, limit: int, offset: int, wanted: RunFilter = ANY_RUN, meta_in_segments: bool = False
    ) -> list[RunSummary]:
        test, values, functions = search_test(wanted.search, wanted.zone)
        tests = [test]
        if wanted.resumable:
            tests.append("kind = 'sequence' AND state IN ('failed', 'cancelled', 'interrupted')")
        places = [_RUN_HAS, _SEGMENT_HAS] if meta_in_segments else [_RUN_HAS]
        for pair in wanted.meta.items():
            tests.append(f"({' OR '.join(places)})")
            values += pair * len(places)
        if wanted.firmware is not None:
            tests.append("json_extract(drive, '$.firmware') = ?")
            values.append(wanted.firmware)
        select = f"SELECT {_SUMMARY_COLUMNS} FROM runs WHERE {' AND '.join(tests)}"
        with self._guarded():
            for name, function in functions.items():
                self._database.create_function(name, 1, function)
            statement = f"{select} ORDER BY number DESC LIMIT ? OFFSET ?"
            rows = self._database.execute(statement, [*values, limit, offset]).fetchall()
        return [RunSummary.model_validate(_decoded(row)) for row in rows]

    def zeros(self, limit: int) -> list[Run]:
        """Lists finished zero measurements, newest first."""
        rows = self.query(
            "SELECT runs.id FROM segments JOIN runs ON runs.id = run_id WHERE test_key = ? "
            "AND state = 'finished' ORDER BY number DESC LIMIT ?",
            ZERO_TEST.key,
            limit,
        )
        return [self.get(row[0]) for row in rows]

    def unended_ids(self) -> list[str]:
        rows = self.query("SELECT id FROM runs WHERE state IN ('queued', 'running')")
        return [row[0] for row in rows]

    def _segment(self, row: sqlite3.Row) -> dict[str, Any]:
        self._check(row["run_id"], row["checksum"], row["document"])
        document: dict[str, Any] = json.loads(row["document"])
        return document

    def _check(self, run_id: str, checksum: int | None, *texts: str | None) -> None:
        if checksum is not None and checksum != _crc(*texts):
            raise self._damaged(run_id)

    def _damaged(self, run_id: str) -> StorageError:
        return StorageError(f"Run {run_id} was changed in {self._path}. Restore it from a backup.")

    def query(self, statement: str, *values: object) -> list[sqlite3.Row]:
        with self._guarded():
            return self._database.execute(statement, values).fetchall()

    @contextlib.contextmanager
    def transaction(self, durable: bool) -> Iterator[sqlite3.Connection]:
        if durable:
            self._make_room()
        with self._guarded(), self._database:
            self._database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._database.execute("BEGIN IMMEDIATE")
            yield self._database

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        if self._file_id and self._file_id != _file_id(self._path):
            raise StorageError(f"{self._path} was deleted or replaced. Restore it, and restart.")
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise StorageError(
                f"Cannot use {self._path}: {error}. Check its permissions and the free space or, "
                "if it is damaged, restore it from a backup."
            ) from None


def _file_id(path: Path) -> int | None:
    """The inode shows a deleted or replaced catalog, which SQLite would go on writing to."""
    return path.stat().st_ino if path.exists() else None


def _crc(*texts: str | None) -> int:
    return zlib.crc32("".join(filter(None, texts)).encode())


def _decoded(row: sqlite3.Row) -> dict[str, Any]:
    return {
        column: json.loads(value) if column in _JSON_COLUMNS and value else value
        for column, value in dict(row).items()
    }

"""Numbered migrations. `user_version` is the last one applied. A released one never changes."""

import sqlite3
from pathlib import Path

from rig.errors import StorageError

MIGRATIONS = Path(__file__).with_name("migrations")


def migrate(database: sqlite3.Connection, label: str, folder: Path = MIGRATIONS) -> None:
    scripts = sorted(folder.glob("[0-9]*.sql"))
    if _version(database) > len(scripts):
        raise StorageError(f"{label} was written by a newer powerrig. Upgrade to open it.")
    if _version(database) == len(scripts):
        return
    with database:
        database.execute("BEGIN IMMEDIATE")
        # Read again under the lock: another process may have got there first.
        for script in scripts[_version(database) :]:
            statement = ""
            for line in script.read_text(encoding="utf-8").splitlines(keepends=True):
                statement += line
                if sqlite3.complete_statement(statement):
                    database.execute(statement)
                    statement = ""
        database.execute(f"PRAGMA user_version = {len(scripts)}")


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])

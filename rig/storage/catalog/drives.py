"""Drives' labels, and which runs are whose. A run joins a drive by its model and serial number."""

import json
import sqlite3
from collections.abc import Iterable

from rig.errors import BadInput, NotFound, Refused
from rig.models.documents import nearest_hint
from rig.models.drive import DriveIdentity
from rig.models.labels import DriveChange, DriveLabel
from rig.models.run import Run
from rig.storage.catalog.catalog import Catalog
from rig.text import one_line

_SHORTEST_ID = 4


class Drives:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def all(self) -> list[DriveLabel]:
        with self._catalog.transaction(durable=False) as database:
            return _labels(database)

    def find(self, key: str) -> DriveLabel:
        """Finds a drive by its name, the start of its id, or one of its runs."""
        labels = self.all()
        found = [it for it in labels if it.name.casefold() == key.casefold()]
        found = found or [it for it in labels if len(key) >= _SHORTEST_ID and it.id.startswith(key)]
        if len(found) == 1:
            return found[0]
        if len(key) >= _SHORTEST_ID:
            try:
                return self.of_run(self._catalog.get(key, first_segment=None))
            except NotFound:
                pass
        hint = nearest_hint(key, [label.name for label in labels[:50]])
        raise NotFound(f"No drive or run goes by {key[:60]!r}. {hint}", "drive")

    def of_run(self, run: Run, like: DriveLabel | None = None) -> DriveLabel:
        """Returns the run's drive. A new drive is labelled `like`, or else from the run."""
        _check_one_drive(run)
        with self._catalog.transaction(durable=False) as database:
            joined = database.execute("SELECT 1 FROM drive_runs WHERE run_id = ?", [run.id])
            if not joined.fetchone():
                _assign_to_drive(database, run.id, run.name, run.drive, like)
            return next(label for label in _labels(database) if run.id in label.runs)

    def named(self, name: str) -> DriveLabel:
        """Returns the drive that has or had this name, and creates it if there is none."""
        with self._catalog.transaction(durable=False) as database:
            labels = _labels(database)
            known = {old.casefold(): it for it in labels for old in it.former_names}
            known |= {label.name.casefold(): label for label in labels}
            return known.get(name.casefold()) or _insert(database, DriveLabel(name=name), None)

    def change(self, drive_id: str | None, change: DriveChange) -> DriveLabel:
        """Changes a drive's label, or creates a drive if there is no id."""
        runs = [self._catalog.get(run_id, first_segment=None) for run_id in change.add_runs]
        for run in runs:
            _check_one_drive(run)
        with self._catalog.transaction(durable=True) as database:
            labels = _labels(database)
            if any(it.id != drive_id and _is_among(change.name, [it.name]) for it in labels):
                raise Refused(
                    f"Another drive is called {change.name!r}. Choose another name or, if they "
                    "are one drive, add this one's runs to it.",
                    "name",
                )
            if drive_id is None and not change.name:
                raise BadInput("name: a new drive needs one. Add it.", "name")
            label = next((it for it in labels if it.id == drive_id), None)
            label = label or _insert(database, DriveLabel(name=change.name or ""), None)
            if change.name and change.name != label.name:
                label.former_names, label.name = [*label.former_names, label.name], change.name
            for field in change.model_fields_set & {"capacity_bytes", "rated_power_w"}:
                setattr(label, field, getattr(change, field))
            label.tags = change.changed_tags(
                [] if "tags" in change.model_fields_set else label.tags
            )
            document = label.model_dump_json(exclude={"runs"})
            database.execute("UPDATE drives SET document = ? WHERE id = ?", [document, label.id])
            pairs = [(run.id, label.id) for run in runs]
            database.executemany("INSERT OR REPLACE INTO drive_runs VALUES (?, ?)", pairs)
            return next(it for it in _labels(database) if it.id == label.id)


def _check_one_drive(run: Run) -> None:
    if run.kind == "entered":
        raise BadInput(f"Run {run.id} holds entered figures, which name their own drives.", "drive")


def _is_among(name: str | None, names: Iterable[str]) -> bool:
    return name is not None and name.casefold() in map(str.casefold, names)


def _labels(database: sqlite3.Connection) -> list[DriveLabel]:
    """Runs are matched to drives here, so that saving a run has nothing to do with labels."""
    unmatched = database.execute(
        "SELECT id, name, drive FROM runs WHERE json_extract(drive, '$.serial') IS NOT NULL "
        "AND id NOT IN (SELECT run_id FROM drive_runs) ORDER BY number"
    )
    for run_id, name, drive in unmatched.fetchall():
        _assign_to_drive(database, run_id, name, DriveIdentity.model_validate_json(drive), None)
    documents = database.execute("SELECT id, document FROM drives")
    labels = {key: DriveLabel.model_validate_json(document) for key, document in documents}
    for drive_id, run_id in database.execute(
        "SELECT drive_id, id FROM drive_runs JOIN runs ON id = run_id ORDER BY created_at DESC"
    ):
        labels[drive_id].runs.append(run_id)
    return sorted(labels.values(), key=lambda label: label.name.casefold())


def _assign_to_drive(
    database: sqlite3.Connection,
    run_id: str,
    run_name: str,
    drive: DriveIdentity | None,
    like: DriveLabel | None,
) -> None:
    identity = json.dumps([drive.model, drive.serial]) if drive and drive.serial else None
    known = database.execute(
        "SELECT id FROM drives WHERE identity = ? OR id = ?", [identity, like and like.id]
    ).fetchone()
    known = known or (drive and _by_short_model(database, drive))
    label = like or DriveLabel(
        name=one_line((drive and drive.model) or run_name),
        capacity_bytes=drive.capacity_bytes or None if drive and drive.kind != "file" else None,
    )
    drive_id = known[0] if known else _insert(database, label, identity).id
    database.execute("INSERT INTO drive_runs VALUES (?, ?)", [run_id, drive_id])


def _by_short_model(database: sqlite3.Connection, drive: DriveIdentity) -> tuple[str] | None:
    """Finds a SATA drive whose model name is whole in some runs and cut short in others."""
    for drive_id, model in database.execute(
        "SELECT id, json_extract(identity, '$[0]') FROM drives "
        "WHERE json_extract(identity, '$[1]') = ?",
        [drive.serial],
    ):
        stored = drive.model_copy(update={"model": model})
        if model == drive.cut_short().model or drive.model == stored.cut_short().model:
            return (drive_id,)
    return None


def _insert(database: sqlite3.Connection, label: DriveLabel, identity: str | None) -> DriveLabel:
    """Stores a new drive. If its name is taken, a number is added to it."""
    rows = database.execute("SELECT json_extract(document, '$.name') FROM drives")
    names = [name for (name,) in rows]
    stem, count = label.name[:190], 1
    while _is_among(label.name, names):
        count += 1
        label = label.model_copy(update={"name": f"{stem} ({count})"})
    document = label.model_dump_json(exclude={"runs"})
    database.execute("INSERT INTO drives VALUES (?, ?, ?)", [label.id, identity, document])
    return label

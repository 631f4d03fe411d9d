"""Drives' labels, and which runs are whose. A run joins a drive by its model and serial number."""

import json
import sqlite3
from collections.abc import Iterable

from rig.errors import BadInput, NotFound, Refused
from rig.models.documents import nearest_hint
from rig.models.drive import DriveIdentity
from rig.models.labels import ArchivedLabel, DriveChange, DriveLabel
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

    def match_new_runs(self) -> None:
        with self._catalog.transaction(durable=False) as database:
            _match_new_runs(database)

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

    def of_run(self, run: Run) -> DriveLabel:
        """A run that names no drive gets a label with its own id, which is kept once changed."""
        _check_one_drive(run)
        found = next((label for label in self.all() if run.id in label.runs), None)
        return found or _first_label(run.name, run.drive).model_copy(
            update={"id": run.id, "runs": [run.id]}
        )

    def archived(self, run: Run) -> ArchivedLabel | None:
        label = self.of_run(run)
        rows = self._catalog.query(
            "SELECT json_extract(identity, '$[1]') FROM drives WHERE id = ?", label.id
        )
        if not rows:
            return None
        return ArchivedLabel(
            **dict(label), is_by_hand=rows[0][0] != (run.drive and run.drive.serial)
        )

    def adopt(self, run: Run, label: ArchivedLabel) -> None:
        """Gives an imported run the drive that it had, even if its serial number is another's."""
        with self._catalog.transaction(durable=True) as database:
            database.execute("DELETE FROM drive_runs WHERE run_id = ?", [run.id])
            _assign_to_drive(database, run.id, label, None if label.is_by_hand else run.drive)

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
        first, others = None, {label.id for label in self.all()}
        if drive_id and drive_id not in others:
            runs.append(self._catalog.get(drive_id, first_segment=None))
            first = self.of_run(runs[-1])
        with self._catalog.transaction(durable=True) as database:
            _free_name(database, change.name, drive_id)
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
            label = label or _insert(database, first or DriveLabel(name=change.name or ""), None)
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


def _match_new_runs(database: sqlite3.Connection) -> None:
    """Runs are matched to drives here, so that saving a run has nothing to do with labels."""
    unmatched = database.execute(
        "SELECT id, name, drive FROM runs "
        "WHERE id IN (SELECT id FROM runs EXCEPT SELECT run_id FROM drive_runs ORDER BY 1) "
        "AND json_extract(drive, '$.serial') IS NOT NULL ORDER BY +number"
    )
    for run_id, name, drive in unmatched.fetchall():
        identity = DriveIdentity.model_validate_json(drive)
        _assign_to_drive(database, run_id, _first_label(name, identity), identity)


def _labels(database: sqlite3.Connection) -> list[DriveLabel]:
    _match_new_runs(database)
    documents = database.execute("SELECT id, document FROM drives")
    labels = {key: DriveLabel.model_validate_json(document) for key, document in documents}
    for drive_id, run_id in database.execute(
        "SELECT drive_id, id FROM drive_runs JOIN runs ON id = run_id ORDER BY created_at DESC"
    ):
        labels[drive_id].runs.append(run_id)
    return sorted(labels.values(), key=lambda label: label.name.casefold())


def _first_label(run_name: str, drive: DriveIdentity | None) -> DriveLabel:
    return DriveLabel(
        name=one_line((drive and drive.model) or run_name),
        capacity_bytes=drive.capacity_bytes or None if drive and drive.kind != "file" else None,
    )


def _assign_to_drive(
    database: sqlite3.Connection, run_id: str, label: DriveLabel, drive: DriveIdentity | None
) -> None:
    """The run joins the drive with the label's id, or its serial number's, or a new one."""
    identity = json.dumps([drive.model, drive.serial]) if drive and drive.serial else None
    by_serial = database.execute("SELECT id FROM drives WHERE identity = ?", [identity]).fetchone()
    by_serial = by_serial or (drive and _by_short_model(database, drive))
    known = database.execute("SELECT id FROM drives WHERE id = ?", [label.id]).fetchone()
    if known and not by_serial:
        database.execute(
            "UPDATE drives SET identity = ifnull(identity, ?) WHERE id = ?", [identity, label.id]
        )
    drive_id = (
        (known or by_serial)[0] if known or by_serial else _insert(database, label, identity).id
    )
    database.execute("INSERT INTO drive_runs VALUES (?, ?)", [run_id, drive_id])


def _free_name(database: sqlite3.Connection, name: str | None, for_id: str | None) -> None:
    """A drive that has no runs and no entered figures gives way to one that wants its name."""
    unused = database.execute(
        "SELECT document FROM drives WHERE id NOT IN (SELECT drive_id FROM drive_runs)"
    )
    for label in [DriveLabel.model_validate_json(document) for (document,) in unused]:
        if label.id != for_id and _is_among(name, [label.name]):
            entered = database.execute(
                "SELECT json_extract(value, '$.drive') FROM runs, json_each(entered)"
            )
            if not any(
                _is_among(it, [label.name, *label.former_names]) for (it,) in entered.fetchall()
            ):
                database.execute("DELETE FROM drives WHERE id = ?", [label.id])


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
    _free_name(database, label.name, None)
    rows = database.execute("SELECT json_extract(document, '$.name') FROM drives")
    names = [name for (name,) in rows]
    stem, count = label.name[:190], 1
    while _is_among(label.name, names):
        count += 1
        label = label.model_copy(update={"name": f"{stem} ({count})"})
    document = label.model_dump_json(exclude={"runs", "is_by_hand"})
    database.execute("INSERT INTO drives VALUES (?, ?, ?)", [label.id, identity, document])
    return label

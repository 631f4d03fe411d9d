"""Saving and finding named baselines."""

import zlib

from rig.errors import NotFound, Refused, StorageError
from rig.models.baseline import Baseline
from rig.models.documents import nearest_hint
from rig.storage.catalog.catalog import Catalog


class Baselines:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def names(self) -> list[str]:
        return [row[0] for row in self._catalog.query("SELECT name FROM baselines ORDER BY name")]

    def get(self, name: str) -> Baseline:
        select = "SELECT document, checksum FROM baselines WHERE name = ?"
        for document, checksum in self._catalog.query(select, name):
            if checksum != zlib.crc32(document.encode()):
                raise StorageError(
                    f"The baseline {name} was changed. Restore it, or make it again."
                )
            return Baseline.model_validate_json(document)
        raise self._missing(name)

    def save(self, baseline: Baseline, replace: bool) -> None:
        document = baseline.document()
        row = baseline.name, document, zlib.crc32(document.encode())
        insert = f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO baselines VALUES (?, ?, ?)"
        with self._catalog.transaction(durable=True) as database:
            if not database.execute(insert, row).rowcount:
                raise Refused(
                    f"A baseline is called {baseline.name} already. Choose another name, or "
                    "`replace` it.",
                    "name",
                )

    def delete(self, name: str) -> None:
        with self._catalog.transaction(durable=True) as database:
            count = database.execute("DELETE FROM baselines WHERE name = ?", [name]).rowcount
        if not count:
            raise self._missing(name)

    def _missing(self, name: str) -> NotFound:
        hint = nearest_hint(name, self.names(), "`rig baseline` lists them.")
        return NotFound(f"There is no baseline {name[:60]!r}. {hint}", "baseline")

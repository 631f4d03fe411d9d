"""Pushing a growing capture onto the disk, in the background, so a power cut loses little."""

import contextlib
import os
import threading
from pathlib import Path

from rig.storage.trace.table import Table, sync_folder

_EVERY_S = 0.5


class Syncer:
    def __init__(self, folder: Path, tables: list[Table]) -> None:
        self._folder, self._tables = folder, tables
        self._synced_bytes: dict[Path, int] = {}
        self._error: OSError | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._sync_until_closed, name="sync", daemon=True)
        self._thread.start()

    def raise_if_failed(self) -> None:
        if self._error:
            raise self._error

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _sync_until_closed(self) -> None:
        try:
            for parent in self._folder.parents[:2]:  # the names of the capture and of its run
                sync_folder(parent)
            while not self._closing.wait(_EVERY_S):
                for table in self._tables:
                    for first_row in table.chunks(".journal"):
                        with contextlib.suppress(FileNotFoundError):  # it was sealed, and so synced
                            self._sync(table.journal(first_row))
        except OSError as error:
            self._error = error

    def _sync(self, journal: Path) -> None:
        with journal.open("rb", buffering=0) as file:
            size_bytes = os.fstat(file.fileno()).st_size
            if size_bytes != self._synced_bytes.get(journal):
                os.fdatasync(file.fileno())
        if journal not in self._synced_bytes:
            sync_folder(journal.parent)
            sync_folder(self._folder)
        self._synced_bytes[journal] = size_bytes

"""Pushing a growing capture onto the disk, in the background, so a power cut loses little."""

import os
import threading
from pathlib import Path

from rig.storage.trace.table import sync_folder

_EVERY_S = 0.5


class Syncer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._synced_bytes: dict[Path, int | None] = {}
        self._error: OSError | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._sync_until_closed, name="sync", daemon=True)
        self._thread.start()

    def add(self, journal: Path) -> None:
        self._synced_bytes[journal] = None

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
                for journal in list(self._synced_bytes):
                    try:
                        self._sync(journal)
                    except FileNotFoundError:  # it was sealed, and so synced
                        del self._synced_bytes[journal]
        except OSError as error:
            self._error = error

    def _sync(self, journal: Path) -> None:
        if (size_bytes := journal.stat().st_size) == self._synced_bytes[journal]:
            return
        with journal.open("rb", buffering=0) as file:
            os.fdatasync(file.fileno())
        if self._synced_bytes[journal] is None:
            sync_folder(journal.parent)
            sync_folder(self._folder)
        self._synced_bytes[journal] = size_bytes

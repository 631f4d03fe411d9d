"""The audit log: who changed power or settings, or destroyed something, and when."""

import contextlib
import getpass
import logging
import os
from collections import deque
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

from rig.models.run import now
from rig.models.upkeep import AuditEntry
from rig.text import printable

caller: ContextVar[str | None] = ContextVar("caller", default=None)
"""Whose request is being served."""

_current: ContextVar[tuple["AuditLog", str | None] | None] = ContextVar("audit", default=None)

_MOST_REMAINS = 500  # characters

log = logging.getLogger(__name__)


def who() -> str:
    with contextlib.suppress(KeyError, OSError):
        return caller.get() or getpass.getuser()
    return f"user {os.getuid()}"


def note(text: str) -> None:
    """For code far from the data directory. Call it before the deed, which may be the last."""
    if current := _current.get():
        current[0].add(text, current[1])


class AuditLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextlib.contextmanager
    def taking_notes(self, run_id: str | None = None) -> Iterator[None]:
        token = _current.set((self, run_id))
        try:
            yield
        finally:
            _current.reset(token)

    def add(self, text: str, run_id: str | None = None) -> None:
        """Never raises: a full disk must not keep a setting from being put back."""
        entry = AuditEntry(at=now(), who=who(), text=printable(text), run_id=run_id)
        log.info("%s: %s", entry.who, entry.text)
        try:
            with self.path.open("ab+", buffering=0) as file:
                is_torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
                file.write(b"\n" * is_torn + entry.model_dump_json().encode() + b"\n")
                os.fsync(file.fileno())
        except OSError as error:
            log.error("Not in the audit log (%s): %s", error.strerror, entry.model_dump_json())

    def latest(self, limit: int) -> list[AuditEntry]:
        """Oldest first. A damaged line has the time of the one before it, or else the file's."""
        entries: list[AuditEntry] = []
        with contextlib.suppress(FileNotFoundError), self.path.open("rb") as file:
            at = datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime, UTC)
            for line in filter(bytes.strip, deque(file, limit + 1)):
                try:
                    entry = AuditEntry.model_validate_json(line)
                except ValueError:  # torn by a power cut or a full disk
                    remains = printable(line.strip().decode(errors="replace")[:_MOST_REMAINS])
                    text = f"A damaged entry, of unknown time: {remains}"
                    entry = AuditEntry(at=at, who="unknown", text=text)
                entries.append(entry)
                at = entry.at
        return entries[-limit:]

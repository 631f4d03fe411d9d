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
"""The user whose request is being served."""

_current: ContextVar[tuple["AuditLog", str | None] | None] = ContextVar("audit", default=None)

_MOST_DAMAGED_CHARACTERS = 500

log = logging.getLogger(__name__)


def who() -> str:
    with contextlib.suppress(KeyError, OSError):
        return caller.get() or getpass.getuser()
    return f"user {os.getuid()}"


def note(text: str) -> None:
    """Adds to the current audit log, if any. Call it before the action, which may crash."""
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
                line = entry.model_dump_json().encode() + b"\n"
                file.write(b"\n" + line if is_torn else line)
                os.fsync(file.fileno())
        except OSError as error:
            log.error("Not in the audit log (%s): %s", error.strerror, entry.model_dump_json())

    def latest(self, limit: int) -> list[AuditEntry]:
        """Lists entries oldest first. A damaged line takes the time of the one before it."""
        entries: list[AuditEntry] = []
        with contextlib.suppress(FileNotFoundError), self.path.open("rb") as file:
            at = datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime, UTC)
            for line in filter(bytes.strip, deque(file, limit + 1)):
                try:
                    entry = AuditEntry.model_validate_json(line)
                except ValueError:  # torn by a power cut or a full disk
                    remains = printable(
                        line.strip().decode(errors="replace")[:_MOST_DAMAGED_CHARACTERS]
                    )
                    text = f"A damaged entry, of unknown time: {remains}"
                    entry = AuditEntry(at=at, who="unknown", text=text)
                entries.append(entry)
                at = entry.at
        return entries[-limit:]

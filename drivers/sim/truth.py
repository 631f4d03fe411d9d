"""What really happened, as JSON lines on CLOCK_MONOTONIC. For tests; the product never reads it."""

import json
from pathlib import Path


class TruthLog:
    def __init__(self, path: Path | None) -> None:
        self._file = path.open("w", encoding="utf-8") if path else None

    def note(self, event: str, at_s: float, **facts: object) -> None:
        if self._file:
            self._file.write(json.dumps({"event": event, "at_s": at_s, **facts}) + "\n")

    def flush(self) -> None:
        if self._file:
            self._file.flush()

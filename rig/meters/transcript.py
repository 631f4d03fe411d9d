"""A log of every byte to and from an instrument. docs/formats.md describes it."""

import json
import threading
import time
from pathlib import Path
from typing import Literal


class Transcript:
    """A transcript with no path records nothing."""

    def __init__(self, path: Path | None = None) -> None:
        self._file = path.open("a", encoding="ascii", buffering=1) if path else None
        self._lock = threading.Lock()

    def begin(self, bench: object) -> None:
        if self._file:
            self._file.write(json.dumps({"format_version": 1, "bench": bench}) + "\n")

    def note(self, way: Literal["sent", "received"], data: bytes, link: str = "main") -> None:
        if self._file is None:
            return
        is_text = data.isascii() and b"\0" not in data
        content = {"text": data.decode()} if is_text else {"hex": data.hex()}
        with self._lock:
            event = {"at_s": round(time.monotonic(), 6), "link": link, "way": way} | content
            self._file.write(json.dumps(event) + "\n")


NO_TRANSCRIPT = Transcript()

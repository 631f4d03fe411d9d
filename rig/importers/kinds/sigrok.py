"""A sigrok session file: a zip of one rate's channels, each in numbered chunks."""

import configparser
import contextlib
import json
import re
import zipfile
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np

from rig.errors import BadInput
from rig.exports.formats import SIGROK_EXTRAS
from rig.importers.columns import Columns, Meanings
from rig.importers.headings import channel_of
from rig.importers.packed import ZIP_DAMAGE, zip_members
from rig.importers.source import Batch, Source
from rig.kinds.importer import CaptureFile, Importer
from rig.protocols import Floats
from rig.text import Upload, one_line
from rig.units import parse_hertz

_BATCH_ROWS = 65_536
_MAX_METADATA_BYTES = 1 << 20


class Sigrok(Importer):
    def recognises(self, file: CaptureFile) -> bool:
        return {"version", "metadata"} <= zip_members(file)

    def open(self, files: list[CaptureFile], meanings: Meanings, scratch: Path) -> Source:
        if len(files) > 1:
            raise BadInput("These files are not the parts of one capture. Import each by itself.")
        return SigrokSource(files[0], meanings)


KIND = Sigrok()


class SigrokSource(Source):
    def __init__(self, file: Upload, meanings: Meanings) -> None:
        self._file = file
        with self._session() as session:
            metadata = configparser.ConfigParser(interpolation=None, strict=False)
            metadata.read_string(_small_member(session, "metadata"))
            has_extras = SIGROK_EXTRAS in session.namelist()
            extras = json.loads(_small_member(session, SIGROK_EXTRAS)) if has_extras else {}
            device = metadata["device 1"]
            self._unit_bytes = int(device.get("unitsize", "1"))
            rate_hz = parse_hertz(device["samplerate"]) if "samplerate" in device else 0
            period_s = float(extras["period_s"]) if extras else 1 / rate_hz if rate_hz else None
        found = (re.fullmatch(r"(probe|analog)(\d+)", key) for key in device)
        self._keys = [(key[1], int(key[2])) for key in found if key]
        names = [_unescaped(device[f"{kind}{number}"]) for kind, number in self._keys]
        super().__init__(file.label, self._columns(names, meanings))
        self.columns.check(file.label, meanings)
        self.period_s, self.simulated = period_s, bool(extras.get("simulated"))

    def _columns(self, names: list[str], meanings: Meanings) -> Columns:
        """sigrok stores no units, and calls every analog channel volts."""
        headings = []
        for (kind, _), name in zip(self._keys, names, strict=True):
            channel = channel_of(name)
            unit = " digital" if kind == "probe" else "" if channel and channel.unit else " (V)"
            headings.append(name.removeprefix("simulated ") + unit)
        by_name = {name.casefold(): str(at + 1) for at, name in enumerate(names)}
        meanings = {by_name.get(key.casefold(), key): it for key, it in meanings.items()}
        columns = Columns.of(headings, meanings)
        columns.cells = names
        return columns

    def batches(self) -> Iterator[Batch]:
        with self._session() as session:
            streams = [self._stream(session, *self._keys[at]) for at in self.columns.channels]
            for number, values in enumerate(zip_longest(*streams, fillvalue=np.empty(0))):
                if len({len(it) for it in values}) > 1:
                    raise ValueError("its channels differ in length")
                yield Batch.of(number * _BATCH_ROWS + np.arange(len(values[0])), list(values))

    def _stream(self, session: zipfile.ZipFile, kind: str, number: int) -> Iterator[Floats]:
        stem, size = ("logic-1", self._unit_bytes) if kind == "probe" else (f"analog-1-{number}", 4)
        chunks = {
            int(found[1] or 1): info
            for info in session.infolist()
            if (found := re.fullmatch(rf"{stem}(?:-(\d+))?", info.filename))
        }
        if sorted(chunks) != list(range(1, len(chunks) + 1)) or not 0 < size <= 64:
            raise ValueError(f"a chunk of {stem} is missing")
        total_bytes, read_bytes, data = sum(it.file_size for it in chunks.values()), 0, b""

        def decoded() -> Floats:
            if kind == "analog":
                return np.frombuffer(data, "<f4").astype(np.float64)
            byte, bit = divmod(number - 1, 8)
            return (np.frombuffer(data, np.uint8)[byte::size] >> bit & 1).astype(np.float64)

        for _, info in sorted(chunks.items()):
            with session.open(info) as chunk:
                while more := chunk.read(_BATCH_ROWS * size - len(data)):
                    data, read_bytes = data + more, read_bytes + len(more)
                    if len(data) == _BATCH_ROWS * size:
                        self.share_read = read_bytes / total_bytes
                        yield decoded()
                        data = b""
        if data:
            yield decoded()

    @contextlib.contextmanager
    def _session(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self._file.path) as session:
                yield session
        except (*ZIP_DAMAGE, configparser.Error, TypeError) as error:
            raise BadInput(
                f"{self._file.label} is a damaged sigrok file ({one_line(error, 100)}). Save it "
                "again."
            ) from None


def _small_member(session: zipfile.ZipFile, name: str) -> str:
    with session.open(name) as member:
        return member.read(_MAX_METADATA_BYTES).decode(errors="replace")


def _unescaped(name: str) -> str:
    return name.replace("\\s", " ").replace("\\\\", "\\").strip()

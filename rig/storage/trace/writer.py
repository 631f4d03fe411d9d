"""Writing a capture folder."""

import contextlib
from functools import partial
from pathlib import Path

import numpy as np

from rig.protocols import Records
from rig.storage.locks import using_folder
from rig.storage.trace.bin_writer import BinWriter
from rig.storage.trace.gaps import Gaps
from rig.storage.trace.manifest import GAP, Manifest, Tables
from rig.storage.trace.sealer import Sealer
from rig.storage.trace.syncer import Syncer
from rig.storage.trace.table import Table, TableWriter


class TraceWriter:
    """Samples are in the journal, and readable, when `append` returns."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        folder.mkdir(parents=True)
        self._lock = using_folder(folder)
        manifest.save(folder)
        tables = Tables(folder, manifest)
        self._sealer, self._syncer = Sealer(), Syncer(folder)
        writer_of = partial(TableWriter, on_chunk_end=self._seal_later, on_journal=self._syncer.add)
        self._samples, self._gaps = writer_of(tables.samples), writer_of(tables.gaps)
        self._arrivals = writer_of(tables.arrivals)
        self._bins = BinWriter(manifest, tables, writer_of)
        self._gap_records = bytearray()
        self._known_gaps = Gaps(np.empty(0, GAP))
        self._next_index = 0

    @property
    def rows(self) -> int:
        return self._samples.rows

    def append(self, first_index: int, samples: Records) -> None:
        """Indices that are skipped become a gap."""
        if first_index < self._next_index:
            raise ValueError(f"sample {first_index} is already written")
        if not len(samples):
            return
        if first_index > self._next_index:
            gap = np.array([(self.rows, first_index - self._next_index)], GAP)
            self._gaps.append(gap)
            self._gap_records += gap.tobytes()
            self._known_gaps = Gaps(np.frombuffer(bytes(self._gap_records), GAP))
        self._samples.append(samples)
        self._next_index = first_index + len(samples)
        self._bins.add_samples(samples, self._known_gaps)
        self._sealer.raise_if_failed()
        self._syncer.raise_if_failed()

    def add_arrivals(self, arrivals: Records) -> None:
        self._arrivals.append(arrivals)

    def close(self, complete: bool = True) -> None:
        """After a failed write pass `complete=False`: a last bin might then claim lost samples."""
        with self._lock, contextlib.closing(self._syncer), contextlib.closing(self._sealer):
            if complete:
                self._bins.add_last_bin(self._known_gaps)
            for writer in (self._gaps, self._arrivals, self._samples, self._bins):
                writer.close()

    def _seal_later(self, table: Table, first_row: int) -> None:
        self._sealer.add(table, first_row, self._known_gaps.index_of)

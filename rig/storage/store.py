"""A data directory: the catalog, and a folder of captures for each run."""

import contextlib
import copy
import math
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from rig.analysis.older_runs import add_error_sources
from rig.errors import BadInput, Refused, RigError, StorageError
from rig.models.run import Capture, Run, RunSummary
from rig.storage.audit import AuditLog
from rig.storage.catalog.baselines import Baselines
from rig.storage.catalog.catalog import Catalog
from rig.storage.catalog.drives import Drives
from rig.storage.data_disk import SpareRoom, check_is_local
from rig.storage.locks import Lock, lock_folder, lock_key, remove_unless_used, using_folder
from rig.storage.trace.checksums import FIX
from rig.storage.trace.reader import Trace

_STALE_SCRATCH_S = 60
_BUSY_WAIT_S = 5
_READERS_FILE = "readers.lock"
_RESERVE_BYTES = 1 << 30  # a capture that is running must not be the one to find the disk full


def check_room(folder: Path, size_bytes: int, label: str) -> None:
    if shutil.disk_usage(folder).free < size_bytes + _RESERVE_BYTES:
        raise Refused(
            f"{label} would leave under 1 GiB free in {folder}. Make room, and try again."
        )


class Store:
    def __init__(self, folder: Path | None) -> None:
        self.folder = (folder or platformdirs.user_data_path("powerrig")).expanduser().absolute()
        try:
            check_is_local(self.folder)
            (self.folder / "runs").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(
                f"Cannot keep data in {self.folder}: {error.strerror}. Name a folder that you can "
                "write to with --data."
            ) from None
        path = self.folder / "catalog.sqlite"
        if not (path.exists() and path.stat().st_size) and any(self.folder.glob("runs/*/*")):
            raise StorageError(f"{path} is missing or empty, beside stored runs. Restore it.")
        self.spare_room = SpareRoom(self.folder / "spare-room")
        self.catalog = Catalog(path, self.spare_room.settle)
        self.drives = Drives(self.catalog)
        self.baselines = Baselines(self.catalog)
        self.audit = AuditLog(self.folder / "audit.jsonl")

    def run_folder(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id

    @property
    def replays_folder(self) -> Path:
        return self.folder / "replays"

    def run(self, run_id: str, first_segment: int | None = 0) -> Run:
        """Reads a run, with error bars even if the release that stored it had none."""
        run = self.catalog.get(run_id, first_segment)
        add_error_sources(run, lambda capture: self.trace(run, capture))
        return run

    def own(self, run_id: str, wait_s: float = 0) -> Lock | None:
        """Locks a run, or returns None if it is taken. The holder must see that the run ends."""
        self.run_folder(run_id).mkdir(exist_ok=True)
        return lock_folder(self.run_folder(run_id), wait_s)

    @contextlib.contextmanager
    def holding_ended(self, run_id: str) -> Iterator[Run]:
        """Yields an ended run, which nobody else can resume or change until the block ends."""
        with self._holding(run_id) as summary:
            yield self.catalog.get(summary.id)

    @contextlib.contextmanager
    def reading(self, run_id: str | None) -> Iterator[None]:
        """Keeps a run from being deleted, pruned or repaired. None stands for every run."""
        key, lock = run_id and self.catalog.summary(run_id).id, None
        with contextlib.suppress(OSError):  # a folder that can only be read has no writers
            lock = lock_key(self.folder / _READERS_FILE, key, shared=True, wait_s=math.inf)
        with lock or contextlib.nullcontext():
            yield

    @contextlib.contextmanager
    def without_readers(self, run_id: str) -> Iterator[None]:
        """Keeps readers out of a run while its holder changes its files."""
        self.spare_room.settle()
        if (lock := lock_key(self.folder / _READERS_FILE, run_id, False, _BUSY_WAIT_S)) is None:
            raise Refused(
                f"Run {run_id} is being read by a backup, an export or a report. Try again when "
                "that ends."
            )
        with lock:
            yield

    def delete(self, run_id: str) -> None:
        """The catalog entry goes first, so that no listed run ever lacks its samples."""
        with self._holding(run_id) as run, self.without_readers(run.id):
            self.audit.add(f"Deleting the run {run.name}.", run.id)
            self.catalog.delete(run.id)
            shutil.rmtree(self.run_folder(run.id))

    @contextlib.contextmanager
    def _holding(self, run_id: str) -> Iterator[RunSummary]:
        run = self.catalog.summary(run_id)
        lock = self.own(run.id, _BUSY_WAIT_S if run.ended else 0)
        with lock or contextlib.nullcontext():
            if lock is None or not (run := self.catalog.summary(run.id)).ended:
                raise Refused(f"Run {run.id} is still going on or in use. Try again when it ends.")
            yield run

    def staging(self, scratch: Path) -> "Store":
        """Returns a copy of this store whose run folders are in scratch space."""
        staged = copy.copy(self)
        staged.folder = scratch
        return staged

    def adopt(self, run: Run, staged_folder: Path) -> None:
        staged_folder.rename(self.run_folder(run.id))
        try:
            self.catalog.save(run)
        except RigError:
            self.run_folder(run.id).rename(staged_folder)
            raise

    def trace(self, run: Run, capture: Capture | None = None) -> Trace:
        """Opens a capture's trace. The default is the meter's latest capture."""
        if run.kind == "entered":
            raise BadInput("This run holds entered figures, and no trace. Choose one that has.")
        if (capture := capture or run.capture) is None:
            raise BadInput(f"This run is {run.state} and has no samples. Choose one that has.")
        folder = self.run_folder(run.id) / capture.folder
        trace = Trace(folder, capture.checksum)
        if capture.checksum and trace.rows != capture.samples:
            raise StorageError(f"{folder} has lost samples. {FIX}")
        return trace

    def logic_trace(self, run: Run, capture: Capture | None = None) -> Trace | None:
        """Opens the logic analyser's trace that was captured beside the meter's, if any."""
        capture = capture or run.capture
        attempt = capture and capture.folder.rpartition("-")[2]
        others = (it for source in run.sources if source.is_logic for it in source.captures)
        beside = next((it for it in others if it.folder.endswith(f"-{attempt}")), None)
        return self.trace(run, beside) if beside else None

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yields a temporary folder on this filesystem, and clears any left by a crash."""
        parent = self.folder / "scratch"
        parent.mkdir(exist_ok=True)
        for old in parent.iterdir():
            with contextlib.suppress(OSError):
                if time.time() - old.stat().st_mtime > _STALE_SCRATCH_S:
                    remove_unless_used(old)
        with tempfile.TemporaryDirectory(dir=parent) as name, using_folder(Path(name)):
            yield Path(name)

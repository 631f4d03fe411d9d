"""Recorded I/O as records, with no trace of the paths that it was recorded on."""

import hashlib
import io
from pathlib import Path

import numpy as np

from rig.errors import BadInput, StorageError
from rig.models.finding import Finding
from rig.models.requests import StoredReplay
from rig.protocols import IoTarget, Records
from rig.units import rough_bytes

READ, WRITE, FLUSH, TRIM = range(4)
IO = np.dtype([("time_ns", "<i8"), ("operation", "u1"), ("offset", "<i8"), ("size", "<i8")])


def save_replay(folder: Path, ios: Records) -> StoredReplay:
    """Stores the I/Os under their hash, so that a run's sequence says exactly what it replayed."""
    np.save(content := io.BytesIO(), ios)
    digest = hashlib.sha256(content.getbuffer()).hexdigest()
    folder.mkdir(exist_ok=True)
    (partial := folder / f"{digest}.partial").write_bytes(content.getbuffer())
    partial.replace(folder / f"{digest}.npy")
    return StoredReplay(
        id=digest, ios=len(ios), writes=writes(ios), duration_s=ios["time_ns"][-1] / 1e9
    )


def load_replay(folder: Path, digest: str) -> Records:
    if not (path := folder / f"{digest}.npy").exists():
        raise BadInput("no such trace is stored. Give its `file`, or POST it to /replays.", "id")
    if hashlib.sha256(content := path.read_bytes()).hexdigest() != digest:
        raise StorageError(f"{path} is damaged. Give the trace's `file` again.")
    ios: Records = np.load(io.BytesIO(content))
    return ios


def writes(ios: Records) -> bool:
    return bool((ios["operation"] == WRITE).any())


def fitted(
    ios: Records, target: IoTarget, longest_gap_s: float | None, wrap: bool
) -> tuple[Records, list[Finding]]:
    """Fits the I/Os to the target, and notes each way in which they differ from the recording."""
    ios, sector_bytes, notes = ios.copy(), target.sector_bytes, []
    offsets, sizes = ios["offset"], ios["size"]
    if longest_gap_s is not None:
        gaps_ns = np.minimum(np.diff(ios["time_ns"], prepend=0), round(longest_gap_s * 1e9))
        ios["time_ns"] = np.cumsum(gaps_ns)
    if trims := int((is_trim := ios["operation"] == TRIM).sum()):
        notes.append(Finding("replay_changed", f"The trace's {trims:,} trims were left out."))
        offsets[is_trim] = sizes[is_trim] = 0
    if unaligned := np.count_nonzero((offsets | sizes) % sector_bytes):
        notes.append(
            Finding(
                "replay_changed",
                f"{unaligned:,} I/Os were widened to whole sectors of {sector_bytes} bytes.",
            )
        )
        sizes += offsets % sector_bytes
        offsets -= offsets % sector_bytes
        sizes += -sizes % sector_bytes
    capacity_bytes = target.capacity_bytes // sector_bytes * sector_bytes
    if beyond := np.count_nonzero(offsets + sizes > capacity_bytes):
        if not wrap or sizes.max() > capacity_bytes:
            raise BadInput(
                f"the trace reaches {rough_bytes((offsets + sizes).max())}, and the target holds "
                f"{rough_bytes(capacity_bytes)}. Use a larger target, or `wrap: true`.",
                "wrap",
            )
        notes.append(
            Finding(
                "replay_changed",
                f"{beyond:,} I/Os lay beyond the target, and were folded back into it.",
            )
        )
        offsets[:] = np.minimum(offsets % capacity_bytes, capacity_bytes - sizes)
    return ios, notes

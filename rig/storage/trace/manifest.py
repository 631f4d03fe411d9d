"""What a capture folder holds: `capture.json`, and the layout of its tables."""

import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from rig.errors import StorageError
from rig.models.base import Model
from rig.models.fields import Keep
from rig.models.run import Channel
from rig.protocols import ARRIVAL
from rig.storage.trace import checksums
from rig.storage.trace.table import Table, sync_folder
from rig.units import format_seconds

FORMAT_VERSION = 2
PEAK_WINDOWS_S = {"100us": 1e-4, "1ms": 1e-3, "100ms": 0.1, "1s": 1.0, "10s": 10.0}
KEPT_BIN_S = {"1ms": 0.001, "125ms": 0.125}
GAP = np.dtype([("row", "<i8"), ("missing", "<i8")])
HISTOGRAM = np.dtype([("first_row", "<i8"), ("low_w", "<f8"), ("samples", "<i8")])
EXCERPT_ROWS = 4096

MANIFEST_FILE = "capture.json"
_FULL_BIN_SAMPLES = 250  # a view finer than a bin a point must decode every sample
# A window's edge costs one file's footer and one row group, so both are small.
_GROUP_SAMPLES, _GROUPS_PER_CHUNK = 16_384, 64
_THINNED_CHUNK_S, _MOST_GROUPS = 60, 1024  # each chunk leaves a histogram, which must stay small
_POLLS_PER_PEAK = 10  # fewer spot readings than this do not make a mean


class Manifest(Model):
    format_version: int = 1  # 2 if it may have shifts or excerpts, which a reader of 1 lacks
    period_s: float
    channels: list[Channel]
    used_rails: list[str]
    fixed_volts: float | None = None  # stands in where a rail has current alone
    start_command_ns: int | None = None
    polled: bool = False
    row_s: float | None = None  # the time between an uneven log's rows, each many samples long
    keep: Keep = "full"
    pruned: bool = False  # its samples were deleted later on
    peak_samples: dict[str, int | None]  # None where the meter is too slow to see it
    bin_samples: int
    fan_out: int = 16
    levels: int = 6
    chunk_samples: int
    group_samples: int
    chunk_bins: int = 16_384
    group_bins: int = 1024

    @classmethod
    def plan(cls, period_s: float, keep: Keep = "full", **fields: Any) -> "Manifest":
        """Chooses bin, chunk and peak lengths for a sample period."""
        shortest_s = (fields.get("row_s") or period_s) * (1 - 1e-6)
        if fields.get("polled"):
            shortest_s *= _POLLS_PER_PEAK
        if all(channel.type == "digital" for channel in fields["channels"]):
            shortest_s = math.inf
        peaks = {
            name: round(window_s / period_s) if window_s >= shortest_s else None
            for name, window_s in PEAK_WINDOWS_S.items()
        }
        bin_samples = _FULL_BIN_SAMPLES
        if keep != "full":
            bin_samples = round(KEPT_BIN_S[keep] / period_s)
            if bin_samples < 32:  # such bins would outweigh the samples that they replace
                keep, bin_samples = "full", _FULL_BIN_SAMPLES
        groups = 0 if keep == "full" else math.ceil(_THINNED_CHUNK_S / period_s / _GROUP_SAMPLES)
        groups = min(max(groups, _GROUPS_PER_CHUNK), _MOST_GROUPS)
        is_plain = keep == "full" and not any(it.has_shifts for it in fields["channels"])
        planned = {
            "format_version": 1 if is_plain else 2,
            "period_s": period_s,
            "keep": keep,
            "peak_samples": {"sample": 1} | peaks,
            "bin_samples": bin_samples,
            "chunk_samples": groups * _GROUP_SAMPLES,
            "group_samples": _GROUP_SAMPLES,
        }
        return cls.model_validate(planned | fields)

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST_FILE
        try:
            content = json.loads(path.read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise StorageError(f"{folder} was written by a newer powerrig. Upgrade to read it.")
            return cls.model_validate(content)
        except (OSError, ValueError, KeyError, TypeError):
            raise StorageError(f"{path} is missing or damaged. Restore it from a backup.") from None

    def save(self, folder: Path) -> None:
        partial = folder / f"{MANIFEST_FILE}.partial"
        with partial.open("w", encoding="utf-8") as file:
            file.write(self.model_dump_json(indent=1))
            file.flush()
            os.fsync(file.fileno())
        checksums.record(folder, partial, MANIFEST_FILE)
        partial.replace(folder / MANIFEST_FILE)
        sync_folder(folder)

    @property
    def resolution_s(self) -> float:
        return self.row_s or self.period_s

    @property
    def is_thinned(self) -> bool:
        """Tells whether samples may be deleted on purpose. If not, a missing one is damage."""
        return self.keep != "full" or self.pruned

    @property
    def kept(self) -> str:
        return format_seconds(self.bin_samples * self.period_s) if self.pruned else self.keep

    @property
    def rails(self) -> list[str]:
        return list(dict.fromkeys(channel.rail for channel in self.channels if channel.rail))

    def channel(self, kind: str, rail: str | None = None) -> Channel | None:
        return next((c for c in self.channels if (c.type, c.rail) == (kind, rail)), None)

    @property
    def bin_dtype(self) -> np.dtype[Any]:
        """A field's last word says how bins merge: sum, min, max, or the row of a max."""
        fields = [("samples_sum", "<i8"), ("watts_sum", "<f8"), ("watts_min", "<f8")]
        for name, length in self.peak_samples.items():
            if length:
                fields += [(f"peak_{name}_max", "<f8"), (f"peak_{name}_row", "<i8")]
        fields += [(f"rail{number}_watts_sum", "<f8") for number in range(len(self.rails))]
        for channel in self.channels:
            fields += [(f"{channel.column}_sum", "<f8")]
            fields += [(f"{channel.column}_{end}", channel.dtype) for end in ("min", "max")]
        return np.dtype(fields)


def sample_dtype(channels: list[Channel]) -> np.dtype[Any]:
    return np.dtype([(channel.column, channel.dtype) for channel in channels])


class Tables:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.samples = Table(
            folder / "samples",
            sample_dtype(manifest.channels),
            manifest.chunk_samples,
            manifest.group_samples,
            samples_per_row=1,
        )
        bin_dtype = manifest.bin_dtype
        self.levels = [
            Table(
                folder / f"bins{level}",
                bin_dtype,
                manifest.chunk_bins,
                manifest.group_bins,
                samples_per_row=manifest.bin_samples * manifest.fan_out**level,
            )
            for level in range(manifest.levels)
        ]
        self.gaps = Table(folder / "gaps", GAP, 2**20, 2**16)
        self.arrivals = Table(folder / "arrivals", ARRIVAL, 2**20, 2**16)
        self.histograms = Table(folder / "histograms", HISTOGRAM, 2**20, 2**14)
        # Each of its files starts at any row, and none is ever left open.
        self.excerpts = Table(
            folder / "excerpts", self.samples.dtype, EXCERPT_ROWS, EXCERPT_ROWS, 1
        )

    @property
    def all(self) -> list[Table]:
        return [self.gaps, self.arrivals, self.samples, *self.levels, self.histograms]


def capture_checksum(folder: Path) -> str:
    """Returns the checksum that the catalog stores for a capture that has ended."""
    return checksums.digest(checksums.listed(folder), Manifest.load(folder).is_thinned)

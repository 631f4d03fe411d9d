"""Cutting samples into `Block`s, which hold no gap."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rig.models.bench import BenchConfig
from rig.models.run import Channel
from rig.protocols import ARRIVAL, Block, Records
from rig.storage.trace.manifest import sample_dtype

BLOCK_S = 0.1
"""How long a driver gathers samples before it decodes them."""
SILENCE_DEADLINE_S = 3.0

Arrivals = list[tuple[int, int]]

_PAST_ROUNDING = 1.000001
_OVERLOAD, _NO_VALUE = 9.9e37, 9.91e37  # SCPI's stand-ins for infinity and NaN


def watched_block_s(bench: BenchConfig) -> float | None:
    """Blocks are shorter on a bench with limits, so that one trips sooner."""
    return 0.02 if bench.limits else None


def unbroken_blocks(
    indices: NDArray[np.int64], samples: Records, arrivals: Arrivals, overloads: int = 0
) -> Iterator[Block]:
    """Cuts the samples at each gap. The last block carries the arrivals and the overloads."""
    cuts = [0, *(np.flatnonzero(np.diff(indices) != 1) + 1).tolist(), len(indices)]
    for start, stop in itertools.pairwise(cuts):
        is_last = stop == len(indices)
        yield Block(
            int(indices[start]) if len(indices) else arrivals[-1][0],
            samples[start:stop],
            np.array(arrivals if is_last else [], ARRIVAL),
            overloads if is_last else 0,
        )


def reading_blocks(
    channels: list[Channel], first_index: int, readings: NDArray[np.floating], arrivals: Arrivals
) -> Iterator[Block]:
    """Makes blocks from a column of readings for each channel. A row that lacks a value is a gap.

    An overload is stored as the top of the channel's range. If that is unknown, it is a gap too.
    """
    sizes = np.abs(readings)
    overloaded = np.isinf(sizes) | ((sizes > _OVERLOAD / 2) & (sizes < (_OVERLOAD + _NO_VALUE) / 2))
    if overloaded.any():
        tops = np.array([channel.full_scale or np.nan for channel in channels])
        readings = np.where(overloaded, np.copysign(tops * _PAST_ROUNDING, readings), readings)
        overloaded &= np.isnan(tops)
    valid = (np.abs(readings) < _OVERLOAD / 2).all(axis=1)
    samples = np.empty(valid.sum(), sample_dtype(channels))
    for channel, column in zip(channels, readings.T, strict=True):
        samples[channel.column] = column[valid]
    indices = first_index + np.flatnonzero(valid)
    return unbroken_blocks(indices, samples, arrivals, int(overloaded.any(axis=1).sum()))

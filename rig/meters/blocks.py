"""Cutting samples into `Block`s, which hold no gap."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rig.models.run import Channel
from rig.protocols import ARRIVAL, Block, Records
from rig.storage.trace.manifest import sample_dtype
from rig.storage.trace.table import joined

BLOCK_S = 0.1
"""How long a driver gathers samples before it decodes them."""
SILENCE_DEADLINE_S = 3.0

Arrivals = list[tuple[int, int]]

_PAST_ROUNDING = 1.000001
_OVERLOAD, _NO_VALUE = 9.9e37, 9.91e37  # SCPI's stand-ins for infinity and NaN


def block_s(is_watched: bool) -> float:
    """Blocks are shorter on a bench with limits, so that one trips sooner."""
    return 0.02 if is_watched else BLOCK_S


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


def merged_blocks(blocks: list[Block]) -> Iterator[Block]:
    """Joins the blocks that follow each other with no gap, and with nothing to report."""
    runs: list[list[Block]] = []
    next_index = None
    for block in blocks:
        is_plain = not (block.overloads or block.finding)
        if is_plain and block.first_index == next_index:
            runs[-1].append(block)
        else:
            runs.append([block])
        next_index = block.first_index + len(block.samples) if is_plain else None
    for run in runs:
        samples, arrivals = joined([it.samples for it in run]), joined([it.arrivals for it in run])
        yield replace(run[0], samples=samples, arrivals=arrivals)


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
